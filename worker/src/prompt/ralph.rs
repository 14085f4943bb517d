//! The context of a Ralph iteration. It is built anew each time from the goal, the plan, the latest observations
//! and the cards, so it does not grow with what the model has said.

use std::fmt::Write;

use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Ledger, TaskState};
use reach_shared::model::message::{Message, ModelReply, ModelRequest};
use reach_shared::{json, text};

use super::{Room, answer_given, call_and_result, customer};
use crate::Agent;
use crate::learning::ralph::{GUIDE, Known, schema};
use crate::learning::reflect;
use crate::prompt::observation::{DATA_NOTE, data};

pub(super) fn request(
    agent: &Agent,
    ledger: &Ledger,
    task: &TaskState,
    room: &Room,
    opening: String,
) -> ModelRequest {
    let mut request = ModelRequest::default();
    request.instructions = instructions(agent);
    for run in room.history(ledger) {
        request.messages.push(Message::User(customer(
            run,
            text::head(&run.arrival.input, room.chars),
        )));
        request
            .messages
            .push(Message::Assistant(ModelReply::text(answer_given(
                run, room.chars,
            ))));
    }
    request
        .messages
        .extend(super::given_history(&ledger.run, room));
    let nodes = Vec::from_iter(
        ledger
            .run
            .nodes_of(task)
            .filter(|node| !node.ended_as(Status::Aborted)),
    );
    let mut context = opening
        + if nodes.is_empty() {
            "\n\nThere is no plan yet."
        } else {
            "\n\nThe plan:"
        };
    for node in &nodes[nodes.len().saturating_sub(room.summarised)..] {
        let is_current = node.ended_seq > task.iterated_seq;
        context += &describe(node, task, if is_current { room.chars } else { room.quote });
    }
    context += &notes(agent, task);
    request.messages.push(Message::User(context));

    let ids = |wanted: &dyn Fn(&TaskState) -> bool| {
        nodes
            .iter()
            .filter(|node| wanted(node))
            .map(|node| node.node.id)
            .collect()
    };
    let known = Known {
        observed: ids(&|node| node.ending.is_some()),
        untested: ids(&|node| node.ending.is_some() && task.accepted(node.node.id).is_none()),
        pending: ids(&|node| node.ending.is_none()),
        has_seen_nothing: nodes.is_empty()
            && crate::learning::evidence::of_task(ledger, task).is_empty(),
        cards: task.recall.as_ref().map_or(&[], |recall| &recall.cards),
    };
    request.output = Some(schema(&agent.settings, &agent.toolbox, Some(&known)).into());
    request
}

fn instructions(agent: &Agent) -> String {
    let mut text = format!(
        "{}\n\n{GUIDE}\n\n{}\n\nActions are carried out by:",
        agent.settings.instructions,
        reflect::QUESTIONS
    );
    for spec in agent.toolbox.own().map(|entry| &entry.spec) {
        let arguments = Vec::from_iter(
            spec.parameters["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, _)| name.as_str()),
        );
        let _ = write!(
            text,
            "\n- {}({}): {}",
            spec.name,
            arguments.join(", "),
            spec.description
        );
    }
    if let Some(output) = &agent.settings.output {
        let _ = write!(
            text,
            "\n\nAn answer's `text` is JSON that fits this schema: {}",
            output.source()
        );
    }
    format!(
        "{}\n\n{DATA_NOTE}\n\nAnswer with JSON only, fitting this schema: {}",
        text.trim_start(),
        schema(&agent.settings, &agent.toolbox, None)
    )
}

fn describe(node: &TaskState, task: &TaskState, chars: usize) -> String {
    let Some(hypothesis) = &node.node.hypothesis else {
        return String::new();
    };
    let state = match (&node.ending, task.accepted(node.node.id)) {
        (None, _) => "pending",
        (Some(_), None) => "done, no verdict",
        (Some(_), Some(true)) => "accepted",
        (Some(_), Some(false)) => "rejected",
    };
    let [action, premise, expected] = [
        node.node.text.as_deref().unwrap_or(""),
        &hypothesis.premise,
        &hypothesis.expected,
    ]
    .map(|said| text::head(said, 300));
    let key = if hypothesis.key { ", key" } else { "" };
    let mut text = format!(
        "\n\nNode {} ({state}{key}): {action}\nPremise: {premise}\nExpected: {expected}",
        node.node.id
    );
    for call in node
        .calls
        .iter()
        .filter(|call| node.node.probe && call.reaches_a_tool())
    {
        let _ = write!(text, "\n{}", call_and_result(call, chars));
    }
    match (&node.ending, node.result()) {
        (_, Some(said)) if node.node.probe => {
            text += &format!(
                "\nNo call was made: {}",
                text::head(&json::text(&said), chars)
            )
        }
        (_, Some(result)) => {
            text += &format!(
                "\n{}",
                data(
                    &format!("from=\"{}\"", node.name()),
                    text::head(&json::text(&result), chars)
                )
            )
        }
        (Some(ending), None) if ending.status != Status::Done => {
            text += &format!("\nIt ended as {}.", ending.status)
        }
        _ => {}
    }
    text
}

/// What the last iteration left for this one.
fn notes(agent: &Agent, task: &TaskState) -> String {
    let (mut notes, last) = (Vec::new(), task.iterations.last());
    if let Some(reflection) = last.and_then(|last| last.reflection.as_ref()) {
        notes.extend(
            (!reflection.missing.is_empty())
                .then(|| format!("Missing last round: {}", reflection.missing)),
        );
        notes.extend(
            reflection
                .mistake
                .iter()
                .map(|mistake| format!("Went wrong last round: {}", mistake.what)),
        );
        notes.extend(
            reflection
                .lesson
                .iter()
                .map(|lesson| format!("Your lesson last round: {}", lesson.rule)),
        );
    }
    notes.extend(
        last.iter()
            .flat_map(|last| &last.dropped)
            .map(|dropped| format!("{dropped}.")),
    );
    notes.extend(
        task.steps
            .last()
            .and_then(|step| step.finding.as_ref()?.feedback())
            .map(Into::into),
    );
    let (round, most) = (task.iterations.len() + 1, agent.limits.max_iterations.get());
    notes.push(
        match task
            .iterations
            .iter()
            .find_map(|iteration| iteration.conclusion.as_ref())
        {
            Some(earlier) => format!(
                "This is the last round. Confirm or correct your answer: {}",
                earlier.ending.answer.as_deref().unwrap_or("")
            ),
            None if round >= most => "This is the last round, so answer now.".into(),
            None => format!("This is round {round} of at most {most}."),
        },
    );
    format!("\n\n{}", notes.join("\n"))
}
