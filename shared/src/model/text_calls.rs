//! Tool calls as JSON inside text, for models that have no calls of their own.
//!
//! [`fixed_turns`] and [`run_turns`] write a request as plain turns, and [`extract_calls`] reads
//! the calls from a reply. The form is the one that SmolLM2 was trained on:
//!
//! ```text
//! <tool_call>[{"name": "get_order", "arguments": {"id": "A-1"}}]</tool_call>
//! ```

use serde_json::{Value, json};

use crate::model::message::{Message, ModelReply, ModelRequest, ToolCall};

/// The text before a reply's first call.
pub const CALLS_OPEN: &str = "<tool_call>[";
/// The text after a reply's last call.
pub const CALLS_CLOSE: &str = "]</tool_call>";

const OPENING_TAG: &str = "<tool_call>";
const CLOSING_TAG: &str = "</tool_call>";

/// Who speaks in a turn. Tool results have no role of their own, and come from the user.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// The instructions and the list of tools.
    System,
    /// The customer, the runtime or a tool.
    User,
    /// The model.
    Assistant,
}

/// One turn of a conversation that is nothing but text.
#[derive(Debug, PartialEq)]
pub struct Turn {
    /// Who speaks.
    pub role: Role,
    /// What they say.
    pub text: String,
}

/// The turns that start a request: its instructions, tools and examples.
///
/// They are the same in every run, so what a model computes from them may be saved to disk.
pub fn fixed_turns(request: &ModelRequest) -> Vec<Turn> {
    let mut system = request.instructions.clone();
    if !request.tools.is_empty() {
        system += &describe_tools(request);
    }

    let mut fixed = Vec::new();
    if !system.trim().is_empty() {
        fixed.push(Turn {
            role: Role::System,
            text: system.trim().into(),
        });
    }
    fixed.extend(turns(&request.examples));
    fixed
}

/// The turns of this one run, which follow the [`fixed_turns`].
pub fn run_turns(request: &ModelRequest) -> Vec<Turn> {
    let mut turns = turns(&request.messages);
    let ends_with_result = matches!(request.messages.last(), Some(Message::Tool { .. }));
    if ends_with_result && let Some(last) = turns.last_mut() {
        last.text += hint_after_result(request);
    }
    turns
}

/// Writes messages as turns. Neighbours with the same role are joined, since the model has only
/// seen roles alternate.
pub fn turns(messages: &[Message]) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    for message in messages {
        let turn = turn(message);
        match turns.last_mut() {
            Some(last) if last.role == turn.role => {
                last.text += "\n\n";
                last.text += &turn.text;
            }
            _ => turns.push(turn),
        }
    }
    turns
}

