//! One status and one answer from a run's tasks. A task that did not succeed is never hidden.

use reach_shared::journal::event::Ending;
use reach_shared::journal::state::{CallStage, Ledger, RunState, TaskState};
use reach_shared::time::Millis;
use reach_shared::topology::COORDINATOR;
use reach_shared::topology::{File, Split};
use serde_json::Value;

use super::notice::notice;
use crate::Status;

const WORST_FIRST: [Status; 4] = [
    Status::Escalated,
    Status::Failed,
    Status::Incomplete,
    Status::NeedsInput,
];

/// What keeps the run from being done, if anything.
fn trouble(run: &RunState) -> Option<Ending> {
    let stopped = run
        .stop
        .as_ref()
        .map(|stop| Ending::new(stop.status).because(&stop.reason));
    if run.cancelled() {
        return stopped;
    }
    let waits = run
        .calls()
        .filter(|(task, _)| task.ending.is_none())
        .filter_map(|(_, call)| match call.stage {
            CallStage::Unknown { .. } => Some((0, "unknown_outcome")),
            CallStage::Held { .. } => Some((1, "approval")),
            CallStage::Joined => Some((2, "joined")),
            _ => None,
        });
    if let Some((_, reason)) = waits.min() {
        return Some(Ending::new(Status::Waiting).because(reason));
    }
    let standing = run.tasks.iter().filter(|task| !run.made_up_for(task));
    let endings: Vec<_> = stopped
        .iter()
        .chain(standing.filter_map(|task| task.ending.as_ref().or(task.stalled.as_ref())))
        .collect();
    WORST_FIRST
        .iter()
        .find_map(|status| endings.iter().find(|ending| ending.status == *status))
        .map(|ending| (*ending).clone())
}

fn is_own(task: &TaskState) -> bool {
    task.node.worker == COORDINATOR && task.node.stage.is_none()
}

fn was_resolved(task: &TaskState) -> bool {
    task.ending.as_ref().is_some_and(Ending::was_resolved)
}

/// What the tasks with this status have to say to the customer.
fn texts(run: &RunState, status: Status) -> Vec<&str> {
    // The planner's answer may speak for a task that failed, and a probe's is for its Ralph task, so of
    // these only questions and a person's words count.
    let speaks = |task: &&TaskState| {
        !task.node.carried
            && !run.made_up_for(task)
            && (!(is_own(task) || task.node.probe) || status != Status::Done || was_resolved(task))
    };
    let mut texts = Vec::new();
    for text in run
        .tasks
        .iter()
        .filter(|task| task.ended_as(status))
        .filter(speaks)
        .filter_map(|task| task.ending.as_ref()?.answer.as_deref())
    {
        if !texts.contains(&text) {
            texts.push(text);
        }
    }
    texts
}

/// Whether a pipeline whose stages have all ended needs a model to write its answer.
pub(super) fn needs_writing(run: &RunState) -> bool {
    trouble(run).is_none()
        && texts(run, Status::Done).len() != 1
        && !run
            .tasks
            .iter()
            .any(|task| is_own(task) || was_resolved(task))
}

/// How a run with nothing left to do ends or waits.
pub(crate) fn gather(file: &File, ledger: &Ledger, now: Millis) -> Ending {
    let run = &ledger.run;
    let done = texts(run, Status::Done);
    let with_notice = |trouble: Ending| {
        let mut questions = texts(run, Status::NeedsInput);
        // A planner that asks has seen its workers' questions, and puts them its own way.
        if let Some(own) = run
            .tasks
            .iter()
            .find(|task| is_own(task) && task.ended_as(Status::NeedsInput))
        {
            questions = Vec::from_iter(
                own.ending
                    .as_ref()
                    .and_then(|ending| ending.answer.as_deref()),
            );
        }
        let notice = notice(file, ledger, trouble.status, now);
        let parts = done
            .iter()
            .copied()
            .chain(notice.as_deref())
            .chain(questions);
        Ending {
            answer: Some(parts.collect::<Vec<_>>().join("\n")),
            output: None,
            ..trouble
        }
    };
    if let Some(trouble) = trouble(run) {
        return with_notice(trouble);
    }
    if run.tasks.iter().any(was_resolved) {
        return Ending::answered(Status::Done, done.join("\n")).because("resolved");
    }
    if let Split::Pipeline(coordinator) = file.split()
        && let Some(reply) = coordinator
            .reply
            .as_ref()
            .filter(|_| super::is_pipeline(run))
    {
        return match reply.render(
            &ledger
                .facts(now)
                .with("answers", &Value::from(done.clone())),
        ) {
            Ok(answer) => Ending::answered(Status::Done, answer),
            Err(cause) => with_notice(Ending::fault(
                Status::Failed,
                "template_failed",
                format!("the coordinator's `reply`: {cause}"),
            )),
        };
    }
    let speaker = run.tasks.iter().find(|task| is_own(task)).or(run
        .tasks
        .first()
        .filter(|first| run.work_of(first).count() == run.tasks.len()));
    match speaker
        .and_then(|task| task.ending.as_ref())
        .filter(|ending| ending.status == Status::Done)
    {
        Some(ending) => {
            let answer = ending
                .answer
                .clone()
                .or(ending.output.as_ref().map(Value::to_string));
            Ending {
                answer,
                output: None,
                ..ending.clone()
            }
        }
        None => Ending::answered(Status::Done, done.join("\n")),
    }
}
