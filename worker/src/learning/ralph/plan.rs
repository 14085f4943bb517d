//! Makes the next version of a Ralph plan: what is aborted, what is added, and what may run.

use reach_shared::id::TaskId;
use reach_shared::journal::event::{Node, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{RunState, TaskState};
use reach_shared::journal::thought::{Hypothesis, Tested};
use reach_shared::text;

use super::reply::Entry;
use crate::tool::Toolbox;

/// How much of an action the note about dropping it repeats.
const NOTED_CHARS: usize = 100;

/// Who can carry out new nodes, and how many there may be.
pub(super) struct Capacity<'a> {
    /// The worker of the Ralph task.
    pub worker: &'a str,
    pub toolbox: &'a Toolbox,
    /// The limit on the tasks of the whole run.
    pub max_tasks: usize,
}

/// The next version of one task's plan, while it is being made.
pub(super) struct Revision<'a> {
    run: &'a RunState,
    task: &'a TaskState,
    /// This iteration's verdicts, which are not in the journal yet.
    tested: &'a [Tested],
    /// The nodes of earlier versions that have not run, and that stay.
    pending: Vec<&'a Node>,
    added: Vec<Node>,
}

impl<'a> Revision<'a> {
    /// Starts from the current plan. It drops the nodes that the model aborts, and every branch
    /// that rests on a dropped, failed or rejected node.
    pub(super) fn new(
        run: &'a RunState,
        task: &'a TaskState,
        tested: &'a [Tested],
        abort: &[TaskId],
    ) -> Self {
        let mut revision = Self {
            run,
            task,
            tested,
            pending: Vec::new(),
            added: Vec::new(),
        };
        // A node comes after only earlier nodes, so one pass in order drops whole branches.
        for node in unfinished_nodes(run, task) {
            let can_still_run = node
                .after
                .iter()
                .all(|id| revision.is_sound(*id) || revision.is_pending(*id));
            if can_still_run && !abort.contains(&node.id) {
                revision.pending.push(node);
            }
        }
        revision
    }

    /// Drops every node that has not run.
    pub(super) fn abort_all(&mut self) {
        self.pending.clear();
    }

