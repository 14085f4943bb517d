//! How requests and calls are worded for the model, and how its replies are read.
//!
//! Calls are in the form that SmolLM2 was trained on. Its own chat template drops tools, so it is not used.

use reach_shared::message::{Message, ModelReply, ModelRequest, ToolCall};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Error, Result};

pub(crate) const CALLS_OPEN: &str = "<tool_call>[";
pub(crate) const CALLS_CLOSE: &str = "]</tool_call>";

#[derive(Debug, PartialEq)]
pub(crate) struct Turn {
    pub role: &'static str,
    pub text: String,
}

/// The turns that are the same in every run, and so may be saved to disk.
pub(crate) fn fixed_turns(request: &ModelRequest) -> Vec<Turn> {
    let mut text = request.instructions.clone();
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        let tools = tools.map(|t| json!({"name": t.name, "description": t.description, "parameters": t.parameters}));
        text += &format!(
            "\n\nYou have access to the following tools:\n<tools>{}</tools>\n\n\
             To call a tool, reply in this format, with no other text:\n{CALLS_OPEN}{}{}}}{CALLS_CLOSE}",
            tools.collect::<Value>(),
            call_head("tool_name"),
            r#"{"argument": "value"}"#,
        );
    }
    let system = Some(Turn { role: "system", text: text.trim().into() }).filter(|turn| !turn.text.is_empty());
    system.into_iter().chain(turns(&request.examples)).collect()
}

/// The turns of this one run.
pub(crate) fn run_turns(request: &ModelRequest) -> Vec<Turn> {
    let mut turns = turns(&request.messages);
    // Left with a bare result, a small model makes the same call again.
    if let (Some(Message::Tool { .. }), Some(last)) = (request.messages.last(), turns.last_mut()) {
        last.text += match (request.must_call, &request.output) {
            (true, _) => "\n\nNow call the next tool.",
            (false, Some(_)) => "\n\nUse this to answer in JSON. Call another tool only if something is still missing.",
            (false, None) => {
                "\n\nUse this to answer in plain words. Call another tool only if something is still missing."
            }
        };
    }
    turns
}

pub(crate) fn turns(messages: &[Message]) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    for message in messages {
        let (role, text) = match message {
            Message::User(text) => ("user", text.clone()),
            Message::Assistant(reply) => ("assistant", reply_text(reply)),
            Message::Tool { content, .. } => ("user", format!("Tool result: {content}")),
            _ => continue,
        };
        // The model has only seen roles alternate.
        match turns.last_mut() {
            Some(last) if last.role == role => last.text += &format!("\n\n{text}"),
            _ => turns.push(Turn { role, text }),
        }
    }
    turns
}

/// A call up to its arguments, which a closing brace follows.
pub(crate) fn call_head(name: &str) -> String {
    format!(r#"{{"name": {}, "arguments": "#, Value::from(name))
}

/// Exactly as the grammar has the model write it, so that examples teach that form and the cache matches.
fn reply_text(reply: &ModelReply) -> String {
    if reply.calls.is_empty() {
        return reply.text.clone();
    }
    let call = |call: &ToolCall| {
        let arguments = serde_json::from_str(&call.arguments).map_or_else(|_| "{}".into(), |value| spaced(&value));
        format!("{}{arguments}}}", call_head(&call.name))
    };
    format!("{}{CALLS_OPEN}{}{CALLS_CLOSE}", reply.text, reply.calls.iter().map(call).collect::<Vec<_>>().join(", "))
}

/// JSON with a space after each colon and comma.
fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{}: {}", Value::from(key.as_str()), spaced(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// Reads what the grammar let through. Calls that were cut short are dropped.
pub(crate) fn parse_reply(request: &ModelRequest, text: &str, cut: bool) -> Result<ModelReply> {
    #[derive(Deserialize)]
    struct Call {
        name: String,
        arguments: Value,
    }
    let mut reply = ModelReply::default();
    reply.cut = cut;
    let is_call = !request.tools.is_empty() && (text.starts_with(CALLS_OPEN) || (cut && CALLS_OPEN.starts_with(text)));
    if !is_call {
        reply.text = text.trim().into();
    } else if !cut {
        let list = text[CALLS_OPEN.len()..].strip_suffix(CALLS_CLOSE).unwrap_or_default();
        let calls: Vec<Call> = serde_json::from_str(&format!("[{list}]")).map_err(Error::internal)?;
        reply.calls = calls.into_iter().map(|call| ToolCall::new("", call.name, call.arguments.to_string())).collect();
    }
    Ok(reply)
}
