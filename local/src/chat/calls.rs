//! The ways in which models write tool calls. In each, a call is a JSON object with the tool's name
//! and its arguments.

use reach_shared::model::message::ModelReply;
use reach_shared::model::text_calls::{CALLS_CLOSE, CALLS_OPEN, extract_calls};
use serde_json::Value;

/// The way that one model was trained on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum CallFormat {
    /// The model's template knows no tools, so the system prompt describes them. This is SmolLM2's.
    Described,
    /// Each call stands between `<tool_call>` tags. This is SmolLM3's and Qwen's.
    Tagged,
    /// A list of calls follows `<|tool_call|>`. This is Granite's.
    Marked,
    /// The reply is one call and nothing else. This is Llama's.
    Bare,
}

/// The text around the calls of one reply.
pub(super) struct Punctuation {
    pub open: &'static str,
    pub between: &'static str,
    pub close: &'static str,
}

impl CallFormat {
    /// Recognises the format in a template that lists tools.
    pub(super) fn of_template(jinja: &str) -> Self {
        if jinja.contains("<|tool_call|>") {
            Self::Marked
        } else if jinja.contains("<tool_call>") && jinja.contains("<args-json-object>") {
            Self::Tagged
        } else if jinja.contains(r#""parameters": "#) {
            Self::Bare
        } else {
            Self::Described
        }
    }

    pub(super) fn punctuation(self) -> Punctuation {
        match self {
            Self::Described => Punctuation {
                open: CALLS_OPEN,
                between: ", ",
                close: CALLS_CLOSE,
            },
            Self::Tagged => Punctuation {
                open: "<tool_call>\n",
                between: "\n</tool_call>\n<tool_call>\n",
                close: "\n</tool_call>",
            },
            Self::Marked => Punctuation {
                open: "<|tool_call|>[",
                between: ", ",
                close: "]",
            },
            Self::Bare => Punctuation {
                open: "",
                between: "\n",
                close: "",
            },
        }
    }

    /// The text of a call up to its arguments. The arguments and a closing brace complete it.
    pub(super) fn head(self, name: &str) -> String {
        let key = match self {
            Self::Bare => "parameters",
            _ => "arguments",
        };
        format!(r#"{{"name": {}, "{key}": "#, Value::from(name))
    }

    /// What a reply of calls starts with, and the grammar lets no answer start with.
    pub(super) fn opening(self) -> &'static str {
        match self {
            // An answer in JSON has no space after its colons.
            Self::Bare => r#"{"name": "#,
            _ => self.punctuation().open,
        }
    }

    /// Reads a whole reply of calls that the grammar let through.
    pub(super) fn read(self, text: &str) -> ModelReply {
        let Punctuation {
            open,
            between,
            close,
        } = self.punctuation();
        let calls = text.strip_prefix(open).unwrap_or(text);
        let calls = calls.strip_suffix(close).unwrap_or(calls);
        // What is replaced has a line break, which no JSON string can hold.
        let calls = calls.replace(between, ", ");
        let mut reply = ModelReply::text(format!("{CALLS_OPEN}{calls}{CALLS_CLOSE}"));
        extract_calls(&mut reply);
        reply
    }
}
