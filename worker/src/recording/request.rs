//! A model's request as a recording keeps it: in named parts of text, which a person can compare.
//!
//! It has all that the model is told. It leaves out which model is asked and with what settings,
//! since those come from variables that need not be set for a playback.

use std::fmt::Write;

use chrono::NaiveDate;
use indexmap::IndexMap;
use reach_shared::model::message::{Message, ModelReply, ModelRequest};
use reach_shared::text;
use serde::{Deserialize, Serialize};

/// What stands before a date that the runtime itself has written: today's, or a memory's.
const DATE_MARKERS: [&str; 2] = ["Today is ", "\" date=\""];
const DATE_FORM: &str = "YYYY-MM-DD";

/// How much of the common text a difference shows before the place where two parts diverge.
const CHARS_BEFORE: usize = 40;
const EXCERPT_CHARS: usize = 240;

/// The parts of a request, by names such as `instructions`, `tool refund` and `message 2`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RequestParts(IndexMap<String, String>);

/// One part in which a request differs from the recorded one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Difference {
    /// Such as `instructions`, `tool refund` or `message 2`.
    pub part: String,
    /// The recorded text, from shortly before it differs. It is `None` if the part is new.
    pub recorded: Option<String>,
    /// The same of the present text. It is `None` if the part is gone.
    pub now: Option<String>,
}

impl RequestParts {
    pub(super) fn of(request: &ModelRequest) -> Self {
        let mut parts = IndexMap::new();
        parts.insert("instructions".to_owned(), request.instructions.clone());
        for tool in &request.tools {
            let text = format!("{}\n{}", tool.description, tool.parameters);
            parts.insert(format!("tool {}", tool.name), text);
        }
        if let Some(output) = &request.output {
            parts.insert("output".to_owned(), output.to_string());
        }
        if request.must_call {
            parts.insert("choice".to_owned(), "It must call a tool.".to_owned());
        }
        for (number, example) in (1..).zip(&request.examples) {
            parts.insert(format!("example {number}"), message_text(example));
        }
        for (number, message) in (1..).zip(&request.messages) {
            parts.insert(format!("message {number}"), message_text(message));
        }
        Self(parts)
    }

    pub(super) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        self.0.values_mut()
    }

    /// How this request differs from a recorded one.
    pub(super) fn differences(&self, recorded: &Self) -> Vec<Difference> {
        let gone = recorded.0.keys().filter(|part| !self.0.contains_key(*part));
        let mut differences = Vec::new();
        for part in self.0.keys().chain(gone) {
            let before = recorded.0.get(part);
            let now = self.0.get(part);
            if before == now {
                continue;
            }
            let skipped = match (before, now) {
                (Some(before), Some(now)) => common_chars(before, now).saturating_sub(CHARS_BEFORE),
                _ => 0,
            };
            differences.push(Difference {
                part: part.clone(),
                recorded: before.map(|text| excerpt(text, skipped)),
                now: now.map(|text| excerpt(text, skipped)),
            });
        }
        differences
    }
}

fn message_text(message: &Message) -> String {
    match message {
        Message::User(text) => without_dates(text),
        Message::Assistant(reply) => reply_text(reply),
        Message::Tool { content, .. } => content.clone(),
        other => format!("{other:?}"),
    }
}

fn reply_text(reply: &ModelReply) -> String {
    let mut text = format!("(model) {}", reply.text);
    for call in &reply.calls {
        let _ = write!(text, "\n{} {}", call.name, call.arguments);
    }
    text
}

/// A trial and its playback need not fall on the same day.
fn without_dates(text: &str) -> String {
    let mut undated = text.to_owned();
    for marker in DATE_MARKERS {
        for (start, _) in text.match_indices(marker) {
            let from = start + marker.len();
            let place = from..from + DATE_FORM.len();
            // The form is as long as a date, so the later places stay where they are.
            if let Some(date) = text.get(place.clone())
                && date.parse::<NaiveDate>().is_ok()
            {
                undated.replace_range(place, DATE_FORM);
            }
        }
    }
    undated
}

/// How many characters two texts begin with alike.
fn common_chars(one: &str, other: &str) -> usize {
    let pairs = one.chars().zip(other.chars());
    pairs.take_while(|(one, other)| one == other).count()
}

/// A stretch of a text after its first `skipped` characters, with a mark wherever it is cut.
fn excerpt(whole: &str, skipped: usize) -> String {
    let rest = &whole[text::head(whole, skipped).len()..];
    let shown = text::head(rest, EXCERPT_CHARS);
    let opening = if skipped > 0 { "…" } else { "" };
    let closing = if shown.len() < rest.len() { "…" } else { "" };
    format!("{opening}{shown}{closing}")
}
