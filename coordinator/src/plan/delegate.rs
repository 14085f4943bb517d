//! The planned split, in which the coordinator's model decides who does what.
//!
//! The planner is a task like any other, whose tools are the workers. Each of its calls becomes a
//! child task ([`next`]), and the child's ending becomes the call's result ([`report_back`]).

use reach_shared::journal::event::{CallResult, Failure, Node, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, CallStage, RunState, TaskState};
use reach_shared::topology::File;
use serde_json::json;

/// The tasks that the planner has asked for, as far as `max_tasks` allows.
pub(super) fn next(file: &File, run: &RunState) -> Vec<Node> {
    let mut nodes = Vec::new();
    for planner in &run.tasks {
        // Waiting until the gate has seen every call of a reply makes them one version of the plan.
        if planner.ending.is_some() || has_unchecked_calls(planner) {
            continue;
        }
        for call in &planner.calls {
            if let CallStage::Delegated { task } = &call.stage
                && child(run, planner, call).is_none()
            {
                nodes.push(Node {
                    worker: call.tool.clone(),
                    parent: Some((planner.node.id, call.id)),
                    text: Some(task.clone()),
                    ..Node::default()
                });
            }
        }
    }
    nodes.truncate(room(file, run));
    nodes
}

/// Gives the planner the result of one delegated call, if any has become known.
pub(crate) fn report_back(file: &File, run: &RunState, planner: &TaskState) -> Option<Payload> {
    for call in &planner.calls {
        if !matches!(call.stage, CallStage::Delegated { .. }) {
            continue;
        }
        let result = match child(run, planner, call) {
            Some(child) => result_of(child),
            None if room(file, run) == 0 => Some(CallResult::failed(
                Failure::Refused,
                "This run may have no more tasks.",
            )),
            None => None,
        };
        if let Some(result) = result {
            return Some(Payload::CallFinished {
                call: call.id,
                result: result.into(),
                duration_ms: 0,
            });
        }
    }
    None
}

/// What the planner is told of a child, once that has ended.
fn result_of(child: &TaskState) -> Option<CallResult> {
    let ending = child.ending.as_ref()?;
    if ending.status != Status::Done {
        let report = json!({
            "status": ending.status,
            "reason": ending.reason,
            "question": ending.answer,
        });
        return Some(CallResult::failed(Failure::Rejected, report));
    }
    let Some(result) = child.result() else {
        return Some(CallResult::ok("Done."));
    };
    match &ending.reason {
        // A reason such as `declined` says that the answer is not simply what was asked for.
        Some(reason) => Some(CallResult::ok(json!({"status": reason, "answer": result}))),
        None => Some(CallResult::ok(result)),
    }
}

fn has_unchecked_calls(task: &TaskState) -> bool {
    let mut calls = task.calls.iter();
    calls.any(|call| call.stage == CallStage::Proposed)
}

/// The task that a planner's call has become, if it has.
fn child<'a>(run: &'a RunState, planner: &TaskState, call: &Call) -> Option<&'a TaskState> {
    let parent = Some((planner.node.id, call.id));
    run.tasks.iter().find(|task| task.node.parent == parent)
}

/// How many more tasks the run may have.
fn room(file: &File, run: &RunState) -> usize {
    file.limits.max_tasks.get().saturating_sub(run.tasks.len())
}
