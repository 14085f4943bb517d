//! Scripted models for the Ralph loop, and the parts of the JSON that they reply with.
//!
//! In an iteration the model judges earlier nodes, plans new ones or answers, and a test scripts
//! that. Most nodes are calls. One that is an action in words has a task that asks the model too,
//! which these models answer by themselves: `look weeks` calls the tool `look` for the order `weeks`.

use std::sync::atomic::{AtomicUsize, Ordering};

use agent_reach::model::{Message, ModelReply, ModelRequest, ScriptedModel};
use serde_json::{Value, json};

use super::scripted::{call, say};

/// Whether a request is an iteration of the loop, rather than a step of a node's task.
pub(crate) fn is_iteration(request: &ModelRequest) -> bool {
    request.instructions.contains("You work in rounds")
}

/// A model that replies to each iteration with what `round` gives for its number, counted from 0.
/// Each iteration uses 100 tokens.
pub(crate) fn thinker(round: impl Fn(usize) -> Value + Send + Sync + 'static) -> ScriptedModel {
    let iterations = AtomicUsize::new(0);
    ScriptedModel::from_fn(move |request| {
        if is_iteration(request) {
            let number = iterations.fetch_add(1, Ordering::Relaxed);
            Ok(say(&round(number).to_string()).with_usage(100, 0))
        } else {
            Ok(carry_out_action(request))
        }
    })
}

/// A node's step: first the call that its action names, and after the result an answer.
fn carry_out_action(request: &ModelRequest) -> ModelReply {
    let Some(Message::User(turn)) = request.messages.last() else {
        return say("Looked it up.");
    };
    let action = turn.rsplit("Task: ").next().unwrap();
    let (tool, order) = action.split_once(' ').unwrap();
    call(tool, order)
}

/// A [`thinker`] with a fixed reply for each iteration. It panics if the loop asks for more.
pub(crate) fn rounds<const N: usize>(rounds: [Value; N]) -> ScriptedModel {
    thinker(move |round| rounds[round].clone())
}

/// A node that is a call: `look weeks` calls the tool `look` for the order `weeks`. If `more` is an
/// object, its fields are added or replace the usual ones.
pub(crate) fn node(call: &str, more: Value) -> Value {
    let (tool, order) = call.split_once(' ').unwrap();
    let mut node = json!({
        "premise": format!("{call} shows it"),
        "expected": "A fall.",
        "tool": tool,
        "args": {"order_id": order},
    });
    if let Value::Object(fields) = more {
        node.as_object_mut().unwrap().extend(fields);
    }
    node
}

/// A node that is an action in words, for the worker of this name if there is a choice.
pub(crate) fn action(action: &str, worker: &str) -> Value {
    json!({"premise": "It shows it", "expected": "A fall.", "action": action, "worker": worker})
}

/// A node that gives the tool `ask` a query.
pub(crate) fn asking(premise: &str, query: &str) -> Value {
    json!({"premise": premise, "expected": "Rows.", "tool": "ask", "args": {"query": query}})
}

/// What the model was shown in each iteration, as the text of its last message.
pub(crate) fn iterations(model: &ScriptedModel) -> Vec<String> {
    let mut prompts = Vec::new();
    for request in model
        .requests()
        .iter()
        .filter(|request| is_iteration(request))
    {
        if let Some(Message::User(text)) = request.messages.last() {
            prompts.push(text.clone());
        }
    }
    prompts
}

/// A whole reply to an iteration, which plans one node and does nothing else.
pub(crate) fn plan(action: &str) -> Value {
    json!({"plan": [node(action, Value::Null)]})
}

/// The `verdicts` of a reply that judges one node, with a quote from its result as the evidence.
pub(crate) fn verdict(node: u32, holds: bool, quote: &str) -> Value {
    json!([{"node": node, "holds": holds, "quote": quote}])
}

/// The `answer` of a reply, resting on one quote.
pub(crate) fn answer(text: &str, quote: &str) -> Value {
    json!({"text": text, "quotes": [quote]})
}
