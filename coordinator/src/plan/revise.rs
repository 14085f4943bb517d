//! Chooses how a run is split, and turns the tasks that are due into the plan's next version.

use reach_shared::id::TaskId;
use reach_shared::journal::event::{Ending, Node, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::Ledger;
use reach_shared::time::Millis;
use reach_shared::topology::{COORDINATOR, File, Split};

use super::takeover::with_a_person;
use super::{awaited_person, delegate, pipeline, question, unconfirmed};

/// The plan's next version, if any task can be added now.
pub(crate) fn revise(file: &File, ledger: &Ledger, now: Millis) -> Option<Payload> {
    let run = &ledger.run;
    let mut added = if run.tasks.is_empty() {
        first_nodes(file, ledger, now)
    } else {
        further_nodes(file, ledger, now)
    };
    if added.is_empty() {
        return None;
    }
    let first_id = run.tasks.len() as TaskId + 1;
    for (id, node) in (first_id..).zip(&mut added) {
        node.id = id;
    }
    Some(Payload::PlanRevised {
        version: run.plan_version + 1,
        added,
        aborted: Vec::new(),
        frontier: Vec::new(),
    })
}

/// The nodes that a run begins with. The topology's split counts only if nothing else applies.
fn first_nodes(file: &File, ledger: &Ledger, now: Millis) -> Vec<Node> {
    let run = &ledger.run;
    if let Some(ending) = ending_without_a_worker(file, ledger, now) {
        return vec![Node {
            ended: Some(ending),
            ..node_for(COORDINATOR)
        }];
    }
    if let Some(worker) = &run.arrival.worker {
        return vec![node_for(worker)];
    }
    if let Some(previous) = ledger.earlier.last()
        && let Some(nodes) = question::take_up(file, previous, run)
    {
        return nodes;
    }
    match file.split() {
        Split::Direct(worker) => vec![node_for(worker)],
        Split::Planned => vec![node_for(COORDINATOR)],
        Split::Pipeline(coordinator) => pipeline::next(file, coordinator, ledger, now),
    }
}

/// The nodes that follow from what the run's tasks have done so far.
fn further_nodes(file: &File, ledger: &Ledger, now: Millis) -> Vec<Node> {
    let run = &ledger.run;
    if run.arrival.worker.is_some() {
        return Vec::new();
    }
    match file.split() {
        Split::Pipeline(coordinator) if pipeline::is_followed_by(run) => {
            pipeline::next(file, coordinator, ledger, now)
        }
        _ => delegate::next(file, run),
    }
}

/// The ending of a run that needs no worker: a person's message, a yes that the runtime
/// answers itself, or a message for a person.
fn ending_without_a_worker(file: &File, ledger: &Ledger, now: Millis) -> Option<Ending> {
    let run = &ledger.run;
    if let Some((text, _by)) = &run.arrival.reply {
        return Some(Ending::resolved(text));
    }
    if run.taken_over_by.is_none() && unconfirmed::needs_no_worker(ledger, now) {
        return Some(Ending::new(Status::Done));
    }
    awaited_person::join(file, ledger, now).or_else(|| with_a_person(run))
}

/// A node that gives the whole request to a worker.
fn node_for(worker: &str) -> Node {
    Node {
        worker: worker.into(),
        ..Node::default()
    }
}
