//! `reach_show`, which adds a result's rows to the answer as a table or a chart, and the search for
//! the exhibits that an email takes along.

use reach_shared::exhibit::{Exhibit, ExhibitKind, Shown};
use reach_shared::journal::event::{CallResult, Failure};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, Ledger, RunState, TaskState};
use serde::Deserialize;
use serde_json::{Value, json};

/// The arguments of `reach_show`.
#[derive(Deserialize)]
struct Asked {
    #[serde(rename = "as")]
    kind: ExhibitKind,
    columns: Vec<String>,
}

/// Shows the latest result of the task that has such rows. A node of a Ralph plan looks only at the
/// node that it cites, if it cites one.
pub(super) fn show(args: &Value, run: &RunState, task: &TaskState) -> CallResult {
    let asked = match Asked::deserialize(args) {
        Ok(asked) => asked,
        Err(error) => return CallResult::failed(Failure::Refused, error.to_string()),
    };
    let principal = run.principal(task).node.id;
    let cited = task.node.hypothesis.as_ref().and_then(|own| own.cites);
    let calls: Vec<(&TaskState, &Call)> = run.calls().collect();

    let mut first_cause = None;
    for (other, call) in calls.into_iter().rev() {
        let is_meant = run.principal(other).node.id == principal
            && (!task.node.probe || cited.is_none_or(|node| node == other.node.id));
        if !is_meant || !call.reaches_a_tool() || !call.succeeded() {
            continue;
        }
        let shown = Shown {
            task: other.node.id,
            call: call.id,
            kind: asked.kind,
            columns: asked.columns.clone(),
        };
        match run.draw(&shown) {
            Ok(_) => return CallResult::ok(json!(shown)),
            Err(cause) => first_cause = first_cause.or(Some(cause)),
        }
        // Only the columns can say that an earlier result is meant.
        if asked.columns.is_empty() {
            break;
        }
    }
    let cause = first_cause.unwrap_or_else(|| "There is no result to show yet.".into());
    CallResult::failed(Failure::Refused, cause)
}

/// The exhibits that were made before a call: those of its run, or else of the latest turn with any.
///
/// Nothing that happens after the call was proposed changes them, so what a person approves is what
/// is sent.
pub(crate) fn exhibits_before(ledger: &Ledger, task: &TaskState, call: &Call) -> Vec<Exhibit> {
    let run = &ledger.run;
    let principal = run.principal(task);
    let mut all = Vec::new();
    for other in &run.tasks {
        if other.ended_as(Status::Done) && other.ended_seq < task.planned_seq {
            all.extend(run.shown_by(other));
        }
    }
    for (other_task, other) in run.calls() {
        if other_task.node.id == task.node.id && other.id == call.id {
            break;
        }
        let had_ended = other_task.node.id == task.node.id
            || (other_task.ending.is_some() && !may_run_beside(task, other_task));
        if had_ended && run.principal(other_task).node.id == principal.node.id {
            all.extend(other.shown());
        }
    }
    if !all.is_empty() {
        return run.draw_all(all.into_iter());
    }
    let mut earlier = ledger.earlier.iter().rev().map(RunState::exhibits);
    earlier
        .find(|exhibits| !exhibits.is_empty())
        .unwrap_or_default()
}

/// Whether a node may have run beside another, so that chance decides which came first.
fn may_run_beside(node: &TaskState, other: &TaskState) -> bool {
    other.ended_seq > node.planned_seq && !node.node.after.contains(&other.node.id)
}
