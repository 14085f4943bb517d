//! The requests that look back on a task's work: a judge's, and a reflection's.
//!
//! Both show the work as one message of running text and offer no tools, so the model can only
//! give its opinion.

use std::fmt::Write;
use std::sync::Arc;

use reach_shared::card::CardId;
use reach_shared::journal::event::Ending;
use reach_shared::journal::state::{Call, TaskView};
use reach_shared::model::message::{Message, ModelRequest};
use serde_json::{Value, json};

use super::observation::{DATA_NOTE, call_and_result, data};
use super::opening::opening;
use super::recollection;
use super::room::Room;
use crate::learning::recall::Recollection;
use crate::learning::reflect;

const JUDGES_DUTY: &str = "You check a worker's answer. It is done only if it deals with the task \
    and the calls bear out all that it claims. If it is not, say in one sentence what is missing.";

/// Asks a model whether an answer is borne out by what was done. It sees every call in full.
pub(super) fn judgement(view: TaskView<'_>, room: &Room, answer: &str) -> ModelRequest {
    let work = format!(
        "{}\n\nThe answer to check:\n{}",
        describe_work(view, room, usize::MAX),
        data("from=\"answer\"", answer)
    );
    let schema = json!({
        "type": "object",
        "properties": {
            "done": {"type": "boolean"},
            "missing": {"type": "string", "maxLength": 300},
        },
        "required": ["done", "missing"],
        "additionalProperties": false,
    });
    request(JUDGES_DUTY, work, &schema, schema.clone())
}

/// Asks a worker to reflect on a task that has ended. It sees the last `window` calls in full.
pub(super) fn reflection(
    view: TaskView<'_>,
    room: &Room,
    instructions: &str,
    window: usize,
    recalled: &Recollection,
) -> ModelRequest {
    let duty = format!(
        "{instructions}\n\nThis task is over. Reflect on it. {}",
        reflect::QUESTIONS
    );
    let mut work = recollection::describe(recalled, view.timezone());
    work += &describe_work(view, room, window);
    work += "\n\n";
    if let Some(ending) = &view.task().ending {
        work += &describe_ending(ending);
    }
    let cards: Vec<CardId> = recalled.cards.iter().map(|card| card.id).collect();
    let stated = reflect::schema(None);
    let enforced = reflect::schema(Some(&cards));
    request(duty.trim_start(), work, &stated, enforced)
}

/// The instructions show the `stated` schema, which is the same for every run so that they can be
/// cached. The reply is held to the `enforced` one.
fn request(duty: &str, work: String, stated: &Value, enforced: Value) -> ModelRequest {
    let mut request = ModelRequest::default();
    request.instructions =
        format!("{duty}\n\n{DATA_NOTE}\n\nAnswer with JSON only, fitting this schema: {stated}");
    request.output = Some(Arc::new(enforced));
    request.messages = vec![Message::User(work)];
    request
}

/// The task and its calls: the last `in_full` of them in full, and the others in short.
fn describe_work(view: TaskView<'_>, room: &Room, in_full: usize) -> String {
    let mut text = opening(view, room) + "\n\nThe calls that were made:";
    let calls: Vec<&Call> = view.calls().collect();
    if calls.is_empty() {
        text += " none.";
    }
    let (older, latest) = calls.split_at(calls.len().saturating_sub(in_full));
    for call in older {
        let _ = write!(text, "\n{}", call_and_result(call, room.folded_chars));
    }
    for call in latest {
        let _ = write!(text, "\n{}", call_and_result(call, room.chars));
    }
    text
}

fn describe_ending(ending: &Ending) -> String {
    let said = if let Some(answer) = &ending.answer {
        answer.clone()
    } else if let Some(output) = &ending.output {
        output.to_string()
    } else {
        ending.error.clone().unwrap_or_default()
    };
    let said = data("from=\"answer\"", &said);
    format!("It ended as {}:\n{said}", ending.status)
}
