//! Reads a model's reply to one iteration. Nothing in it has been checked against the journal yet.

use reach_shared::exhibit::ExhibitKind;
use reach_shared::id::TaskId;
use reach_shared::json;
use reach_shared::model::message::ModelReply;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::learning::reflect;
use crate::tool::{Builtin, Toolbox};
use crate::verify::reply::{CUT_OFF, parse_json};

/// A round's entries beyond this many are dropped, and the model is told.
pub(super) const MOST_ENTRIES: usize = 8;
/// An answer's quotes beyond this many are ignored.
pub(super) const MOST_QUOTES: usize = 8;
/// A reply's verdicts beyond this many are ignored.
pub(super) const MOST_VERDICTS: usize = 16;

/// Everything that the model said in one iteration.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Thought {
    #[serde(default)]
    pub verdicts: Vec<SaidVerdict>,
    pub reflection: Option<reflect::Said>,
    pub answer: Option<Answer>,
    /// The pending nodes that no longer matter.
    #[serde(default)]
    pub abort: Vec<TaskId>,
    /// Each is read as an [`Entry`] by itself, so that a wrong one does not cost the others.
    #[serde(default)]
    pub plan: Vec<Value>,
    /// The reported anomalies of a standing goal that have ended, counted from 1.
    #[serde(default)]
    pub over: Vec<usize>,
}

/// The model's verdict on the premise of a node that has run.
#[derive(Deserialize)]
pub(super) struct SaidVerdict {
    pub node: TaskId,
    /// Anything but true or false is inconclusive.
    #[serde(default)]
    pub holds: Value,
    /// The part of an observation that shows it.
    pub quote: Option<String>,
}

/// What the model wants to end the task with.
#[derive(Deserialize)]
pub(super) struct Answer {
    #[serde(default)]
    pub kind: Kind,
    /// This is text, or any JSON for a worker with an `output`.
    #[serde(default)]
    pub text: Value,
    /// The parts of observations that the answer rests on, besides those of the verdicts.
    #[serde(default)]
    pub quotes: Vec<String>,
    /// It is read as a [`Show`] by itself, so that a wrong one does not cost the answer.
    pub show: Option<Value>,
    /// The name, or the names, of the anomalies that it reports to a standing goal.
    #[serde(default)]
    pub about: Value,
}

/// The rows that are to go with an answer.
#[derive(Deserialize)]
pub(super) struct Show {
    pub node: TaskId,
    #[serde(default, rename = "as")]
    pub kind: ExhibitKind,
    #[serde(default)]
    pub columns: Vec<String>,
}

/// The ways to end a task. A Ralph task calls nothing, so these stand in for the built-in tools.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    #[default]
    Answer,
    Question,
    Decline,
    HandOver,
    /// A run of a standing goal has nothing new to report.
    Quiet,
}

impl Kind {
    pub(super) const WAYS_OUT: [Self; 3] = [Self::Question, Self::Decline, Self::HandOver];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Answer => "answer",
            Self::Question => "question",
            Self::Decline => "decline",
            Self::HandOver => "hand_over",
            Self::Quiet => "quiet",
        }
    }

    /// Whether the worker's `may` allows it.
    pub(super) fn is_open_to(self, toolbox: &Toolbox) -> bool {
        let builtin = match self {
            Self::Question => Builtin::Ask,
            Self::Decline => Builtin::Decline,
            Self::HandOver => Builtin::HandOver,
            Self::Answer | Self::Quiet => return true,
        };
        toolbox.entry(builtin.name()).is_some()
    }
}

/// A node that the model plans, with the hypothesis that it tests.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Entry {
    pub premise: String,
    pub expected: String,
    /// The tool to call, with `args`.
    pub tool: Option<String>,
    pub args: Option<Value>,
    /// In place of a call: what a model is to do, in words.
    pub action: Option<String>,
    /// Who carries the action out. Only the coordinator has a choice.
    pub worker: Option<String>,
    /// The node whose observation calls for it, or 0 for the request.
    pub cites: Option<TaskId>,
    /// The entry of the same list that must hold first, counted from 1, or 0 for none.
    pub after: Option<usize>,
    /// Whether the answer depends on it.
    pub key: bool,
}

impl Thought {
    /// Reads a reply. The error is worded for the model.
    pub(super) fn read(reply: &ModelReply) -> Result<Self, String> {
        if reply.cut {
            return Err(CUT_OFF.into());
        }
        let mut value = parse_json(&reply.text).map_err(|cause| {
            format!("Your reply must be JSON, with no calls or other text: {cause}")
        })?;
        fill_in(&mut value);
        let mut thought: Self = read_part(value).map_err(|cause| {
            format!("Your reply does not fit the form: {cause}. Send corrected JSON.")
        })?;
        thought.verdicts.truncate(MOST_VERDICTS);
        if let Some(answer) = &mut thought.answer {
            answer.quotes.truncate(MOST_QUOTES);
        }
        Ok(thought)
    }
}

/// Writes out what a reply may leave unsaid.
fn fill_in(reply: &mut Value) {
    if let Some(answer) = reply.get_mut("answer") {
        if answer.is_string() {
            *answer = json!({"text": answer.take()});
        }
        remove_nulls(answer);
    }
    let has_answer = reply["answer"].is_object();
    if let Some(Value::Object(reflection)) = reply.get_mut("reflection") {
        reflection.entry("goal_met").or_insert(has_answer.into());
    }
}

/// Reads a reply or a part of one.
pub(super) fn read_part<T: DeserializeOwned>(mut value: Value) -> serde_json::Result<T> {
    remove_nulls(&mut value);
    serde_json::from_value(value)
}

/// A null counts as a field that was left out, also where a list belongs.
fn remove_nulls(value: &mut Value) {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
}

impl Answer {
    /// Its text, which is empty if it has none.
    pub(super) fn said(&self) -> String {
        if self.text.is_null() {
            return String::new();
        }
        json::text(&self.text).trim().to_owned()
    }
}

/// Returns the answer in a reply, if it has one that a judge could check.
pub(crate) fn answer_in(reply: &ModelReply) -> Option<String> {
    let answer = Thought::read(reply).ok()?.answer?;
    if answer.kind != Kind::Answer {
        return None;
    }
    Some(answer.said())
}
