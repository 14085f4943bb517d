//! `tool_calls = "text"`: any model, with its tools described in the prompt and its calls read from its text.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures::future::BoxFuture;
use reach_shared::model::message::{Message, ModelReply, ModelRequest};
use reach_shared::model::text_calls::{Turn, extract, fixed_turns, run_turns};

use super::{DynModel, ModelError, Prompter};

pub(super) struct TextCalls(pub std::sync::Arc<dyn DynModel>);

fn as_text(request: &ModelRequest) -> ModelRequest {
    let mut plain = ModelRequest::default();
    (plain.output, plain.temperature, plain.max_tokens) = (
        request.output.clone(),
        request.temperature,
        request.max_tokens,
    );
    for Turn { role, text } in fixed_turns(request).into_iter().chain(run_turns(request)) {
        match role {
            "system" => plain.instructions = text,
            "user" => plain.messages.push(Message::User(text)),
            _ => plain
                .messages
                .push(Message::Assistant(ModelReply::text(text))),
        }
    }
    plain
}

impl DynModel for TextCalls {
    fn complete<'a>(
        &'a self,
        request: Prompter<'a>,
    ) -> BoxFuture<'a, Result<ModelReply, ModelError>> {
        Box::pin(async move {
            let has_tools = AtomicBool::new(false);
            let plain = || {
                let request = request();
                has_tools.store(!request.tools.is_empty(), Relaxed);
                as_text(&request)
            };
            let mut reply = self.0.complete(&plain).await?;
            if has_tools.into_inner() {
                extract(&mut reply);
            }
            Ok(reply)
        })
    }
}
