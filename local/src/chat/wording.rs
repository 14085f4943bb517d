//! Words a request as a prompt, with the model's own chat template.

use std::sync::Arc;

use reach_shared::model::message::{Message, ModelReply, ModelRequest, ToolSpec};
use reach_shared::model::text_calls::{self, Turn, spaced_json};
use serde_json::{Value, json};

use super::calls::{CallFormat, Punctuation};
use super::controls::{Controls, Piece};
use super::template::{Template, TemplateSource};
use crate::error::{Error, Result};

/// The template of a model that has ChatML's tokens and publishes none.
const CHATML: &str = "{% for message in messages %}\
    <|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}\
    {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
/// Stands for a message or a tool, to see what the template puts around it.
const PROBE: &str = "reach_probe_of_the_template";
/// Granite's template says how to call a tool only when there are no instructions.
const HOW_TO_MARK_CALLS: &str = "\n\nWhen a tool is required, respond only with <|tool_call|> \
    followed by a JSON list of the tools used.";

/// How one model's prompts are worded.
pub(crate) struct Wording {
    template: Template,
    pub controls: Controls,
    pub calls: CallFormat,
    /// Whether the model expects tags around a result that its template does not add.
    must_tag_results: bool,
}

/// A request as text and control tokens. It ends where the model's reply begins.
pub(crate) struct Worded {
    pub pieces: Vec<Piece>,
    /// How many pieces are the same in every run: the instructions, tools and examples.
    pub fixed_pieces: usize,
}

impl Wording {
    pub(crate) fn new(source: &TemplateSource, controls: Controls) -> Result<Self> {
        let jinja = match &source.jinja {
            Some(jinja) => jinja,
            None if controls.has("<|im_start|>") && controls.has("<|im_end|>") => CHATML,
            None => {
                let reason = "it has no chat template, so it is probably not an instruct model";
                return Err(Error::UnsupportedModel(reason.into()));
            }
        };
        let mut wording = Self {
            template: Template::new(jinja, source)?,
            must_tag_results: controls.has("<tool_response>") && !jinja.contains("<tool_response>"),
            controls,
            calls: CallFormat::Described,
        };
        if wording.lists_tools() {
            wording.calls = CallFormat::of_template(jinja);
        }
        Ok(wording)
    }

    fn lists_tools(&self) -> bool {
        let tool = ToolSpec::new(PROBE, "", json!({"type": "object", "properties": {}}));
        let messages = [message("system", "."), message("user", ".")];
        let rendered = self
            .template
            .render(&messages, &self.tools(&[Arc::new(tool)]), true);
        rendered.is_ok_and(|text| text.contains(PROBE))
    }

    /// The token that ends a reply, which is the first control token that the template puts there.
    pub(crate) fn end_of_turn(&self) -> Result<u32> {
        let messages = [
            message("system", "."),
            message("user", "."),
            message("assistant", PROBE),
        ];
        let rendered = self.template.render(&messages, &[], false)?;
        let (_before, after) = rendered.split_once(PROBE).unwrap_or_default();
        for piece in self.controls.split(after) {
            if let Piece::Control(token) = piece {
                return Ok(token);
            }
        }
        let reason = "its chat template does not end a reply with a control token";
        Err(Error::UnsupportedModel(reason.into()))
    }

    pub(crate) fn word(&self, request: &ModelRequest) -> Result<Worded> {
        let request = &without_choices(request);
        let mut fixed = Vec::new();
        let mut of_the_run = Vec::new();
        let mut tools = Vec::new();
        if self.calls == CallFormat::Described {
            fixed.extend(self.plain_messages(&text_calls::fixed_turns(request)));
            of_the_run.extend(self.plain_messages(&text_calls::run_turns(request)));
        } else {
            fixed.extend(self.system_message(request));
            fixed.extend(self.messages(&request.examples));
            of_the_run.extend(self.messages(&request.messages));
            tools.extend(self.tools(&request.tools));
        }
        let render = |rest: &[Value]| self.template.render(&[&fixed, rest].concat(), &tools, true);
        let pieces = self.controls.split(&render(&of_the_run)?);

        // A template may word a turn differently when it is the last. So the fixed part is found
        // by what stands before another conversation, up to the token that opens it.
        let other = render(&[message("user", PROBE)])?;
        let (before, _after) = other.split_once(PROBE).unwrap_or_default();
        let before = self.controls.split(before);
        let opening = before
            .iter()
            .rposition(|piece| matches!(piece, Piece::Control(_)));
        let shared = before.iter().zip(&pieces).take_while(|(a, b)| a == b);
        Ok(Worded {
            fixed_pieces: shared.count().min(opening.unwrap_or(0)),
            pieces,
        })
    }

