//! Reflection: three questions, and what is left of the answers once their quotes have been checked.

use crate::learning::keywords::sentences;
use reach_shared::card::CardId;
use reach_shared::journal::state::{Ledger, TaskState};
use reach_shared::journal::thought::{Applied, Lesson, Mistake, Reflection};
use reach_shared::text;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::learning::evidence;
use crate::learning::evidence::{cite, not_found};

pub(crate) const QUESTIONS: &str = "A reflection answers three questions, in at most two sentences each.
1. `goal_met`, `missing`: is the goal met, and what is missing?
2. `mistake`: which action went wrong? Quote its result exactly. It is null if none did.
3. `lesson`: is there a rule worth reusing, and a `counterexample` where it does not hold? It is null if not. \
Use general words only: no names, numbers or other details of this customer.
Under `applied`, list each card that you acted on, whether it `held`, and an exact `quote` of a result that shows it.";

/// A reflection as the model gives it.
#[derive(Deserialize)]
pub(crate) struct Said {
    goal_met: bool,
    missing: Option<String>,
    mistake: Option<SaidMistake>,
    lesson: Option<Lesson>,
    applied: Option<Vec<SaidApplied>>,
}

#[derive(Deserialize)]
struct SaidMistake {
    what: String,
    #[serde(default)]
    quote: String,
}

#[derive(Deserialize)]
struct SaidApplied {
    card: CardId,
    held: bool,
    #[serde(default)]
    quote: String,
}

pub(crate) fn text_of(chars: usize) -> Value {
    json!({"type": "string", "maxLength": chars})
}

pub(crate) fn object(properties: Value) -> Value {
    let required = Vec::from_iter(
        properties
            .as_object()
            .into_iter()
            .flat_map(|properties| properties.keys()),
    );
    json!({"type": "object", "properties": properties, "required": required})
}

pub(crate) fn list(items: Value, most: usize) -> Value {
    json!({"type": "array", "items": items, "maxItems": most})
}

pub(crate) fn or_null(schema: Value) -> Value {
    json!({"anyOf": [{"type": "null"}, schema]})
}

/// One of these numbers, or any if they are not known.
pub(crate) fn number<T: serde::Serialize>(among: Option<&[T]>) -> Value {
    among.map_or(json!({"type": "integer"}), |among| json!({"enum": among}))
}

/// Instructions state it without the `cards` of a run, which lets them be cached.
pub(crate) fn schema(cards: Option<&[CardId]>) -> Value {
    let lesson = json!({"title": text_of(60), "scene": text_of(60), "rule": text_of(240), "counterexample": text_of(240)});
    let mut properties = json!({
        "goal_met": {"type": "boolean"},
        "missing": text_of(240),
        "mistake": or_null(object(json!({"what": text_of(240), "quote": text_of(120)}))),
        "lesson": or_null(object(lesson)),
    });
    if cards != Some(&[]) {
        properties["applied"] = list(
            object(
                json!({"card": number(cards), "held": {"type": "boolean"}, "quote": text_of(120)}),
            ),
            5,
        );
    }
    object(properties)
}

fn brief(text: &str) -> String {
    text::head(&sentences(text, 2), 500).to_owned()
}

/// Keeps what the journal bears out, and says in `dropped` what it does not.
pub(crate) fn check(
    said: Said,
    ledger: &Ledger,
    task: &TaskState,
    dropped: &mut Vec<String>,
) -> Reflection {
    let sources = evidence::of_task(ledger, task);
    let mut reflection = Reflection {
        goal_met: said.goal_met,
        missing: brief(&said.missing.unwrap_or_default()),
        ..Reflection::default()
    };
    let mut lesson = said.lesson;
    if let Some(SaidMistake { what, quote }) = said.mistake {
        reflection.mistake = cite(&sources, &quote).map(|cites| Mistake {
            what: brief(&what),
            cites,
        });
        if reflection.mistake.is_none() {
            // A lesson drawn from a mistake that was never made is no lesson.
            dropped.push(not_found(
                if lesson.take().is_some() {
                    "The mistake, with its lesson,"
                } else {
                    "The mistake"
                },
                &quote,
            ));
        }
    }
    if let Some(Lesson {
        title,
        scene,
        rule,
        counterexample,
    }) = lesson
    {
        if [&scene, &rule, &counterexample]
            .iter()
            .any(|text| text.trim().is_empty())
        {
            dropped.push(
                "The lesson was dropped: it needs a scene, a rule and a counterexample".into(),
            );
        } else {
            let [title, scene, rule, counterexample] =
                [title, scene, rule, counterexample].map(|text| brief(&text));
            reflection.lesson = Some(Lesson {
                title,
                scene,
                rule,
                counterexample,
            });
        }
    }
    let shown = task.recall.as_ref().map_or(&[][..], |recall| &recall.cards);
    for SaidApplied { card, held, quote } in said
        .applied
        .into_iter()
        .flatten()
        .filter(|said| shown.contains(&said.card))
        .take(shown.len())
    {
        let cites = cite(
            sources.iter().filter(|source| {
                if held {
                    source.is_solid()
                } else {
                    source.is_real()
                }
            }),
            &quote,
        );
        reflection.applied.push(Applied { card, held, cites });
    }
    reflection
}
