//! Short ways to script the Ralph loop.

use std::sync::atomic::{AtomicUsize, Ordering};

use agent_reach::model::{Message, ModelRequest, ScriptedModel};
use serde_json::{Value, json};

use super::{call, say};

pub(crate) fn is_iteration(request: &ModelRequest) -> bool {
    request.instructions.contains("You work in rounds")
}

/// Each iteration is `round`'s, counted from 0. A node carries out its action, which is a tool and an order.
pub(crate) fn thinker(round: impl Fn(usize) -> Value + Send + Sync + 'static) -> ScriptedModel {
    let rounds = AtomicUsize::new(0);
    ScriptedModel::from_fn(move |request| {
        if is_iteration(request) {
            return Ok(
                say(&round(rounds.fetch_add(1, Ordering::Relaxed)).to_string()).with_usage(100, 0),
            );
        }
        let Some(Message::User(turn)) = request.messages.last() else {
            return Ok(say("Looked it up."));
        };
        let (tool, order) = turn
            .rsplit("Task: ")
            .next()
            .unwrap()
            .split_once(' ')
            .unwrap();
        Ok(call(tool, order))
    })
}

pub(crate) fn rounds<const N: usize>(rounds: [Value; N]) -> ScriptedModel {
    thinker(move |round| rounds[round].clone())
}

pub(crate) fn node(action: &str, more: Value) -> Value {
    let mut node =
        json!({"premise": format!("{action} shows it"), "action": action, "expected": "A fall."});
    node.as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap_or_default());
    node
}

pub(crate) fn plan(action: &str) -> Value {
    json!({"plan": [node(action, Value::Null)]})
}

pub(crate) fn verdict(node: u32, holds: bool, quote: &str) -> Value {
    json!([{"node": node, "holds": holds, "quote": quote}])
}

pub(crate) fn answer(text: &str, quote: &str) -> Value {
    json!({"text": text, "quotes": [quote]})
}
