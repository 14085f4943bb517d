//! Turns a chat completion request into a request for the runtime.
//!
//! What the user wrote since the last answer is the run's input, and the messages before it are
//! its history. Context and the conversation's id travel in `metadata`.

use agent_reach::{Request, quote_long_numbers};
use axum::http::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::chore;
use crate::api::new_run::NewRun;
use crate::auth::caller::Caller;
use crate::error::{Refusal, Result};

/// Other fields are ignored: the topology sets its own instructions, tools and sampling.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Completion {
    messages: Vec<Message>,
    /// `conversation`, `untrusted`, and `context` as an object or its JSON. Any other key is a
    /// context value.
    metadata: Option<Map<String, Value>>,
    stream: Option<bool>,
    stream_options: Option<Map<String, Value>>,
}

impl Completion {
    pub(super) fn wants_stream(&self) -> bool {
        self.stream == Some(true)
    }

    pub(super) fn wants_usage_in_stream(&self) -> bool {
        self.stream_options
            .as_ref()
            .is_some_and(|options| options.get("include_usage") == Some(&Value::Bool(true)))
    }

    /// The answer to it, if it is a front end's own request about a chat and not a customer's.
    pub(super) fn answer_as_chore(&self) -> Option<String> {
        let (system, user) = match &self.messages[..] {
            [user] => (String::new(), user),
            [system, user] if system.role == "system" => (system.text().ok()?, user),
            _ => return None,
        };
        chore::answer(&system, &user.text().ok()?)
    }

    pub(super) fn into_request(self, caller: &Caller, headers: &HeaderMap) -> Result<Request> {
        let transcript = Transcript::read(&self.messages)?;
        let mut new_run = NewRun {
            input: transcript.input,
            ..NewRun::default()
        };
        for (key, value) in self.metadata.unwrap_or_default() {
            apply_metadata(&mut new_run, &key, value)
                .map_err(|_| Refusal::invalid(format!("`metadata.{key}` has the wrong type")))?;
        }

        // A conversation has its history in the journal, with the evidence for it. Of the caller's
        // copy it lacks only what the assistant said before the customer's first message.
        let has_conversation = new_run.conversation.is_some();
        let mut request = new_run.into_request(caller, headers)?;
        for turn in transcript.history {
            if turn.message.is_empty() || !has_conversation {
                request = request.earlier(turn.message, turn.answer);
            }
        }
        Ok(request)
    }
}

/// One message of the chat. Only the roles `user` and `assistant` are read.
#[derive(Deserialize, JsonSchema)]
struct Message {
    role: String,
    /// Text, or a list of parts of text.
    #[serde(default)]
    content: Value,
}

impl Message {
    fn text(&self) -> Result<String> {
        let not_text = || Refusal::invalid("a message's `content` must be text");
        match &self.content {
            Value::Null => Ok(String::new()),
            Value::String(text) => Ok(text.clone()),
            Value::Array(parts) => {
                let mut texts = Vec::new();
                for part in parts {
                    texts.push(part["text"].as_str().ok_or_else(not_text)?);
                }
                Ok(texts.join("\n"))
            }
            _ => Err(not_text()),
        }
    }
}

/// The messages of a request, sorted into answered turns and the input that is still to answer.
struct Transcript {
    history: Vec<Turn>,
    input: String,
}

/// All that the user wrote between two answers, and all that the assistant then said. The message
/// is empty if the assistant spoke first.
struct Turn {
    message: String,
    answer: String,
}

impl Transcript {
    fn read(messages: &[Message]) -> Result<Self> {
        let mut history: Vec<Turn> = Vec::new();
        let mut unanswered = Vec::new();
        for message in messages {
            match message.role.as_str() {
                "user" => unanswered.push(message.text()?),
                "assistant" => match history.last_mut() {
                    Some(turn) if unanswered.is_empty() => turn.add_to_answer(&message.text()?),
                    _ => {
                        history.push(Turn {
                            message: unanswered.join("\n"),
                            answer: message.text()?,
                        });
                        unanswered.clear();
                    }
                },
                _ => {}
            }
        }
        if unanswered.is_empty() {
            return Err(Refusal::invalid(
                "`messages` must end with a message of the role `user`",
            ));
        }
        let input = unanswered.join("\n");
        Ok(Self { history, input })
    }
}

impl Turn {
    fn add_to_answer(&mut self, text: &str) {
        if !self.answer.is_empty() && !text.is_empty() {
            self.answer.push('\n');
        }
        self.answer.push_str(text);
    }
}

/// Sets what one key of `metadata` stands for. It fails if the value has the wrong type.
fn apply_metadata(new_run: &mut NewRun, key: &str, value: Value) -> serde_json::Result<()> {
    let context = new_run.context.get_or_insert_default();
    match key {
        "conversation" => new_run.conversation = serde_json::from_value(value)?,
        "untrusted" => new_run.untrusted = serde_json::from_value(unquoted(value))?,
        "context" => context.extend(serde_json::from_value::<Map<_, _>>(unquoted(value))?),
        _ => {
            context.insert(key.to_owned(), value);
        }
    }
    Ok(())
}

/// OpenAI's metadata is all strings, so a string that holds JSON stands for that JSON.
fn unquoted(value: Value) -> Value {
    match value.as_str() {
        Some(text) => serde_json::from_str(&quote_long_numbers(text)).unwrap_or(value),
        None => value,
    }
}