/// The text of a call up to its arguments. The arguments and a closing brace complete it.
fn call_head(name: &str) -> String {
    format!(r#"{{"name": {}, "arguments": "#, Value::from(name))
}

/// Moves the calls that a reply's text ends with into its `calls`.
///
/// They must start a line: a call inside a sentence, or one that text follows, may be a quotation.
/// What is not well-formed stays text.
pub fn extract_calls(reply: &mut ModelReply) {
    let text = reply.text.trim_end();
    let Some(start) = text.find(OPENING_TAG) else {
        return;
    };
    let (before, tagged) = text.split_at(start);
    let starts_a_line = before.trim_end_matches(' ').is_empty() || before.ends_with('\n');
    if starts_a_line && let Some(calls) = parse_calls(tagged) {
        reply.calls = calls;
        reply.text = before.trim().into();
    }
}

/// The end of the system prompt, which lists the tools and shows how to call one.
fn describe_tools(request: &ModelRequest) -> String {
    let mut tools = Vec::new();
    for tool in &request.tools {
        tools.push(json!({
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
        }));
    }
    let tools = Value::Array(tools);
    let sample = call_text("tool_name", r#"{"argument": "value"}"#);
    format!(
        "\n\nYou have access to the following tools:\n<tools>{tools}</tools>\n\n\
         To call a tool, reply in this format, with no other text:\n\
         {CALLS_OPEN}{sample}{CALLS_CLOSE}"
    )
}

/// Says what to do next. Left with a bare result, a small model makes the same call again.
fn hint_after_result(request: &ModelRequest) -> &'static str {
    if request.must_call {
        "\n\nNow call the next tool."
    } else if request.output.is_some() {
        "\n\nUse this to answer in JSON. Call another tool only if something is still missing."
    } else {
        "\n\nUse this to answer in plain words. \
         Call another tool only if something is still missing."
    }
}

fn turn(message: &Message) -> Turn {
    match message {
        Message::User(text) => Turn {
            role: Role::User,
            text: text.clone(),
        },
        Message::Assistant(reply) => Turn {
            role: Role::Assistant,
            text: reply_text(reply),
        },
        Message::Tool { content, .. } => Turn {
            role: Role::User,
            text: format!("Tool result: {content}"),
        },
    }
}

/// Writes an earlier reply exactly as the local model's grammar has it written. That way examples
/// teach the right form, and the tokens match those that the model has cached.
fn reply_text(reply: &ModelReply) -> String {
    if reply.calls.is_empty() {
        return reply.text.clone();
    }
    let mut calls = Vec::new();
    for call in &reply.calls {
        let arguments = match crate::json::parse(&call.arguments) {
            Ok(arguments) => spaced_json(&arguments),
            Err(_) => "{}".into(),
        };
        calls.push(call_text(&call.name, &arguments));
    }
    let calls = calls.join(", ");
    // A model copies the form of its earlier turns, and a call counts only at the start of a line.
    let gap = if reply.text.is_empty() { "" } else { "\n" };
    format!("{}{gap}{CALLS_OPEN}{calls}{CALLS_CLOSE}", reply.text)
}

fn call_text(name: &str, arguments: &str) -> String {
    format!("{}{arguments}}}", call_head(name))
}

/// Writes JSON on one line, with a space after each colon and comma.
pub fn spaced_json(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(spaced_json).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(object) => {
            let mut fields = Vec::new();
            for (key, value) in object {
                let quoted_key = Value::from(key.as_str());
                fields.push(format!("{quoted_key}: {}", spaced_json(value)));
            }
            format!("{{{}}}", fields.join(", "))
        }
        scalar => scalar.to_string(),
    }
}

/// Reads a text that holds only calls, with one tag around their list or one around each.
///
/// A closing tag may be missing, since models often stop before the last one.
fn parse_calls(text: &str) -> Option<Vec<ToolCall>> {
    let text = crate::long_number::quote_all(text);
    let mut rest = &*text;
    let mut calls = Vec::new();
    while !rest.is_empty() {
        let inside = rest.strip_prefix(OPENING_TAG)?;
        // A streaming reader stops after one value, and tells where that was.
        let mut values = serde_json::Deserializer::from_str(inside).into_iter::<Value>();
        match values.next()?.ok()? {
            Value::Array(list) => {
                for call in &list {
                    calls.push(parse_call(call)?);
                }
            }
            call => calls.push(parse_call(&call)?),
        }
        let after = inside[values.byte_offset()..].trim_start();
        rest = after.trim_start_matches(CLOSING_TAG).trim_start();
    }
    Some(calls)
}

/// Reads one call. Some models write `parameters` for `arguments`.
fn parse_call(call: &Value) -> Option<ToolCall> {
    let name = call["name"].as_str()?;
    let arguments = call.get("arguments").or(call.get("parameters"));
    let arguments = arguments.map(crate::json::text).unwrap_or_default();
    Some(ToolCall::new("", name, arguments))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_shown_to_the_model_in_a_form_that_is_read_as_one() {
        let mut made = ModelReply::call("track", serde_json::json!({"order": "A-1"}));
        made.text = "Let me check.".into();
        let mut copied = ModelReply {
            text: reply_text(&made),
            ..ModelReply::default()
        };
        extract_calls(&mut copied);
        assert_eq!((copied.text, copied.calls.len()), (made.text, 1));
    }
}