    fn plain_messages(&self, turns: &[Turn]) -> Vec<Value> {
        let escaped =
            |turn: &Turn| message(&turn.role.to_string(), &self.controls.escape(&turn.text));
        turns.iter().map(escaped).collect()
    }

    fn system_message(&self, request: &ModelRequest) -> Option<Value> {
        let mut text = self.controls.escape(request.instructions.trim());
        if text.is_empty() {
            return None;
        }
        if self.calls == CallFormat::Marked && !request.tools.is_empty() {
            text += HOW_TO_MARK_CALLS;
        }
        Some(message("system", &text))
    }

    fn tools(&self, tools: &[Arc<ToolSpec>]) -> Vec<Value> {
        let mut listed = Vec::new();
        for tool in tools {
            listed.push(self.controls.escape_json(&json!({
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                },
            })));
        }
        listed
    }

    /// Neighbours with the same role are joined, since the model has only seen roles alternate.
    /// Results stay apart, and the template groups them as the model expects.
    fn messages(&self, messages: &[Message]) -> Vec<Value> {
        let mut worded: Vec<Value> = Vec::new();
        for next in messages {
            let next = self.message(next);
            if let Some(last) = worded.last_mut()
                && last["role"] == next["role"]
                && last["role"] != "tool"
                && let Value::String(text) = &mut last["content"]
            {
                *text += "\n\n";
                *text += next["content"].as_str().unwrap_or_default();
            } else {
                worded.push(next);
            }
        }
        worded
    }

    fn message(&self, of: &Message) -> Value {
        match of {
            Message::User(text) => message("user", &self.controls.escape(text)),
            Message::Assistant(reply) => message("assistant", &self.reply_text(reply)),
            Message::Tool { content, .. } => {
                let mut text = self.controls.escape(content);
                if self.must_tag_results {
                    text = format!("<tool_response>\n{text}\n</tool_response>");
                }
                message("tool", &text)
            }
            // A kind of message that is added later is at least said, as plain turns would say it.
            other => self
                .plain_messages(&text_calls::turns(std::slice::from_ref(other)))
                .remove(0),
        }
    }

    /// Writes an earlier reply exactly as the grammar has it written. The calls are not left to the
    /// template, because SmolLM3's and Granite's drop them.
    fn reply_text(&self, reply: &ModelReply) -> String {
        let text = self.controls.escape(&reply.text);
        if reply.calls.is_empty() {
            return text;
        }
        let mut calls = Vec::new();
        for call in &reply.calls {
            let arguments = reach_shared::json::parse(&call.arguments).unwrap_or(json!({}));
            let call = format!(
                "{}{}}}",
                self.calls.head(&call.name),
                spaced_json(&arguments)
            );
            calls.push(self.controls.escape(&call));
        }
        let Punctuation {
            open,
            between,
            close,
        } = self.calls.punctuation();
        format!("{text}{open}{}{close}", calls.join(between))
    }
}

/// The request as it was before one customer's values were written into its instructions and tools.
/// Those are saved to disk and shared by all customers. The grammar still holds the reply to the
/// values.
fn without_choices(request: &ModelRequest) -> ModelRequest {
    let mut request = request.clone();
    if let Some(before) = request.before_choices.take() {
        request.instructions = before.instructions;
        request.tools = before.tools;
    }
    request
}

fn message(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}
