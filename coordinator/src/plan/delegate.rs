//! The planned split. The planner is a task like any other; each of its calls to a worker becomes a child task.

use reach_shared::journal::event::{CallResult, Failure, Node, Payload};
use reach_shared::journal::state::{Call, CallStage, RunState, TaskState};
use reach_shared::topology::File;
use serde_json::json;

fn child<'a>(run: &'a RunState, planner: &TaskState, call: &Call) -> Option<&'a TaskState> {
    run.tasks
        .iter()
        .find(|task| task.node.parent == Some((planner.node.id, call.id)))
}

fn room(file: &File, run: &RunState) -> usize {
    file.limits.max_tasks.get().saturating_sub(run.tasks.len())
}

/// The tasks that the planner has asked for. Those of one reply make one version of the plan.
pub(super) fn next(file: &File, run: &RunState) -> Vec<Node> {
    let all_checked = |task: &&TaskState| {
        task.ending.is_none()
            && task
                .calls
                .iter()
                .all(|call| call.stage != CallStage::Proposed)
    };
    let calls = run
        .tasks
        .iter()
        .filter(all_checked)
        .flat_map(|planner| planner.calls.iter().map(move |call| (planner, call)));
    let node = |(planner, call): (&TaskState, &Call)| match &call.stage {
        CallStage::Delegated { task } if child(run, planner, call).is_none() => Some(Node {
            worker: call.tool.clone(),
            parent: Some((planner.node.id, call.id)),
            text: Some(task.clone()),
            ..Node::default()
        }),
        _ => None,
    };
    calls.filter_map(node).take(room(file, run)).collect()
}

/// Gives the planner the result of a child that has ended.
pub(crate) fn report_back(file: &File, run: &RunState, planner: &TaskState) -> Option<Payload> {
    planner.calls.iter().filter(|call| matches!(call.stage, CallStage::Delegated { .. })).find_map(|call| {
        let result = match child(run, planner, call) {
            None if room(file, run) == 0 => CallResult::failed(Failure::Refused, "This run may have no more tasks."),
            None => return None,
            Some(child) => match (child.ending.as_ref()?, child.result()) {
                (ending, Some(result)) if ending.reason.is_none() => CallResult::ok(result),
                (ending, Some(result)) => CallResult::ok(json!({"status": ending.reason, "answer": result})),
                (ending, None) if ending.status == crate::Status::Done => CallResult::ok("Done."),
                (ending, None) => CallResult::failed(
                    Failure::Rejected,
                    json!({"status": ending.status, "reason": ending.reason, "question": ending.answer}),
                ),
            },
        };
        Some(Payload::CallFinished { call: call.id, result: result.into(), duration_ms: 0 })
    })
}
