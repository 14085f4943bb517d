//! Tests on a tiny model with random weights. None needs the network.

mod batches;
mod downloads;
mod embeddings;
mod families;
mod gguf;
mod inference;
mod passes;
mod prefixes;
mod replies;
mod templates;
mod tiny;
mod tiny_gguf;

use std::sync::Arc;

use reach_shared::model::message::{Message, ModelReply, ModelRequest, ToolSpec};
use serde_json::json;

use crate::caller::Caller;
use crate::chat::batch::Batch;
use crate::chat::engine::Engine;
use crate::chat::sampling::Sampling;
use crate::model_thread::Loaded;

/// A caller that never leaves.
const WAITING: Caller = Caller {
    gone: &|| false,
    progress: &|_| (),
};

/// Always picks the likeliest token.
fn greedy(max_tokens: usize) -> Sampling {
    Sampling {
        temperature: 0.0,
        max_tokens,
    }
}

/// Has the model answer one request, on this thread.
fn complete(batch: &mut Batch, request: &ModelRequest, max_tokens: usize) -> ModelReply {
    let mut answered = batch.add(request.clone(), greedy(max_tokens), Arc::new(|_| ()));
    while batch.is_busy() {
        batch.step();
    }
    answered.try_recv().unwrap().unwrap()
}

/// Likewise for a model that answers only this one.
fn complete_once(engine: Engine, request: &ModelRequest, max_tokens: usize) -> ModelReply {
    complete(&mut Batch::new(engine), request, max_tokens)
}

/// A request whose instructions fill more than one page of tokens.
fn request(text: &str) -> ModelRequest {
    let mut request = ModelRequest::default();
    request.instructions = "Be brief. ".repeat(8);
    request.messages = vec![Message::User(text.into())];
    request
}

/// Offers the tool `get`, whose `id` is "a" or "b".
fn with_tool(mut request: ModelRequest) -> ModelRequest {
    let parameters =
        json!({"type": "object", "properties": {"id": {"enum": ["a", "b"]}}, "required": ["id"]});
    request
        .tools
        .push(Arc::new(ToolSpec::new("get", "Gets it.", parameters)));
    request
}
