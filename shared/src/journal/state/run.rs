use super::{Call, CallStage, TaskState};
use crate::id::{CallId, RunId, Seq, TaskId};
use crate::journal::event::{Arrival, Ending, Event, Inherited, Payload, Ruling, Stop};
use crate::journal::outcome::{ItemKind, Status};
use crate::json::Object;
use crate::model::message::Usage;
use crate::time::Millis;
use crate::topology::Untrusted;

#[derive(Debug, Clone)]
pub struct RunState {
    pub id: RunId,
    /// The last event applied.
    pub seq: Seq,
    pub arrival: Arrival,
    pub started: bool,
    /// What it hands on to the conversation's next run.
    pub gathered: Inherited,
    pub plan_version: u32,
    pub tasks: Vec<TaskState>,
    /// Its calls, in the order in which they were proposed.
    pub order: Vec<(TaskId, CallId)>,
    pub rulings: Vec<(Seq, Ruling)>,
    pub usage: Usage,
    pub stop: Option<Stop>,
    pub taken_over_by: Option<String>,
    settlements: u32,
    /// Set while it is ended or waits.
    pub settled: Option<Ending>,
    /// Time spent under way, up to the last event.
    pub active_ms: Millis,
    last_at: Millis,
}

/// Something of a run that waits for a person.
#[derive(Debug, Clone, Copy)]
pub struct OpenItem<'a> {
    pub seq: Seq,
    pub kind: ItemKind,
    pub task: &'a TaskState,
    pub call: Option<&'a Call>,
    pub expires_at: Option<Millis>,
}

impl RunState {
    pub fn new(id: RunId) -> Self {
        Self {
            id,
            seq: 0,
            arrival: Arrival::default(),
            started: false,
            gathered: Inherited::default(),
            plan_version: 0,
            tasks: Vec::new(),
            order: Vec::new(),
            rulings: Vec::new(),
            usage: Usage::default(),
            stop: None,
            taken_over_by: None,
            settlements: 0,
            settled: None,
            active_ms: 0,
            last_at: 0,
        }
    }

    pub fn apply(&mut self, event: &Event) {
        // The time before a start was spent queued, waiting or dead.
        if self.started
            && self.settled.is_none()
            && !matches!(event.payload, Payload::RunStarted { .. })
        {
            self.active_ms += (event.at - self.last_at).max(0);
        }
        (self.seq, self.last_at) = (event.seq, event.at);
        self.usage += event.payload.usage();
        match &event.payload {
            Payload::RunAccepted(arrival) => {
                self.arrival = Arrival::clone(arrival);
                self.gathered.tainted = arrival.untrusted;
            }
            Payload::RunStarted { inherited } => {
                (self.started, self.settled) = (true, None);
                self.gather(inherited.tainted, &inherited.sets);
                for task in &mut self.tasks {
                    // The model that overflowed may have been replaced by a larger one.
                    task.overflows = if task.stalled.is_some() {
                        0
                    } else {
                        task.overflows
                    };
                    (task.stalled, task.restarts) = (None, 0);
                }
            }
            Payload::PlanRevised {
                version,
                added,
                aborted,
                frontier,
            } => {
                self.plan_version = *version;
                self.tasks.reserve_exact(added.len());
                self.tasks.extend(
                    added
                        .iter()
                        .map(|node| TaskState::new(node, *version, event)),
                );
                for node in self
                    .tasks
                    .iter_mut()
                    .filter(|task| task.ending.is_none() && task.node.hypothesis.is_some())
                {
                    if aborted.contains(&node.node.id) {
                        node.end(Ending::new(Status::Aborted), event);
                    } else if node.node.parent.map(|(parent, _)| parent) == event.task {
                        node.held_back = !frontier.contains(&node.node.id);
                    }
                }
            }
            Payload::RunStopping(stop) => self.stop = Some(stop.clone()),
            Payload::RunSettled(ending) => {
                (self.settled, self.settlements) = (Some(ending.clone()), self.settlements + 1)
            }
            Payload::TakenOver { by } => self.taken_over_by.clone_from(by),
            Payload::Recalled(recall) => self.gathered.tainted |= recall.tainted,
            Payload::CallFinished { result, .. } => {
                self.gather(result.untrusted != Untrusted::default(), &result.sets)
            }
            Payload::ItemDecided { item, ruling } => self.rulings.push((*item, ruling.clone())),
            _ => {}
        }
        if let Some(task) = event
            .task
            .and_then(|id| self.tasks.get_mut((id as usize).checked_sub(1)?))
        {
            let known = task.calls.len();
            task.apply(event, self.active_ms);
            self.order.extend(
                task.calls[known..]
                    .iter()
                    .map(|call| (task.node.id, call.id)),
            );
        }
    }

    /// Context is set once: a later value never replaces an earlier one.
    fn gather(&mut self, tainted: bool, sets: &Object) {
        self.gathered.tainted |= tainted;
        for (key, value) in sets {
            self.gathered
                .sets
                .entry(key)
                .or_insert_with(|| value.clone());
        }
    }

