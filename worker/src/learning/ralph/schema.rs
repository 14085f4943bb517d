//! What a model is asked for in each iteration, in words and as a JSON Schema.

use reach_shared::card::CardId;
use reach_shared::id::TaskId;
use reach_shared::topology::Worker;
use serde_json::{Value, json};

use super::reply::{MOST_ENTRIES, MOST_QUOTES, MOST_VERDICTS};
use crate::learning::reflect::{self, list, number, object, or_null, text_of};
use crate::tool::Toolbox;

const QUOTE_CHARS: usize = 120;
const ANSWER_CHARS: usize = 1000;
/// The limit on each of a planned action's texts.
const ENTRY_CHARS: usize = 200;

/// The part of the instructions that explains the fields of a reply.
pub(crate) const GUIDE: &str = "\
    You work in rounds. You call nothing yourself: the actions that you plan are carried out, \
    and the next round shows what they observed.\n\
    - `verdicts`: for each node that has an observation and no verdict, whether its premise \
    `holds`, with an exact `quote` of that observation.\n\
    - `reflection`: see below. It is null in the first round.\n\
    - `answer`: null until observations answer the original question. Then give its `text`, with \
    exact `quotes` of observations. Its `kind` may also be a `question` to the customer, \
    `decline`, or `hand_over` to a person.\n\
    - `abort`: the pending nodes that no longer matter.\n\
    - `plan`: new actions, each one call, with the `premise` that it tests and what is \
    `expected`. It `cites` the node whose observation calls for it, or 0 for the request. \
    `after` is the position of an entry of this list that must hold first, or 0. \
    It is `key` if the answer depends on it. \
    Plan nothing that the original question does not need.";

/// What one iteration's reply can refer to. A model that can be held to a schema then cannot name
/// anything else.
pub(crate) struct Known<'a> {
    /// The nodes that have run.
    pub observed: Vec<TaskId>,
    /// The nodes that have run and have no verdict.
    pub untested: Vec<TaskId>,
    /// The nodes that have yet to run.
    pub pending: Vec<TaskId>,
    /// The cards that the task was shown.
    pub cards: &'a [CardId],
    /// There is nothing yet that an answer could quote.
    pub has_seen_nothing: bool,
}

/// Returns the schema of a reply.
///
/// The instructions state it without what is `known` of a run, which lets them be cached. With
/// `known`, it leaves out each field that would have nothing to refer to.
pub(crate) fn schema(settings: &Worker, toolbox: &Toolbox, known: Option<&Known<'_>>) -> Value {
    let untested = known.map(|known| known.untested.as_slice());
    let observed = known.map(|known| known.observed.as_slice());
    let pending = known.map(|known| known.pending.as_slice());
    let must_look_first = known.is_some_and(|known| known.has_seen_nothing);

    let mut properties = json!({});
    if may_have_any(untested) {
        properties["verdicts"] = verdicts(untested);
    }
    if may_have_any(observed) {
        properties["reflection"] = reflect::schema(known.map(|known| known.cards));
    }
    properties["answer"] = if must_look_first {
        json!({"type": "null"})
    } else {
        or_null(answer(settings))
    };
    if may_have_any(pending) {
        properties["abort"] = list(number(pending), MOST_VERDICTS);
    }
    properties["plan"] = list(entry(toolbox, observed), MOST_ENTRIES);
    if must_look_first {
        properties["plan"]["minItems"] = 1.into();
    }
    object(properties)
}

/// Whether there are such nodes, or it is not known whether there are.
fn may_have_any(nodes: Option<&[TaskId]>) -> bool {
    nodes.is_none_or(|nodes| !nodes.is_empty())
}

fn verdicts(untested: Option<&[TaskId]>) -> Value {
    let verdict = object(json!({
        "node": number(untested),
        "quote": text_of(QUOTE_CHARS),
        "holds": {"type": "boolean"},
    }));
    list(verdict, untested.map_or(MOST_VERDICTS, <[_]>::len))
}

fn answer(settings: &Worker) -> Value {
    // An `output` with a `$ref` could not be embedded here, so the verify phase checks it instead.
    let text = if settings.output.is_some() {
        json!({})
    } else {
        text_of(ANSWER_CHARS)
    };
    object(json!({
        "kind": {"enum": ["answer", "question", "decline", "hand_over"]},
        "text": text,
        "quotes": list(text_of(QUOTE_CHARS), MOST_QUOTES),
    }))
}

fn entry(toolbox: &Toolbox, observed: Option<&[TaskId]>) -> Value {
    // An entry cites 0 for the request.
    let citable = observed.map(|observed| [&[0], observed].concat());
    let mut properties = json!({
        "premise": text_of(ENTRY_CHARS),
        "action": text_of(ENTRY_CHARS),
        "expected": text_of(ENTRY_CHARS),
        "cites": number(citable.as_deref()),
        "after": {"type": "integer", "minimum": 0, "maximum": MOST_ENTRIES - 1},
        "key": {"type": "boolean"},
    });
    if toolbox.holds_workers() {
        let workers: Vec<_> = toolbox.own().map(|entry| &entry.spec.name).collect();
        properties["worker"] = json!({"enum": workers});
    }
    object(properties)
}
