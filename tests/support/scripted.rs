//! Models that follow a script: a list of replies for each worker.
//!
//! A script keeps no count of its own. Its place is the number of replies that the request already
//! shows for this run, so it stays in step across retries, restarts and crashes. Once a script is
//! used up, its last reply repeats.

use agent_reach::model::{Message, ModelReply, ScriptedModel};
use serde_json::{Value, json};

use super::requests::asker;

/// How the message that opens a run begins. What stands before it is the conversation's history.
const RUN_OPENING: &str = "Today is";

/// A reply that calls a tool for one order.
pub(crate) fn call(tool: &str, order_id: &str) -> ModelReply {
    ModelReply::call(tool, json!({ "order_id": order_id }))
}

/// A reply that is only text, which a worker takes as its answer.
pub(crate) fn say(text: &str) -> ModelReply {
    ModelReply::text(text)
}

/// A model with a script for each worker, given by the worker's name.
pub(crate) fn scripts(scripts: impl Into<Vec<(&'static str, Vec<ModelReply>)>>) -> ScriptedModel {
    let scripts = scripts.into();
    ScriptedModel::from_fn(move |request| {
        let mut steps = 0;
        for message in &request.messages {
            match message {
                Message::User(text) if text.starts_with(RUN_OPENING) => steps = 0,
                Message::Assistant(_) => steps += 1,
                _ => {}
            }
        }
        Ok(next_reply(&scripts, asker(request), steps).clone())
    })
}

/// A model with a script for the worker `desk` alone.
pub(crate) fn script(replies: impl Into<Vec<ModelReply>>) -> ScriptedModel {
    scripts([("desk", replies.into())])
}

/// A model for `desk` that calls each tool with its arguments in a step of its own, and then
/// answers "Done."
pub(crate) fn calls<const N: usize>(calls: [(&str, Value); N]) -> ScriptedModel {
    let mut replies = Vec::new();
    for (tool, args) in calls {
        replies.push(ModelReply::call(tool, args));
    }
    replies.push(say("Done."));
    script(replies)
}

/// The body in which a Chat Completions server would send a reply. It counts 1000 tokens in and
/// 100 out.
pub(crate) fn completion(reply: &ModelReply) -> Value {
    let mut calls = Vec::new();
    for call in &reply.calls {
        calls.push(json!({
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments},
        }));
    }
    let finish_reason = if reply.cut { "length" } else { "stop" };
    json!({
        "choices": [{
            "message": {"role": "assistant", "content": reply.text, "tool_calls": calls},
            "finish_reason": finish_reason,
        }],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 100},
    })
}

/// Answers the body of a Chat Completions request as the model of [`scripts`] would.
pub(super) fn scripted_completion(scripts: &[(&str, Vec<ModelReply>)], request: &Value) -> Value {
    let messages = request["messages"].as_array().unwrap();
    let instructions = messages[0]["content"].as_str().unwrap();
    let first_line = instructions.lines().next().unwrap();
    let worker = first_line.trim_start_matches("INSTRUCTIONS-");

    let mut steps = 0;
    for message in messages {
        let text = message["content"].as_str().unwrap_or("");
        if text.starts_with(RUN_OPENING) {
            steps = 0;
        } else if message["role"] == "assistant" {
            steps += 1;
        }
    }
    completion(next_reply(scripts, worker, steps))
}

/// The reply that a worker's script gives after the worker has taken this many steps.
fn next_reply<'a>(
    scripts: &'a [(&str, Vec<ModelReply>)],
    worker: &str,
    steps: usize,
) -> &'a ModelReply {
    let Some((_, script)) = scripts.iter().find(|(name, _)| *name == worker) else {
        panic!("no script for `{worker}`");
    };
    &script[steps.min(script.len() - 1)]
}
