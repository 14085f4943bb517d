//! The requests that look back on a task's work: a judge's, and a reflection's.

use std::sync::Arc;

use reach_shared::journal::state::{Ledger, TaskState};
use reach_shared::model::message::{Message, ModelRequest};
use serde_json::{Value, json};

use super::{Room, call_and_result, opening};
use crate::learning::reflect;
use crate::prompt::observation::{DATA_NOTE, data};
use crate::{Agent, Recollection};

/// The task, and its calls: the latest `whole` in full, and the others in short.
fn case(agent: &Agent, ledger: &Ledger, task: &TaskState, whole: usize) -> String {
    let (room, calls) = (
        Room::of(agent, task),
        Vec::from_iter(ledger.run.calls_for(task)),
    );
    let mut case = opening(agent, ledger, task, &room) + "\n\nThe calls that were made:";
    for (index, call) in calls.iter().enumerate() {
        case += &format!(
            "\n{}",
            call_and_result(
                call,
                if calls.len() - index <= whole {
                    room.chars
                } else {
                    room.quote
                }
            )
        );
    }
    if calls.is_empty() {
        case + " none."
    } else {
        case
    }
}

fn ask(duty: &str, stated: &Value, enforced: Value, case: String) -> ModelRequest {
    let mut request = ModelRequest::default();
    request.instructions =
        format!("{duty}\n\n{DATA_NOTE}\n\nAnswer with JSON only, fitting this schema: {stated}");
    request.output = Some(Arc::new(enforced));
    request.messages = vec![Message::User(case)];
    request
}

/// Asks a model whether an answer is borne out by what was done.
pub(crate) fn judgement(
    agent: &Agent,
    ledger: &Ledger,
    task: &TaskState,
    answer: &str,
) -> ModelRequest {
    const DUTY: &str = "You check a worker's answer. It is done only if it deals with the task and the calls bear out all that it claims. \
        If it is not, say in one sentence what is missing.";
    let case = format!(
        "{}\n\nThe answer to check:\n{}",
        case(agent, ledger, task, usize::MAX),
        data("from=\"answer\"", answer)
    );
    let schema = json!({
        "type": "object",
        "properties": {"done": {"type": "boolean"}, "missing": {"type": "string", "maxLength": 300}},
        "required": ["done", "missing"],
        "additionalProperties": false,
    });
    ask(DUTY, &schema, schema.clone(), case)
}

/// Asks a worker to reflect on a task that has ended.
pub(crate) fn reflection(
    agent: &Agent,
    ledger: &Ledger,
    task: &TaskState,
    recalled: &Recollection,
) -> ModelRequest {
    let ended = task.ending.as_ref().map(|ending| {
        let said = ending
            .answer
            .clone()
            .or(ending.output.as_ref().map(Value::to_string))
            .or(ending.error.clone());
        format!(
            "It ended as {}:\n{}",
            ending.status,
            data("from=\"answer\"", &said.unwrap_or_default())
        )
    });
    let case = format!(
        "{}{}\n\n{}",
        recalled.text(),
        case(agent, ledger, task, agent.limits.window.get()),
        ended.unwrap_or_default()
    );
    let duty = format!(
        "{}\n\nThis task is over. Reflect on it. {}",
        agent.settings.instructions,
        reflect::QUESTIONS
    );
    let cards = Vec::from_iter(recalled.cards.iter().map(|card| card.id));
    ask(
        duty.trim_start(),
        &reflect::schema(None),
        reflect::schema(Some(&cards)),
        case,
    )
}
