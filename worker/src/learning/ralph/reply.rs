//! Reads a model's reply to one iteration. Nothing in it has been checked against the journal yet.

use reach_shared::id::TaskId;
use reach_shared::json;
use reach_shared::model::message::ModelReply;
use serde::Deserialize;
use serde_json::Value;

use crate::learning::reflect;
use crate::verify::reply::{CUT_OFF, parse_json};

/// A reply that plans more actions than this is sent back.
pub(super) const MOST_ENTRIES: usize = 5;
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
    /// The actions to add to the plan.
    #[serde(default)]
    pub plan: Vec<Entry>,
}

/// The model's verdict on the premise of a node that has run.
#[derive(Deserialize)]
pub(super) struct SaidVerdict {
    pub node: TaskId,
    pub holds: bool,
    /// The part of the node's observation that shows it.
    pub quote: String,
}

/// What the model wants to end the task with.
#[derive(Deserialize)]
pub(super) struct Answer {
    #[serde(default)]
    pub kind: Kind,
    /// This is text, or any JSON for a worker with an `output`.
    pub text: Value,
    /// The parts of observations that the answer rests on.
    #[serde(default)]
    pub quotes: Vec<String>,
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
}

/// An action that the model plans, with the hypothesis that it tests.
#[derive(Deserialize)]
pub(super) struct Entry {
    pub premise: String,
    pub action: String,
    pub expected: String,
    /// Who carries it out. Only the coordinator has a choice.
    pub worker: Option<String>,
    /// The node whose observation calls for it, or 0 for the request.
    pub cites: Option<TaskId>,
    /// The entry of the same list that must hold first, counted from 1, or 0 for none.
    pub after: Option<usize>,
    /// Whether the answer depends on it.
    #[serde(default)]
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
        // A null counts as a field that was left out, also where a list belongs.
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|_, field| !field.is_null());
        }
        let mut thought = Self::deserialize(value).map_err(|cause| {
            format!("Your reply does not fit the schema: {cause}. Send corrected JSON.")
        })?;

        if thought.plan.len() > MOST_ENTRIES {
            return Err(format!("Plan at most {MOST_ENTRIES} actions in one round."));
        }
        thought.verdicts.truncate(MOST_VERDICTS);
        if let Some(answer) = &mut thought.answer {
            answer.quotes.truncate(MOST_QUOTES);
        }
        Ok(thought)
    }
}

/// Returns the answer in a reply, if it has one that a judge could check.
pub(crate) fn answer_in(reply: &ModelReply) -> Option<String> {
    let answer = Thought::read(reply).ok()?.answer?;
    if answer.kind != Kind::Answer {
        return None;
    }
    Some(json::text(&answer.text).into_owned())
}
