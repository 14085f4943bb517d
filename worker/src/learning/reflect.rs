//! A reflection: the three questions, the schema of the reply, and the check of that reply.
//!
//! A task of the depth `reflect` answers the questions once, after it has ended. A Ralph task
//! may answer them in any iteration. Either way [`check`] keeps only what the journal bears out.

use reach_shared::card::CardId;
use reach_shared::journal::state::TaskView;
use reach_shared::journal::thought::{Applied, Lesson, Mistake, Reflection};
use reach_shared::text;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::evidence::{self, Source, cite, not_found};
use super::keywords::sentences;

/// What the model is asked.
pub(crate) const QUESTIONS: &str = "\
    A reflection answers three questions, in at most two sentences each.\n\
    1. `goal_met`, `missing`: is the goal met, and what is missing?\n\
    2. `mistake`: which action went wrong? Quote its result exactly. It is null if none did.\n\
    3. `lesson`: is there a rule worth reusing, and a `counterexample` where it does not hold? \
    It is null if not. Name the system's own tables, fields and codes, but no detail of this \
    customer.\n\
    Under `applied`, list each card that you acted on, whether it `held`, and an exact `quote` of \
    a result that shows it.";

/// The most characters that the schema allows a title or a scene.
const LABEL_CHARS: usize = 60;
/// The most characters that the schema allows a quote.
const QUOTE_CHARS: usize = 120;
/// The most characters that the schema allows the answer to a question.
const ANSWER_CHARS: usize = 240;
/// A task is shown at most this many cards, so it can have applied no more.
const MOST_APPLIED: usize = 5;

/// Not every model can be held to a schema, so an answer is also cut to this many sentences.
const KEPT_SENTENCES: usize = 2;
/// The sentences that are kept are cut to this many characters.
const KEPT_CHARS: usize = 500;

/// A reflection as the model gives it, before it is checked.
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
    #[serde(default)]
    what: String,
    #[serde(default)]
    quote: String,
}

/// A card that the model says it acted on.
#[derive(Deserialize)]
struct SaidApplied {
    card: CardId,
    held: bool,
    #[serde(default)]
    quote: String,
}

/// The schema of a reflection by a task that was shown these `cards`.
///
/// With `None` it fits any task. Instructions state it in that form, which lets them be cached.
pub(crate) fn schema(cards: Option<&[CardId]>) -> Value {
    let mistake = object(json!({"what": text_of(ANSWER_CHARS), "quote": text_of(QUOTE_CHARS)}));
    let lesson = object(json!({
        "title": text_of(LABEL_CHARS),
        "scene": text_of(LABEL_CHARS),
        "rule": text_of(ANSWER_CHARS),
        "counterexample": text_of(ANSWER_CHARS),
    }));
    let mut properties = json!({
        "goal_met": {"type": "boolean"},
        "missing": text_of(ANSWER_CHARS),
        "mistake": or_null(mistake),
        "lesson": or_null(lesson),
    });
    if cards.is_none_or(|cards| !cards.is_empty()) {
        let applied = object(json!({
            "card": number(cards),
            "held": {"type": "boolean"},
            "quote": text_of(QUOTE_CHARS),
        }));
        properties["applied"] = list(applied, MOST_APPLIED);
    }
    object(properties)
}

/// The schema of a string of at most `chars` characters.
pub(crate) fn text_of(chars: usize) -> Value {
    json!({"type": "string", "maxLength": chars})
}

/// The schema of an object whose properties are all required.
pub(crate) fn object(properties: Value) -> Value {
    let required: Vec<&String> = match properties.as_object() {
        Some(properties) => properties.keys().collect(),
        None => Vec::new(),
    };
    json!({"type": "object", "properties": properties, "required": required})
}

/// The schema of a list of at most `most` items.
pub(crate) fn list(items: Value, most: usize) -> Value {
    json!({"type": "array", "items": items, "maxItems": most})
}

/// A schema that also allows null.
pub(crate) fn or_null(schema: Value) -> Value {
    json!({"anyOf": [{"type": "null"}, schema]})
}

/// The schema of one of these numbers, or of any whole number if they are not known.
pub(crate) fn number<T: Serialize>(among: Option<&[T]>) -> Value {
    match among {
        Some(among) => json!({"enum": among}),
        None => json!({"type": "integer"}),
    }
}

/// The cards that were in a task's prompt.
pub(crate) fn shown_cards(view: TaskView<'_>) -> &[CardId] {
    match &view.task().recall {
        Some(recall) => &recall.cards,
        None => &[],
    }
}

/// Keeps what the journal bears out, and adds a note to `dropped` for each part that it does not.
pub(crate) fn check(said: Said, view: TaskView<'_>, dropped: &mut Vec<String>) -> Reflection {
    let sources = evidence::of_task(view);
    let mut reflection = Reflection {
        goal_met: said.goal_met,
        missing: shorten(&said.missing.unwrap_or_default()),
        ..Reflection::default()
    };

    // A model that copies the form of a reply leaves empty what it has nothing to say about.
    let mut lesson = said.lesson.filter(|lesson| *lesson != Lesson::default());
    if let Some(mistake) = said
        .mistake
        .filter(|mistake| !mistake.what.trim().is_empty())
    {
        if let Some(cites) = cite(&sources, &mistake.quote) {
            let what = shorten(&mistake.what);
            reflection.mistake = Some(Mistake { what, cites });
        } else {
            // A lesson that is drawn from a mistake that was never made is no lesson.
            let what = match lesson.take() {
                Some(_) => "The mistake, with its lesson,",
                None => "The mistake",
            };
            dropped.push(not_found(what, &mistake.quote));
        }
    }
    if let Some(lesson) = lesson {
        match check_lesson(&lesson) {
            Ok(lesson) => reflection.lesson = Some(lesson),
            Err(why) => dropped.push(format!("The lesson was dropped: {why}")),
        }
    }

    let shown = shown_cards(view);
    let applied = said.applied.unwrap_or_default();
    reflection.applied = applied
        .iter()
        .filter(|applied| shown.contains(&applied.card))
        .take(shown.len())
        .map(|applied| check_applied(applied, &sources))
        .collect();
    reflection
}

fn check_lesson(lesson: &Lesson) -> Result<Lesson, &'static str> {
    let required = [&lesson.scene, &lesson.rule, &lesson.counterexample];
    if required.iter().any(|text| text.trim().is_empty()) {
        return Err("it needs a scene, a rule and a counterexample");
    }
    Ok(Lesson {
        title: shorten(&lesson.title),
        scene: shorten(&lesson.scene),
        rule: shorten(&lesson.rule),
        counterexample: shorten(&lesson.counterexample),
    })
}

/// Only a result that shows something can speak for a card, but an error can speak against one.
fn check_applied(said: &SaidApplied, sources: &[Source<'_>]) -> Applied {
    let counts = if said.held {
        Source::is_solid
    } else {
        Source::is_real
    };
    let observations = sources.iter().filter(|source| !source.is_calculation);
    Applied {
        card: said.card,
        held: said.held,
        cites: cite(observations.filter(|source| counts(source)), &said.quote),
    }
}

fn shorten(answer: &str) -> String {
    text::head(&sentences(answer, KEPT_SENTENCES), KEPT_CHARS).to_owned()
}
