//! The next version of a Ralph plan: what is aborted, what is added, and what may run.

use reach_shared::id::TaskId;
use reach_shared::journal::event::{Node, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{RunState, TaskState};
use reach_shared::journal::thought::{Hypothesis, Tested};
use reach_shared::text;

use super::Ralph;
use super::reply::Entry;
use crate::tool::Kind;

pub(super) struct Revision<'a> {
    run: &'a RunState,
    task: &'a TaskState,
    tested: &'a [Tested],
    /// The nodes of earlier versions that have not run, and stay.
    pending: Vec<&'a Node>,
    added: Vec<Node>,
}

impl<'a> Revision<'a> {
    /// Drops the nodes that the model aborts, and every branch that rests on a dropped, failed or rejected one.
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
        for node in run
            .nodes_of(task)
            .filter(|node| node.ending.is_none())
            .map(|node| &node.node)
        {
            let lives = |id: &TaskId| {
                revision.is_sound(*id) || revision.pending.iter().any(|kept| kept.id == *id)
            };
            if !abort.contains(&node.id) && node.after.iter().all(lives) {
                revision.pending.push(node);
            }
        }
        revision
    }

    fn accepted(&self, node: TaskId) -> Option<bool> {
        self.tested
            .iter()
            .find(|tested| tested.node == node)
            .map(|tested| tested.accepted)
            .or(self.task.accepted(node))
    }

    fn is_sound(&self, node: TaskId) -> bool {
        self.run
            .task(node)
            .is_some_and(|node| node.ended_as(Status::Done))
            && self.accepted(node) != Some(false)
    }

    fn is_ready(&self, node: &Node) -> bool {
        node.after.iter().all(|id| self.is_sound(*id))
    }

    pub(super) fn abort_all(&mut self) {
        self.pending.clear();
    }

    /// Says whether any key hypothesis is left that one more round could settle.
    pub(super) fn keep_only_open_keys(&mut self) -> bool {
        let is_key = |node: &Node| {
            node.hypothesis
                .as_ref()
                .is_some_and(|hypothesis| hypothesis.key)
        };
        self.pending = self
            .pending
            .iter()
            .copied()
            .filter(|node| is_key(node) && self.is_ready(node))
            .collect();
        let untested = |node: &TaskState| {
            is_key(&node.node)
                && node.ended_as(Status::Done)
                && self.accepted(node.node.id).is_none()
        };
        !self.pending.is_empty() || self.run.nodes_of(self.task).any(untested)
    }

    pub(super) fn add(
        &mut self,
        agent: &Ralph<'_>,
        entries: Vec<Entry>,
        dropped: &mut Vec<String>,
    ) {
        let mut ids = Vec::new();
        for entry in entries {
            let action = text::head(&entry.action, 100).to_owned();
            match self.node(agent, entry, &ids) {
                Ok(node) => {
                    ids.push(Some(node.id));
                    self.added.push(node);
                }
                Err(why) => {
                    ids.push(None);
                    dropped.push(format!("The action {action:?} was dropped: {why}"));
                }
            }
        }
    }

    /// `ids` are those of the entries before it.
    fn node(
        &self,
        agent: &Ralph<'_>,
        entry: Entry,
        ids: &[Option<TaskId>],
    ) -> Result<Node, &'static str> {
        let count = self.run.tasks.len() + self.added.len();
        if count >= agent.limits.max_tasks.get() {
            return Err("this run may have no more tasks");
        }
        if [&entry.action, &entry.premise, &entry.expected]
            .iter()
            .any(|text| text.trim().is_empty())
        {
            return Err("it needs a `premise`, an `action` and what is `expected`");
        }
        if self.added.iter().any(|node| {
            node.text.as_ref() == Some(&entry.action)
                && entry
                    .worker
                    .as_ref()
                    .is_none_or(|worker| *worker == node.worker)
        }) {
            return Err("the list has it already");
        }
        let cites = entry.cites.filter(|node| *node != 0);
        if cites.is_some_and(|cited| {
            !self
                .run
                .nodes_of(self.task)
                .any(|node| node.node.id == cited && node.started && node.ending.is_some())
        }) {
            return Err("it `cites` a node that has no observation");
        }
        let after = match entry.after.unwrap_or(0).checked_sub(1) {
            Some(position) => {
                vec![
                    ids.get(position)
                        .copied()
                        .flatten()
                        .ok_or("its `after` is no earlier entry of the list")?,
                ]
            }
            None => Vec::new(),
        };
        let probe = !agent.toolbox.holds_workers();
        let is_worker = |name: &String| {
            agent
                .toolbox
                .entry(name)
                .is_some_and(|entry| matches!(entry.kind, Kind::Worker))
        };
        let worker = if probe {
            agent.worker.to_owned()
        } else {
            entry
                .worker
                .filter(is_worker)
                .ok_or("it names none of your workers")?
        };
        Ok(Node {
            id: count as TaskId + 1,
            worker,
            parent: Some((self.task.node.id, 0)),
            text: Some(entry.action),
            item: self.task.node.item.clone(),
            after,
            hypothesis: Some(
                Hypothesis {
                    premise: entry.premise,
                    expected: entry.expected,
                    cites,
                    key: entry.key,
                }
                .into(),
            ),
            probe,
            ..Node::default()
        })
    }

    /// `None` if the plan neither changes nor has anything to run.
    pub(super) fn event(self) -> Option<Payload> {
        let nodes = self.pending.iter().copied().chain(&self.added);
        let frontier: Vec<_> = nodes
            .filter(|node| self.is_ready(node))
            .map(|node| node.id)
            .collect();
        let unfinished = self
            .run
            .nodes_of(self.task)
            .filter(|node| node.ending.is_none())
            .map(|node| node.node.id);
        let aborted: Vec<_> = unfinished
            .filter(|id| self.pending.iter().all(|kept| kept.id != *id))
            .collect();
        let version = self.run.plan_version + 1;
        (!frontier.is_empty() || !aborted.is_empty()).then_some(Payload::PlanRevised {
            version,
            added: self.added,
            aborted,
            frontier,
        })
    }
}
