//! Tool calls as JSON inside text, for models that have no calls of their own.
//!
//! The form is the one that SmolLM2 was trained on.

use serde_json::{Value, json};

use crate::model::message::{Message, ModelReply, ModelRequest, ToolCall};

pub const CALLS_OPEN: &str = "<tool_call>[";
pub const CALLS_CLOSE: &str = "]</tool_call>";

#[derive(Debug, PartialEq)]
pub struct Turn {
    pub role: &'static str,
    pub text: String,
}

/// The turns that are the same in every run, and so may be saved to disk.
pub fn fixed_turns(request: &ModelRequest) -> Vec<Turn> {
    let mut text = request.instructions.clone();
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        let tools = tools.map(
            |t| json!({"name": t.name, "description": t.description, "parameters": t.parameters}),
        );
        text += &format!(
            "\n\nYou have access to the following tools:\n<tools>{}</tools>\n\n\
             To call a tool, reply in this format, with no other text:\n{CALLS_OPEN}{}{}}}{CALLS_CLOSE}",
            tools.collect::<Value>(),
            call_head("tool_name"),
            r#"{"argument": "value"}"#,
        );
    }
    let system = Some(Turn {
        role: "system",
        text: text.trim().into(),
    })
    .filter(|turn| !turn.text.is_empty());
    system.into_iter().chain(turns(&request.examples)).collect()
}

/// The turns of this one run.
pub fn run_turns(request: &ModelRequest) -> Vec<Turn> {
    let mut turns = turns(&request.messages);
    // Left with a bare result, a small model makes the same call again.
    if let (Some(Message::Tool { .. }), Some(last)) = (request.messages.last(), turns.last_mut()) {
        last.text += match (request.must_call, &request.output) {
            (true, _) => "\n\nNow call the next tool.",
            (false, Some(_)) => {
                "\n\nUse this to answer in JSON. Call another tool only if something is still missing."
            }
            (false, None) => {
                "\n\nUse this to answer in plain words. Call another tool only if something is still missing."
            }
        };
    }
    turns
}

pub fn turns(messages: &[Message]) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    for message in messages {
        let (role, text) = match message {
            Message::User(text) => ("user", text.clone()),
            Message::Assistant(reply) => ("assistant", reply_text(reply)),
            Message::Tool { content, .. } => ("user", format!("Tool result: {content}")),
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
pub fn call_head(name: &str) -> String {
    format!(r#"{{"name": {}, "arguments": "#, Value::from(name))
}

/// Exactly as the local model's grammar has it written, so that examples teach that form and its cache matches.
fn reply_text(reply: &ModelReply) -> String {
    if reply.calls.is_empty() {
        return reply.text.clone();
    }
    let call = |call: &ToolCall| {
        let arguments = serde_json::from_str(&call.arguments)
            .map_or_else(|_| "{}".into(), |value| spaced(&value));
        format!("{}{arguments}}}", call_head(&call.name))
    };
    format!(
        "{}{CALLS_OPEN}{}{CALLS_CLOSE}",
        reply.text,
        reply.calls.iter().map(call).collect::<Vec<_>>().join(", ")
    )
}

/// JSON with a space after each colon and comma.
fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(spaced).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(key, value)| format!("{}: {}", Value::from(key.as_str()), spaced(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// Moves the calls that a reply's text ends with into `calls`. They must start a line: a call inside a sentence, or
/// one that text follows, may be a quotation. What is not well-formed stays text.
pub fn extract(reply: &mut ModelReply) {
    let text = reply.text.trim_end();
    let starts_a_line =
        |at: &usize| text[..*at].trim_end_matches(' ').is_empty() || text[..*at].ends_with('\n');
    let Some(start) = text.find(TAG).filter(starts_a_line) else {
        return;
    };
    if let Some(calls) = blocks(&text[start..]) {
        (reply.calls, reply.text) = (calls, text[..start].trim().into());
    }
}

const TAG: &str = "<tool_call>";

/// One tag around a list, or one around each call. Models often stop before the last closing tag.
fn blocks(mut rest: &str) -> Option<Vec<ToolCall>> {
    let mut calls = Vec::new();
    while !rest.is_empty() {
        let inner = rest.strip_prefix(TAG)?;
        let mut values = serde_json::Deserializer::from_str(inner).into_iter::<Value>();
        let block = values.next()?.ok()?;
        for call in block
            .as_array()
            .map_or(std::slice::from_ref(&block), Vec::as_slice)
        {
            let arguments = call
                .get("arguments")
                .or(call.get("parameters"))
                .map(crate::json::text);
            calls.push(ToolCall::new(
                "",
                call["name"].as_str()?,
                arguments.unwrap_or_default(),
            ));
        }
        rest = inner[values.byte_offset()..]
            .trim_start()
            .trim_start_matches("</tool_call>")
            .trim_start();
    }
    Some(calls)
}
