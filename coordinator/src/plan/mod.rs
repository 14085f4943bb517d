//! Splitting a request into one versioned task tree, and gathering one answer. All of it is pure.

mod delegate;
mod gather;
mod notice;
mod pipeline;
mod ralph;

pub(crate) use delegate::report_back;
pub(crate) use gather::gather;
pub(crate) use notice::put_to_the_customer;
pub(crate) use ralph::cut_short;
use reach_shared::id::TaskId;
use reach_shared::journal::event::{Ending, Node, Payload};
use reach_shared::journal::state::{Ledger, RunState, TaskState};
use reach_shared::time::Millis;
use reach_shared::topology::COORDINATOR;
use reach_shared::topology::{File, Split};

use crate::Status;

/// The plan's next version, if any task can be added now.
pub(crate) fn revise(file: &File, ledger: &Ledger, now: Millis) -> Option<Payload> {
    let run = &ledger.run;
    let only = |worker: &str| {
        vec![Node {
            worker: worker.into(),
            ..Node::default()
        }]
    };
    let unasked = run
        .arrival
        .reply
        .as_ref()
        .map(|(text, _)| Ending::answered(Status::Done, text).because("resolved"));
    let mut added = match (&run.arrival.worker, file.split()) {
        _ if run.tasks.is_empty()
            && let ended @ Some(_) = unasked.or_else(|| with_a_person(run)) =>
        {
            vec![Node {
                worker: COORDINATOR.into(),
                ended,
                ..Node::default()
            }]
        }
        (Some(worker), _) if run.tasks.is_empty() => only(worker),
        (Some(_), _) => return None,
        _ if run.tasks.is_empty()
            && let Some(asked) = ledger
                .earlier
                .last()
                .and_then(|previous| take_up(file, previous)) =>
        {
            asked
        }
        (None, Split::Direct(worker)) if run.tasks.is_empty() => only(worker),
        (None, Split::Planned) if run.tasks.is_empty() => only(COORDINATOR),
        (None, Split::Pipeline(coordinator)) if is_pipeline(run) || run.tasks.is_empty() => {
            pipeline::next(file, coordinator, ledger, now)
        }
        (None, _) => delegate::next(file, run),
    };
    for (node, id) in added.iter_mut().zip(run.tasks.len() as TaskId + 1..) {
        node.id = id;
    }
    (!added.is_empty()).then(|| Payload::PlanRevised {
        version: run.plan_version + 1,
        added,
        aborted: Vec::new(),
        frontier: Vec::new(),
    })
}

pub(crate) const TAKEN_OVER: &str = "taken_over";

/// How work ends while a person has the conversation.
pub(crate) fn with_a_person(run: &RunState) -> Option<Ending> {
    let person = run.taken_over_by.as_ref()?;
    Some(Ending::fault(
        Status::Escalated,
        TAKEN_OVER,
        format!("{person} has taken this conversation over"),
    ))
}

fn is_pipeline(run: &RunState) -> bool {
    run.tasks.iter().any(|task| task.node.stage.is_some())
}

/// A reply to a worker's question goes to that worker. In a pipeline, what was done before the question is carried
/// over, and the stages that it held up follow as usual.
fn take_up(file: &File, previous: &RunState) -> Option<Vec<Node>> {
    // A probe's question is its Ralph task's.
    let asked = |task: &TaskState| {
        !task.node.probe
            && previous
                .work_of(task)
                .any(|part| part.ended_as(Status::NeedsInput))
            && !previous.made_up_for(task)
    };
    let mut askers = previous.tasks.iter().filter(|task| asked(task)).peekable();
    if previous.status() != Status::NeedsInput
        || askers.peek().is_none()
        || !askers.all(|task| file.workers.contains_key(&task.node.worker))
    {
        return None;
    }
    let carried = |task: &TaskState| {
        task.node.stage.is_some() && (task.ended_as(Status::Done) || task.ended_as(Status::Skipped))
    };
    let kept: Vec<_> = previous
        .tasks
        .iter()
        .filter(|task| asked(task) || carried(task))
        .collect();
    let renumbered = |id: &TaskId| {
        kept.iter()
            .position(|task| task.node.id == *id)
            .map(|index| index as TaskId + 1)
    };
    let node = |task: &&TaskState| Node {
        parent: None,
        hypothesis: None,
        after: task.node.after.iter().filter_map(renumbered).collect(),
        ended: task.ending.clone().filter(|_| carried(task)),
        carried: carried(task),
        ..task.node.clone()
    };
    Some(kept.iter().map(node).collect())
}