    /// Drops every pending node but the key hypotheses that can run at once.
    pub(super) fn keep_only_ready_keys(&mut self) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.retain(|node| is_key(node) && self.is_ready(node));
        self.pending = pending;
    }

    /// Whether a key hypothesis has yet to run, or has run and has no verdict.
    pub(super) fn has_open_key(&self) -> bool {
        if self.pending.iter().any(|node| is_key(node)) {
            return true;
        }
        self.run.nodes_of(self.task).any(|task| {
            is_key(&task.node)
                && task.ended_as(Status::Done)
                && self.verdict(task.node.id).is_none()
        })
    }

    /// Adds a node for each entry that is in order, and says in `dropped` why the others are not.
    pub(super) fn add(
        &mut self,
        capacity: &Capacity<'_>,
        entries: Vec<Entry>,
        dropped: &mut Vec<String>,
    ) {
        // An entry names an earlier one by its position, so a dropped entry keeps its place here.
        let mut ids_by_position = Vec::new();
        for entry in entries {
            let action = text::head(&entry.action, NOTED_CHARS).to_owned();
            match self.node_for(entry, capacity, &ids_by_position) {
                Ok(node) => {
                    ids_by_position.push(Some(node.id));
                    self.added.push(node);
                }
                Err(why) => {
                    ids_by_position.push(None);
                    dropped.push(format!("The action {action:?} was dropped: {why}"));
                }
            }
        }
    }

    /// Returns the event that makes this the plan, or `None` if the plan neither changes nor has
    /// anything to run.
    pub(super) fn into_event(self) -> Option<Payload> {
        let mut frontier = Vec::new();
        for node in self.pending.iter().copied().chain(&self.added) {
            if self.is_ready(node) {
                frontier.push(node.id);
            }
        }
        let mut aborted = Vec::new();
        for node in unfinished_nodes(self.run, self.task) {
            if !self.is_pending(node.id) {
                aborted.push(node.id);
            }
        }
        if frontier.is_empty() && aborted.is_empty() {
            return None;
        }
        Some(Payload::PlanRevised {
            version: self.run.plan_version + 1,
            added: self.added,
            aborted,
            frontier,
        })
    }

    /// Makes the node for an entry, or says why it cannot have one.
    fn node_for(
        &self,
        entry: Entry,
        capacity: &Capacity<'_>,
        ids_by_position: &[Option<TaskId>],
    ) -> Result<Node, &'static str> {
        let task_count = self.run.tasks.len() + self.added.len();
        if task_count >= capacity.max_tasks {
            return Err("this run may have no more tasks");
        }
        let texts = [&entry.action, &entry.premise, &entry.expected];
        if texts.iter().any(|text| text.trim().is_empty()) {
            return Err("it needs a `premise`, an `action` and what is `expected`");
        }
        if self.added.iter().any(|node| is_same_action(&entry, node)) {
            return Err("the list has it already");
        }
        let cites = match entry.cites {
            None | Some(0) => None,
            Some(node) if self.has_observation(node) => Some(node),
            Some(_) => return Err("it `cites` a node that has no observation"),
        };
        let after = match entry.after {
            None | Some(0) => Vec::new(),
            Some(position) => match ids_by_position.get(position - 1) {
                Some(Some(id)) => vec![*id],
                _ => return Err("its `after` is no earlier entry of the list"),
            },
        };

        // The coordinator hands each action to a worker. A worker probes with its own tools.
        let probe = !capacity.toolbox.holds_workers();
        let worker = match entry.worker {
            _ if probe => capacity.worker.to_owned(),
            Some(name) if capacity.toolbox.holds_worker(&name) => name,
            _ => return Err("it names none of your workers"),
        };
        let hypothesis = Hypothesis {
            premise: entry.premise,
            expected: entry.expected,
            cites,
            key: entry.key,
        };
        Ok(Node {
            id: task_count as TaskId + 1,
            worker,
            parent: Some((self.task.node.id, 0)),
            text: Some(entry.action),
            item: self.task.node.item.clone(),
            after,
            hypothesis: Some(hypothesis.into()),
            probe,
            ..Node::default()
        })
    }

    /// Returns whether a node's premise was accepted, if it has a verdict. The latest one counts.
    fn verdict(&self, node: TaskId) -> Option<bool> {
        match self.tested.iter().find(|tested| tested.node == node) {
            Some(tested) => Some(tested.accepted),
            None => self.task.accepted(node),
        }
    }

    /// Whether others can build on a node: it has succeeded, and its premise was not rejected.
    fn is_sound(&self, id: TaskId) -> bool {
        let Some(node) = self.run.task(id) else {
            return false;
        };
        node.ended_as(Status::Done) && self.verdict(id) != Some(false)
    }

    fn is_ready(&self, node: &Node) -> bool {
        node.after.iter().all(|id| self.is_sound(*id))
    }

    fn is_pending(&self, id: TaskId) -> bool {
        self.pending.iter().any(|node| node.id == id)
    }

    fn has_observation(&self, id: TaskId) -> bool {
        self.run
            .nodes_of(self.task)
            .any(|task| task.node.id == id && task.started && task.ending.is_some())
    }
}

/// Whether the answer depends on this node's hypothesis.
pub(super) fn is_key(node: &Node) -> bool {
    node.hypothesis
        .as_ref()
        .is_some_and(|hypothesis| hypothesis.key)
}

fn unfinished_nodes<'a>(run: &'a RunState, task: &'a TaskState) -> impl Iterator<Item = &'a Node> {
    run.nodes_of(task)
        .filter(|task| task.ending.is_none())
        .map(|task| &task.node)
}

fn is_same_action(entry: &Entry, node: &Node) -> bool {
    let is_for_another_worker = matches!(&entry.worker, Some(worker) if *worker != node.worker);
    node.text.as_ref() == Some(&entry.action) && !is_for_another_worker
}
