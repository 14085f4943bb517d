//! What a model is asked for in each iteration, and how its reply is read.

use reach_shared::card::CardId;
use reach_shared::id::TaskId;
use reach_shared::model::message::ModelReply;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::learning::reflect;
use crate::learning::reflect::{list, number, object, or_null, text_of};
use crate::tool::Toolbox;
use crate::verify::verifier::{CUT_OFF, parse_json};
use reach_shared::topology::Worker;

const MOST_ENTRIES: usize = 5;
const MOST_QUOTES: usize = 8;
const MOST_VERDICTS: usize = 16;

pub(crate) const GUIDE: &str = "You work in rounds. You call nothing yourself: the actions that you plan are carried out, \
and the next round shows what they observed.
- `verdicts`: for each node that has an observation and no verdict, whether its premise `holds`, with an exact `quote` of that observation.
- `reflection`: see below. It is null in the first round.
- `answer`: null until observations answer the original question. Then give its `text`, with exact `quotes` of observations. \
Its `kind` may also be a `question` to the customer, `decline`, or `hand_over` to a person.
- `abort`: the pending nodes that no longer matter.
- `plan`: new actions, each one call, with the `premise` that it tests and what is `expected`. It `cites` the node whose observation \
calls for it, or 0 for the request. `after` is the position of an entry of this list that must hold first, or 0. \
It is `key` if the answer depends on it. Plan nothing that the original question does not need.";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Thought {
    #[serde(default)]
    pub verdicts: Vec<SaidVerdict>,
    pub reflection: Option<reflect::Said>,
    pub answer: Option<Answer>,
    #[serde(default)]
    pub abort: Vec<TaskId>,
    #[serde(default)]
    pub plan: Vec<Entry>,
}

#[derive(Deserialize)]
pub(super) struct SaidVerdict {
    pub node: TaskId,
    pub holds: bool,
    pub quote: String,
}

#[derive(Deserialize)]
pub(super) struct Answer {
    #[serde(default)]
    pub kind: Kind,
    /// JSON, for a worker with an `output`.
    pub text: Value,
    #[serde(default)]
    pub quotes: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    #[default]
    Answer,
    Question,
    Decline,
    HandOver,
}

#[derive(Deserialize)]
pub(super) struct Entry {
    pub premise: String,
    pub action: String,
    pub expected: String,
    pub worker: Option<String>,
    pub cites: Option<TaskId>,
    pub after: Option<usize>,
    #[serde(default)]
    pub key: bool,
}

impl Thought {
    /// An error is worded for the model.
    pub(super) fn read(reply: &ModelReply) -> Result<Self, String> {
        if reply.cut {
            return Err(CUT_OFF.into());
        }
        let mut value = parse_json(&reply.text).map_err(|cause| {
            format!("Your reply must be JSON, with no calls or other text: {cause}")
        })?;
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
        thought
            .answer
            .iter_mut()
            .for_each(|answer| answer.quotes.truncate(MOST_QUOTES));
        Ok(thought)
    }
}

/// What one iteration's reply can refer to. A model that can be held to a schema then cannot name anything else.
pub(crate) struct Known<'a> {
    pub observed: Vec<TaskId>,
    pub untested: Vec<TaskId>,
    pub pending: Vec<TaskId>,
    pub cards: &'a [CardId],
    /// There is nothing yet that an answer could quote.
    pub has_seen_nothing: bool,
}

/// Instructions state it without what is `known` of a run, which lets them be cached.
pub(crate) fn schema(settings: &Worker, toolbox: &Toolbox, known: Option<&Known<'_>>) -> Value {
    let boolean = json!({"type": "boolean"});
    let mut properties = json!({});
    if known.is_none_or(|known| !known.untested.is_empty()) {
        let verdict = json!({"node": number(known.map(|known| &known.untested[..])), "quote": text_of(120), "holds": boolean});
        properties["verdicts"] = list(
            object(verdict),
            known.map_or(MOST_VERDICTS, |known| known.untested.len()),
        );
    }
    if known.is_none_or(|known| !known.observed.is_empty()) {
        properties["reflection"] = reflect::schema(known.map(|known| known.cards));
    }
    // An `output` with a `$ref` could not be embedded here. The verify phase checks it.
    let text = if settings.output.is_some() {
        json!({})
    } else {
        text_of(1000)
    };
    let answer = json!({"kind": {"enum": ["answer", "question", "decline", "hand_over"]}, "text": text, "quotes": list(text_of(120), MOST_QUOTES)});
    let must_look = known.is_some_and(|known| known.has_seen_nothing);
    properties["answer"] = if must_look {
        json!({"type": "null"})
    } else {
        or_null(object(answer))
    };
    if known.is_none_or(|known| !known.pending.is_empty()) {
        properties["abort"] = list(number(known.map(|known| &known.pending[..])), MOST_VERDICTS);
    }
    let citable = known.map(|known| [&[0], &known.observed[..]].concat());
    let mut entry = json!({
        "premise": text_of(200), "action": text_of(200), "expected": text_of(200),
        "cites": number(citable.as_deref()), "after": {"type": "integer", "minimum": 0, "maximum": MOST_ENTRIES - 1}, "key": boolean,
    });
    if toolbox.holds_workers() {
        entry["worker"] =
            json!({"enum": Vec::from_iter(toolbox.own().map(|entry| &entry.spec.name))});
    }
    properties["plan"] = list(object(entry), MOST_ENTRIES);
    if must_look {
        properties["plan"]["minItems"] = 1.into();
    }
    object(properties)
}
