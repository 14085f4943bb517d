//! The JSON Schema of one iteration's reply, for a model that can be held to one.
//!
//! It allows only what makes sense in this round, so a small model cannot name a node that does not
//! exist or give a tool the wrong arguments.

use reach_shared::card::CardId;
use reach_shared::id::TaskId;
use reach_shared::topology::Worker;
use serde_json::{Value, json};

use super::reply::{Kind, MOST_VERDICTS};
use crate::learning::reflect::{self, list, number, object, or_null, text_of};
use crate::tool::Toolbox;

const QUOTE_CHARS: usize = 240;
const ANSWER_CHARS: usize = 1000;
/// The limit on each of a planned node's texts.
const ENTRY_CHARS: usize = 200;
const NAME_CHARS: usize = 60;
/// A model that needs a grammar tends to fill a list to its end, so its lists are short.
const MOST_ITEMS: usize = 4;

/// What one iteration's reply can refer to.
#[derive(Default)]
pub(crate) struct Known<'a> {
    /// The nodes that have run.
    pub observed: Vec<TaskId>,
    /// Those of them that have a premise.
    pub judgeable: Vec<TaskId>,
    /// How many of these have no verdict.
    pub untested: usize,
    /// The nodes that have yet to run.
    pub pending: Vec<TaskId>,
    /// The cards that the task was shown.
    pub cards: &'a [CardId],
    /// What a node can call.
    pub offers: Vec<Offer<'a>>,
    /// For a standing goal, how many anomalies have been reported.
    pub reported: Option<usize>,
    /// There is nothing yet that an answer could rest on.
    pub has_seen_nothing: bool,
    /// No further round will follow.
    pub is_last: bool,
}

/// A tool that a node can call.
pub(crate) struct Offer<'a> {
    pub name: &'a str,
    /// The schema of its arguments.
    pub parameters: Value,
    /// Whether its call observes something, and so needs a premise.
    pub observes: bool,
}

/// Returns the schema of a reply.
pub(crate) fn schema(settings: &Worker, toolbox: &Toolbox, known: &Known<'_>) -> Value {
    let mut plan = list(entry(toolbox, known), MOST_ITEMS);
    plan["minItems"] = 1.into();
    if known.has_seen_nothing {
        return object(json!({"plan": plan}));
    }

    // A reply must get the task further, so it has either a plan or an answer.
    let mut forms = Vec::new();
    if !known.is_last {
        let mut planning = Form::judging(known);
        if !known.pending.is_empty() {
            planning.allow("abort", list(number(Some(&known.pending)), MOST_VERDICTS));
            plan["minItems"] = 0.into();
        }
        planning.require("plan", plan);
        forms.push(planning.into());
    }
    let mut answering = Form::judging(known);
    answering.require("answer", answer(settings, toolbox, known));
    if let Some(count @ 1..) = known.reported {
        let report = json!({"type": "integer", "minimum": 1, "maximum": count});
        answering.allow("over", list(report, count));
    }
    answering.allow("reflection", or_null(reflect::schema(Some(known.cards))));
    forms.push(Value::from(answering));
    json!({"anyOf": forms})
}

/// The schema of an object, while its properties are added in their order.
#[derive(Default)]
struct Form {
    properties: serde_json::Map<String, Value>,
    required: Vec<&'static str>,
}

impl Form {
    /// A reply that begins with a verdict on each node that has none.
    fn judging(known: &Known<'_>) -> Self {
        let mut form = Self::default();
        if known.untested > 0 {
            let verdict = object(json!({
                "node": number(Some(&known.judgeable)),
                "quote": text_of(QUOTE_CHARS),
                "holds": {"enum": [true, false, "inconclusive"]},
            }));
            form.require("verdicts", list(verdict, known.untested + 1));
        }
        form
    }

    /// An entry of the plan that begins with its hypothesis.
    fn testing() -> Self {
        let mut form = Self::default();
        let mut statement = text_of(ENTRY_CHARS);
        statement["minLength"] = 1.into();
        form.require("premise", statement.clone());
        form.require("expected", statement);
        form
    }

    fn allow(&mut self, name: &'static str, schema: Value) {
        self.properties.insert(name.to_owned(), schema);
    }

    fn require(&mut self, name: &'static str, schema: Value) {
        self.allow(name, schema);
        self.required.push(name);
    }
}

impl From<Form> for Value {
    fn from(form: Form) -> Self {
        json!({"type": "object", "properties": form.properties, "required": form.required})
    }
}

fn answer(settings: &Worker, toolbox: &Toolbox, known: &Known<'_>) -> Value {
    let mut form = Form::default();
    let mut kinds = vec![Kind::Answer];
    kinds.extend(
        Kind::WAYS_OUT
            .into_iter()
            .filter(|kind| kind.is_open_to(toolbox)),
    );
    // An `output` with a `$ref` could not be embedded here, so the verify phase checks it instead.
    match settings.output {
        Some(_) => form.require("text", json!({})),
        None => form.require("text", text_of(ANSWER_CHARS)),
    }
    form.allow("quotes", list(text_of(QUOTE_CHARS), MOST_ITEMS));
    if known.reported.is_some() {
        form.require("about", list(text_of(NAME_CHARS), MOST_ITEMS));
    }
    if !known.observed.is_empty() {
        let kinds = json!({"enum": ["table", "bar", "line"]});
        form.allow(
            "show",
            object(json!({"node": number(Some(&known.observed)), "as": kinds})),
        );
    }
    let names: Vec<&str> = kinds.into_iter().map(Kind::name).collect();
    form.allow("kind", json!({"enum": names}));
    if known.reported.is_none() {
        return form.into();
    }
    let quiet = object(json!({"kind": {"const": Kind::Quiet.name()}}));
    json!({"anyOf": [Value::from(form), quiet]})
}

fn entry(toolbox: &Toolbox, known: &Known<'_>) -> Value {
    let mut forms = Vec::new();
    for offer in &known.offers {
        let mut form = if offer.observes {
            Form::testing()
        } else {
            Form::default()
        };
        let mut parameters = offer.parameters.clone();
        parameters["type"] = "object".into();
        form.require("tool", json!({"const": offer.name}));
        form.require("args", parameters);
        forms.push(form);
    }
    if toolbox.holds_workers() {
        let workers: Vec<_> = toolbox.own().map(|entry| &entry.spec.name).collect();
        let mut form = Form::testing();
        form.require("worker", json!({"enum": workers}));
        form.require("action", text_of(ENTRY_CHARS));
        forms.push(form);
    }
    for form in &mut forms {
        if !known.observed.is_empty() {
            form.allow("cites", number(Some(&known.observed)));
        }
        form.allow(
            "after",
            json!({"type": "integer", "minimum": 0, "maximum": MOST_ITEMS - 1}),
        );
        form.allow("key", json!({"type": "boolean"}));
    }
    json!({"anyOf": forms.into_iter().map(Value::from).collect::<Vec<_>>()})
}