    /// The host's facts, and those that tools added. The host's win.
    pub fn context(&self) -> Object {
        self.gathered
            .sets
            .clone()
            .into_iter()
            .chain(self.arrival.context.clone())
            .collect()
    }

    pub fn task(&self, id: TaskId) -> Option<&TaskState> {
        self.tasks.get((id as usize).checked_sub(1)?)
    }

    pub fn call(&self, task: TaskId, call: CallId) -> Option<&Call> {
        self.task(task)?.call(call)
    }

    pub fn calls(&self) -> impl Iterator<Item = (&TaskState, &Call)> {
        self.order
            .iter()
            .filter_map(|(task, call)| Some((self.task(*task)?, self.call(*task, *call)?)))
    }

    /// The nodes of a Ralph task's plan, in every version.
    pub fn nodes_of(&self, task: &TaskState) -> impl DoubleEndedIterator<Item = &TaskState> {
        let (parent, later) = (
            Some((task.node.id, 0)),
            if task.is_ralph() {
                &self.tasks[..]
            } else {
                &[]
            },
        );
        later.iter().filter(move |node| node.node.parent == parent)
    }

    /// A task and its probes: all that one worker did for it.
    pub fn work_of<'a>(&'a self, task: &'a TaskState) -> impl Iterator<Item = &'a TaskState> {
        [task]
            .into_iter()
            .chain(self.nodes_of(task).filter(|node| node.node.probe))
    }

    pub fn calls_for<'a>(&'a self, task: &'a TaskState) -> impl Iterator<Item = &'a Call> {
        self.work_of(task).flat_map(|task| &task.calls)
    }

    /// Whether a Ralph task waits for the frontier of its plan.
    pub fn awaits_nodes(&self, task: &TaskState) -> bool {
        self.nodes_of(task)
            .any(|node| !node.held_back && node.ending.is_none())
    }

    /// The Ralph task of a probe, and otherwise the task itself.
    pub fn principal<'a>(&'a self, task: &'a TaskState) -> &'a TaskState {
        task.node
            .parent
            .filter(|_| task.node.probe)
            .and_then(|(parent, _)| self.task(parent))
            .unwrap_or(task)
    }

    /// Whether its outcome is one that its caller cannot have been given as the reply to the request.
    pub fn is_late(&self) -> bool {
        self.settlements > 1 || !self.rulings.is_empty() || self.arrival.reply.is_some()
    }

    pub fn cancelled(&self) -> bool {
        self.stop
            .as_ref()
            .is_some_and(|stop| stop.status == Status::Cancelled)
    }

    pub fn status(&self) -> Status {
        match &self.settled {
            Some(ending) => ending.status,
            None if self.started => Status::Running,
            None => Status::Queued,
        }
    }

    /// Whether the planner, having seen this task end, gave its worker another that succeeded.
    pub fn made_up_for(&self, task: &TaskState) -> bool {
        let planner = |task: &TaskState| task.node.parent.map(|(parent, _)| parent);
        planner(task).is_some()
            && self.tasks.iter().any(|later| {
                later.planned_seq > task.ended_seq
                    && planner(later) == planner(task)
                    && later.node.worker == task.node.worker
                    && later.ended_as(Status::Done)
                    && later
                        .ending
                        .as_ref()
                        .is_some_and(|ending| ending.reason.is_none())
            })
    }

    /// The task of an item, while that is open.
    pub fn task_of_item(&self, item: Seq) -> Option<TaskId> {
        self.open_items()
            .iter()
            .find(|open| open.seq == item)
            .map(|open| open.task.node.id)
    }

    pub fn open_items(&self) -> Vec<OpenItem<'_>> {
        let mut items = Vec::new();
        for task in &self.tasks {
            if task.ended_as(Status::Escalated) && !self.cancelled() && !self.made_up_for(task) {
                let call = self
                    .calls_for(task)
                    .filter(|call| call.reaches_a_tool())
                    .last();
                items.push(OpenItem {
                    seq: task.ended_seq,
                    kind: ItemKind::Escalation,
                    task,
                    call,
                    expires_at: None,
                });
            }
            // Only the last step can have calls without a result.
            for call in task
                .steps
                .last()
                .map_or(&[][..], |step| task.calls_of(step))
            {
                let (seq, kind, expires_at) = match &call.stage {
                    CallStage::Held { item, hold, .. } if !self.cancelled() => {
                        (*item, ItemKind::Approval, hold.expires_at)
                    }
                    CallStage::Unknown { item, .. } => (*item, ItemKind::UnknownOutcome, None),
                    _ => continue,
                };
                items.push(OpenItem {
                    seq,
                    kind,
                    task,
                    call: Some(call),
                    expires_at,
                });
            }
        }
        items.sort_by_key(|item| item.seq);
        items
    }
}
