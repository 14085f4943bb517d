//! Makes the next version of a Ralph plan: what is aborted, what is added, and what may run.

use reach_shared::id::TaskId;
use reach_shared::journal::event::{Node, Payload, StageCall};
use reach_shared::journal::outcome::{Standing, Status};
use reach_shared::journal::state::{Call, RunState, TaskState};
use reach_shared::journal::thought::{Hypothesis, Tested};
use reach_shared::{json, text};
use serde_json::{Value, json};

use super::reply::{Entry, MOST_ENTRIES, read_part};
use crate::tool::{Kind, Toolbox};

/// How much of an entry the note about dropping it repeats.
const NOTED_CHARS: usize = 100;

/// Who can carry out new nodes, and how many there may be.
pub(super) struct Capacity<'a> {
    /// The worker of the Ralph task.
    pub worker: &'a str,
    pub toolbox: &'a Toolbox,
    /// The limit on the tasks of the whole run.
    pub max_tasks: usize,
}

impl Capacity<'_> {
    /// Makes the part of a node that says who does what, or says why nobody can.
    fn node_for(&self, entry: &Entry) -> Result<Node, String> {
        let Some(tool) = &entry.tool else {
            return self.action(entry.worker.as_deref(), entry.action.as_deref());
        };
        let args = entry.args.clone().unwrap_or(json!({}));
        match self.toolbox.entry(tool).map(|held| &held.kind) {
            Some(Kind::Worker) => self.action(Some(tool), args["task"].as_str()),
            Some(Kind::Builtin(builtin)) if builtin.way_out().is_some() => {
                Err("to end the task, give an `answer` with its `kind`".into())
            }
            // Whatever else is wrong with the call is for the gate to say.
            _ => Ok(Node {
                worker: self.worker.to_owned(),
                text: Some(format!("{tool} {args}")),
                call: Some(Box::new(StageCall {
                    tool: tool.clone(),
                    args,
                })),
                probe: true,
                ..Node::default()
            }),
        }
    }

    /// The coordinator hands an action to a worker. A worker probes with its own model and tools.
    fn action(&self, worker: Option<&str>, action: Option<&str>) -> Result<Node, String> {
        let Some(action) = action.filter(|action| !action.trim().is_empty()) else {
            return Err("it needs a `tool` with its `args`, or an `action`".into());
        };
        let probe = !self.toolbox.holds_workers();
        let worker = match worker {
            _ if probe => self.worker,
            Some(name) if self.toolbox.holds_worker(name) => name,
            _ => return Err("it names none of your workers".into()),
        };
        Ok(Node {
            worker: worker.to_owned(),
            text: Some(action.to_owned()),
            probe,
            ..Node::default()
        })
    }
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
    /// that rests on a node which was dropped, has failed, or whose premise has not held.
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
                && self.standing(task.node.id) == Standing::Open
        })
    }

    /// Adds a node for each entry that is in order, and says in `dropped` why the others are not.
    pub(super) fn add(
        &mut self,
        capacity: &Capacity<'_>,
        mut entries: Vec<Value>,
        dropped: &mut Vec<String>,
    ) {
        if entries.len() > MOST_ENTRIES {
            entries.truncate(MOST_ENTRIES);
            dropped.push(format!(
                "Only the first {MOST_ENTRIES} entries of the plan were taken"
            ));
        }
        // An entry names an earlier one by its position, so a dropped entry keeps its place here.
        let mut ids_by_position = Vec::new();
        for written in entries {
            let premise = written["premise"].as_str().unwrap_or_default();
            let name = format!("{:?}", text::head(premise, NOTED_CHARS));
            let entry = read_part(written).map_err(|error| error.to_string());
            match entry.and_then(|entry| self.node_for(entry, capacity, &ids_by_position)) {
                Ok(node) => {
                    ids_by_position.push(Some(node.id));
                    self.added.push(node);
                }
                Err(why) => {
                    ids_by_position.push(None);
                    let position = ids_by_position.len();
                    dropped.push(format!(
                        "Entry {position} of the plan, {name}, was dropped: {why}"
                    ));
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
    ) -> Result<Node, String> {
        let task_count = self.run.tasks.len() + self.added.len();
        if task_count >= capacity.max_tasks {
            return Err("this run may have no more tasks".into());
        }
        let mut node = capacity.node_for(&entry)?;
        let tool = node
            .call
            .as_ref()
            .and_then(|call| capacity.toolbox.entry(&call.tool));
        let observes = tool.is_none_or(|tool| !tool.is_builtin());
        let premise = entry.premise.trim();
        if observes && (premise.is_empty() || entry.expected.trim().is_empty()) {
            return Err("it needs a `premise` and what is `expected`".into());
        }
        if let Some(first) = self.repeated_by(&node) {
            return Err(format!("node {first} is the same"));
        }
        let cites = match entry.cites {
            None | Some(0) => None,
            Some(node) if self.has_observation(node) => Some(node),
            Some(_) => return Err("it `cites` a node that has no observation".into()),
        };
        node.after = match entry.after {
            None | Some(0) => Vec::new(),
            Some(position) => match ids_by_position.get(position - 1) {
                Some(Some(id)) => vec![*id],
                _ => return Err("its `after` is no earlier entry of the list".into()),
            },
        };
        let hypothesis = Hypothesis {
            premise: premise.to_owned(),
            expected: entry.expected,
            cites,
            key: entry.key && !premise.is_empty(),
        };
        Ok(Node {
            id: task_count as TaskId + 1,
            parent: Some((self.task.node.id, Node::NO_CALL)),
            item: self.task.node.item.clone(),
            hypothesis: Some(hypothesis.into()),
            ..node
        })
    }

    /// Returns the node that a new one would only repeat: one that has yet to run, or a read that
    /// has succeeded with no write since. Reading a result again is what `reach_read` is for.
    fn repeated_by(&self, new: &Node) -> Option<TaskId> {
        let mut to_run = self.pending.iter().copied().chain(&self.added);
        if let Some(same) = to_run.find(|node| is_same_action(node, new)) {
            return Some(same.id);
        }
        for earlier in self.run.nodes_of(self.task).rev() {
            if earlier.calls.iter().any(Call::is_write) {
                return None;
            }
            let has_read = |call: &Call| call.reaches_a_tool() && call.succeeded();
            if earlier.stage_call().is_some_and(has_read) && is_same_action(&earlier.node, new) {
                return Some(earlier.node.id);
            }
        }
        None
    }

    /// Returns what has become of a node's premise. The latest verdict counts.
    fn standing(&self, node: TaskId) -> Standing {
        let now = self.tested.iter().find(|tested| tested.node == node);
        let latest = now.or(self.task.tested(node));
        latest.map_or(Standing::Open, Tested::standing)
    }

    /// Whether others can build on a node: it has succeeded, and no verdict says otherwise.
    fn is_sound(&self, id: TaskId) -> bool {
        let Some(node) = self.run.task(id) else {
            return false;
        };
        node.ended_as(Status::Done)
            && node.stage_call().is_none_or(Call::succeeded)
            && matches!(self.standing(id), Standing::Accepted | Standing::Open)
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

fn is_same_action(node: &Node, other: &Node) -> bool {
    match (&node.call, &other.call) {
        (Some(own), Some(others)) => own.tool == others.tool && json::same(&own.args, &others.args),
        (None, None) => node.worker == other.worker && node.text == other.text,
        _ => false,
    }
}
