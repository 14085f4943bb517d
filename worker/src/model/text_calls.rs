//! Lets a model that has no tool calls of its own use tools: `tool_calls = "text"`.
//!
//! The tools are described in the prompt, and calls are read from the reply's text. The wording
//! of both is in [`reach_shared::model::text_calls`].

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures::future::BoxFuture;
use reach_shared::model::message::{Message, ModelReply, ModelRequest};
use reach_shared::model::text_calls::{Role, extract_calls, fixed_turns, run_turns};

use super::error::ModelError;
use super::interface::{BuildRequest, DynModel};

/// Wraps a model, which then sees only plain text.
pub(super) struct TextCalls {
    inner: Arc<dyn DynModel>,
}

impl TextCalls {
    pub(super) fn new(inner: Arc<dyn DynModel>) -> Self {
        Self { inner }
    }
}

impl DynModel for TextCalls {
    fn complete<'a>(
        &'a self,
        prompter: BuildRequest<'a>,
    ) -> BoxFuture<'a, Result<ModelReply, ModelError>> {
        Box::pin(async move {
            // The request exists only inside the prompter, so this is noted from there.
            let has_tools = AtomicBool::new(false);
            let plain_prompter = || {
                let request = prompter();
                has_tools.store(!request.tools.is_empty(), Relaxed);
                as_plain_text(&request)
            };
            let mut reply = self.inner.complete(&plain_prompter).await?;
            if has_tools.into_inner() {
                extract_calls(&mut reply);
            }
            Ok(reply)
        })
    }
}

/// The same request, with its tools, calls and results written into the text of its turns.
fn as_plain_text(request: &ModelRequest) -> ModelRequest {
    let mut plain = ModelRequest::default();
    plain.output = request.output.clone();
    plain.photos = request.photos.clone();
    plain.temperature = request.temperature;
    plain.max_tokens = request.max_tokens;
    plain.conversation = request.conversation.clone();
    plain.run = request.run.clone();
    plain.task = request.task;
    plain.worker = request.worker.clone();
    for turn in fixed_turns(request).into_iter().chain(run_turns(request)) {
        match turn.role {
            Role::System => plain.instructions = turn.text,
            Role::User => plain.messages.push(Message::User(turn.text)),
            Role::Assistant => {
                let reply = ModelReply::text(turn.text);
                plain.messages.push(Message::Assistant(reply));
            }
        }
    }
    plain
}
