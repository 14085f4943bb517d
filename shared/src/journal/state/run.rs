//! The state of one run, and the top of the fold.
//!
//! [`RunState::apply`] is called for every event of every run, so it does no more than it must.
//! Whatever can be worked out later, such as the open inbox items, is a method and not a field.

use std::iter;

use serde_json::Value;

use super::agreement::Asked;
use super::call::{Call, CallStage};
use super::numbered;
use super::task::TaskState;
use crate::id::{CallId, ItemId, RunId, Seq, TaskId};
use crate::journal::ending::{Ending, SUPERSEDED, Stop};
use crate::journal::event::arrival::{Arrival, Inherited};
use crate::journal::event::node::Node;
use crate::journal::event::payload::{Event, Payload};
use crate::journal::event::ruling::{Choice, Ruling};
use crate::journal::outcome::inbox::ItemKind;
use crate::journal::outcome::status::Status;
use crate::json::{self, Object};
use crate::model::message::Usage;
use crate::photo::PhotoRef;
use crate::privacy::MaskedValue;
use crate::time::Millis;
use crate::topology::{Approver, Channel, Untrusted};

/// All that a run's events have established so far.
#[derive(Debug, Clone)]
pub struct RunState {
    /// The run's id.
    pub id: RunId,
    /// The last event applied.
    pub seq: Seq,
    /// Its request.
    pub arrival: Arrival,
    /// Whether it has ever had its turn.
    pub started: bool,
    /// What it hands on to the conversation's next run.
    pub gathered: Inherited,
    /// The personal values of other runs that it repeats.
    pub(super) masked: Vec<MaskedValue>,
    /// The latest version of its plan, or 0 before the first.
    pub plan_version: u32,
    /// The tasks of all versions of its plan, in the order of their numbers.
    pub tasks: Vec<TaskState>,
    /// Its calls, in the order in which they were proposed.
    pub order: Vec<(TaskId, CallId)>,
    /// The decisions on its inbox items, each after the event that opened the item.
    pub rulings: Vec<(Seq, Ruling)>,
    /// The tokens of all its model calls.
    pub usage: Usage,
    /// Why it must stop, if it was cancelled or has reached a limit.
    pub stop: Option<Stop>,
    /// The person who has taken its conversation over.
    pub taken_over_by: Option<String>,
    /// How often it has ended or begun to wait.
    settlements: u32,
    /// How many of its `rulings` it had when it last did so.
    rulings_when_settled: usize,
    /// When it last had something to say to the customer.
    pub answered_at: Option<Millis>,
    /// Whether any of its answers has put a draft to the customer.
    has_asked_to_confirm: bool,
    /// How it ended, or what it waits for. It is `None` while the run is queued or under way.
    pub settled: Option<Ending>,
    /// The time that it has spent under way, up to the last event.
    pub active_ms: Millis,
    /// The time of the last event.
    pub(super) last_at: Millis,
}

/// Something of a run that waits for a person.
#[derive(Debug, Clone, Copy)]
pub struct OpenItem<'a> {
    /// The event that opened it, which is its id within the run.
    pub seq: Seq,
    /// What it asks for.
    pub kind: ItemKind,
    /// The task that it comes from.
    pub task: &'a TaskState,
    /// The call concerned. An escalation has its task's last call to a tool, if there was one.
    pub call: Option<&'a Call>,
    /// When it lapses, if it does.
    pub expires_at: Option<Millis>,
}

/// A call that waits for someone's yes.
pub struct OpenDraft<'a> {
    /// Its inbox item.
    pub item: ItemId,
    /// The task that made it.
    pub task: &'a TaskState,
    /// The call.
    pub call: &'a Call,
}

impl RunState {
    /// The state of a run after these events.
    pub fn after<'a>(id: RunId, events: impl IntoIterator<Item = &'a Event>) -> Self {
        let mut run = Self::new(id);
        for event in events {
            run.apply(event);
        }
        run
    }

    /// The state of a run before its first event.
    pub fn new(id: RunId) -> Self {
        Self {
            id,
            seq: 0,
            arrival: Arrival::default(),
            masked: Vec::new(),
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
            rulings_when_settled: 0,
            answered_at: None,
            has_asked_to_confirm: false,
            settled: None,
            active_ms: 0,
            last_at: 0,
        }
    }

    /// Folds in the run's next event.
    ///
    /// It cannot fail, because a stored journal must always be readable. An event that names a task
    /// or a call which does not exist changes no task or call.
    pub fn apply(&mut self, event: &Event) {
        self.count_time_until(event);
        self.seq = event.seq;
        self.usage += event.payload.usage();
        self.apply_to_run(event);
        self.apply_to_task(event);
    }

    /// Adds the time since the last event to the active time, if the run was under way.
    fn count_time_until(&mut self, event: &Event) {
        // The time before a start was spent queued, waiting or dead.
        let is_start = matches!(event.payload, Payload::RunStarted { .. });
        if self.started && self.settled.is_none() && !is_start {
            // A clock may be set back, but time that was spent stays spent.
            let elapsed = event.at.saturating_sub(self.last_at).max(0);
            self.active_ms = self.active_ms.saturating_add(elapsed);
        }
        self.last_at = event.at;
    }

    fn apply_to_run(&mut self, event: &Event) {
        match &event.payload {
            Payload::RunAccepted(arrival) => {
                self.arrival = Arrival::clone(arrival);
                let is_handed_taint = arrival.watch.as_ref().is_some_and(|watch| watch.tainted);
                self.gathered.tainted = arrival.untrusted || is_handed_taint;
                if let Some(watch) = &arrival.watch {
                    self.masked.clone_from(&watch.masked);
                }
            }
            Payload::RunStarted { inherited } => {
                self.started = true;
                self.settled = None;
                self.gather(inherited.tainted, &inherited.sets);
                self.gathered
                    .stand_in_key
                    .clone_from(&inherited.stand_in_key);
                self.gathered.photos.clone_from(&inherited.photos);
                for task in &mut self.tasks {
                    task.resume(event.at);
                }
            }
            Payload::PlanRevised {
                version,
                added,
                aborted,
                frontier,
            } => {
                self.plan_version = *version;
                self.add_tasks(added, event);
                self.revise_ralph_nodes(aborted, frontier, event);
            }
            Payload::TakenOver { by } => self.taken_over_by.clone_from(by),
            Payload::RunStopping(stop) => self.stop = Some(stop.clone()),
            Payload::RunSettled(ending) => {
                self.settled = Some(ending.clone());
                self.masked.extend_from_slice(&ending.masked);
                self.settlements += 1;
                self.rulings_when_settled = self.rulings.len();
                self.note_answer(ending, event.at);
            }
            Payload::Recalled(recall) => self.gathered.tainted |= recall.tainted,
            Payload::CallFinished { result, .. } => {
                let tainted = result.untrusted != Untrusted::default();
                self.gather(tainted, &result.sets);
            }
            Payload::ItemDecided { item, ruling } => self.rulings.push((*item, ruling.clone())),
            _ => {}
        }
    }

    /// Notes what an answer has covered, if the run may give another.
    fn note_answer(&mut self, ending: &Ending, at: Millis) {
        if ending.answer.as_deref().is_none_or(str::is_empty) {
            return;
        }
        self.answered_at = Some(at);
        if !matches!(ending.status, Status::Waiting | Status::Escalated) {
            return;
        }
        self.has_asked_to_confirm |= !self.drafts_for_the_customer().is_empty();
        for task in &mut self.tasks {
            task.was_in_an_answer = task.ending.is_some();
            for call in &mut task.calls {
                call.was_in_an_answer = call.result().is_some();
            }
        }
    }

    /// Passes the event on to its task, and notes the order of any calls that it adds.
    fn apply_to_task(&mut self, event: &Event) {
        let Some(id) = event.task else {
            return;
        };
        let Some(task) = numbered::get_mut(&mut self.tasks, id) else {
            return;
        };
        let known_calls = task.calls.len();
        task.apply(event, self.active_ms);
        for call in &task.calls[known_calls..] {
            self.order.push((task.node.id, call.id));
        }
    }

    fn add_tasks(&mut self, nodes: &[Node], event: &Event) {
        // A task's state is large and most runs have a single task, so no room is kept for more.
        self.tasks.reserve_exact(nodes.len());
        for node in nodes {
            self.tasks
                .push(TaskState::new(node, self.plan_version, event));
        }
    }

    /// Ends the nodes that a Ralph task has dropped, and holds back those off its frontier.
    fn revise_ralph_nodes(&mut self, aborted: &[TaskId], frontier: &[TaskId], event: &Event) {
        for task in &mut self.tasks {
            if task.ending.is_some() || task.node.hypothesis.is_none() {
                continue;
            }
            if aborted.contains(&task.node.id) {
                task.end(Ending::new(Status::Aborted), event);
            } else if task.node.parent_task() == event.task {
                task.held_back = !frontier.contains(&task.node.id);
            }
        }
    }

    /// Adds taint and context. Context is set once: a later value never replaces an earlier one.
    fn gather(&mut self, tainted: bool, sets: &Object) {
        self.gathered.tainted |= tainted;
        for (key, value) in sets {
            self.gathered
                .sets
                .entry(key)
                .or_insert_with(|| value.clone());
        }
    }

    /// Where the run stands.
    pub fn status(&self) -> Status {
        match &self.settled {
            Some(ending) => ending.status,
            None if self.started => Status::Running,
            None => Status::Queued,
        }
    }

    /// Whether someone has cancelled it. It may not have ended yet.
    pub fn cancelled(&self) -> bool {
        self.stop
            .as_ref()
            .is_some_and(|stop| stop.status == Status::Cancelled)
    }

    /// The name of the channel that it came by, if it came by one.
    pub fn channel(&self) -> Option<&str> {
        Channel::behind(self.arrival.client.as_deref()?)
    }

    /// Whether it has given way to a later run, which has its message together with a newer one.
    pub fn was_superseded(&self) -> bool {
        self.stop
            .as_ref()
            .is_some_and(|stop| stop.reason == SUPERSEDED)
    }

    /// The photos of its customer's latest turns and of its own request, oldest first.
    pub fn photos(&self) -> Vec<PhotoRef> {
        let mut photos = self.gathered.photos.clone();
        photos.retain(|earlier| !self.arrival.photos.contains(earlier));
        photos.extend(self.arrival.photos.iter().cloned());
        photos
    }

    /// Whether a call must not leave because a person has the conversation, and may be doing the
    /// same thing by hand. What an operator has approved or resolved is such a person's own wish.
    pub fn withholds(&self, call: &Call) -> bool {
        self.taken_over_by.is_some() && !call.is_decided_by_an_operator()
    }

    /// Whether its outcome cannot have reached its caller as the reply to the request.
    ///
    /// That is so if it had settled before, if a person has decided something of it, or if it is a
    /// person's message that no request asked for.
    pub fn is_late(&self) -> bool {
        self.settlements > 1 || !self.rulings.is_empty() || self.arrival.reply.is_some()
    }

    /// Whether an earlier answer has told the customer how this task ended.
    pub fn has_told_of(&self, task: &TaskState) -> bool {
        task.was_in_an_answer && self.is_a_dialogue()
    }

    /// Whether an earlier answer has told the customer what became of this call.
    pub fn has_told_of_call(&self, call: &Call) -> bool {
        call.was_in_an_answer && self.is_a_dialogue()
    }

    /// Whether each of its answers adds to the one before. Otherwise each stands for the whole run.
    fn is_a_dialogue(&self) -> bool {
        self.has_asked_to_confirm || self.taken_over_by.is_some() || self.channel().is_some()
    }

    /// The escalation of an earlier turn that its message has joined, in place of being answered.
    pub fn joined_escalation(&self) -> Option<ItemId> {
        let ending = self.tasks.first()?.node.ended.as_ref()?;
        ItemId::parse(ending.waits_on.first()?)
    }

    /// Whether it has been taken up again only because later drafts have replaced some of its own.
    pub fn has_only_lost_drafts(&self) -> bool {
        let new = &self.rulings[self.rulings_when_settled..];
        let is_replacement = |ruling: &Ruling| matches!(ruling.choice, Choice::Replaced { .. });
        !self.cancelled() && !new.is_empty() && new.iter().all(|(_, ruling)| is_replacement(ruling))
    }

    /// Whether it has been taken up again only for approvals after which its drafts wait for
    /// another operator. To the customer nothing has changed.
    pub fn has_only_gained_approvals(&self) -> bool {
        let waits_on_after = |item: Seq| {
            self.drafts().iter().any(|draft| {
                let latest = draft.call.agreements.last().map(|yes| &yes.asked);
                let is_next =
                    |asked: &Asked| asked.item == item && asked.hold.approver == Approver::Operator;
                !draft.call.awaits_the_customer() && latest.is_some_and(is_next)
            })
        };
        let new = &self.rulings[self.rulings_when_settled..];
        !new.is_empty() && new.iter().all(|(item, _)| waits_on_after(*item))
    }

    /// The tools that it has called, and that gave it nothing but empty lists.
    pub fn tools_that_found_nothing(&self) -> Vec<String> {
        let mut empty: Vec<String> = Vec::new();
        let mut fruitful = Vec::new();
        for (_, call) in self.calls().filter(|(_, call)| call.succeeded()) {
            if call
                .result()
                .is_some_and(|result| result.value.text() != "[]")
            {
                fruitful.push(&call.tool);
            } else if !empty.contains(&call.tool) {
                empty.push(call.tool.clone());
            }
        }
        empty.retain(|tool| !fruitful.contains(&tool));
        empty
    }

    /// The id of the inbox item that one of its events opened.
    pub fn item_id(&self, seq: Seq) -> ItemId {
        ItemId {
            run: self.id.clone(),
            seq,
        }
    }

    /// Its calls that wait for someone's yes, oldest first.
    pub(crate) fn drafts(&self) -> Vec<OpenDraft<'_>> {
        let mut drafts = Vec::new();
        for item in self.open_items() {
            if item.kind == ItemKind::Approval
                && let Some(call) = item.call
            {
                drafts.push(OpenDraft {
                    item: self.item_id(item.seq),
                    task: item.task,
                    call,
                });
            }
        }
        drafts
    }

    /// Those of them that the customer is the next to agree to.
    pub fn drafts_for_the_customer(&self) -> Vec<OpenDraft<'_>> {
        let mut drafts = self.drafts();
        drafts.retain(|draft| draft.call.awaits_the_customer());
        drafts
    }

    /// The host's facts, and those that tools added. Where both have a key, the host's value wins.
    pub fn context(&self) -> Object {
        let mut context = self.gathered.sets.clone();
        for (key, value) in &self.arrival.context {
            // A host that sends a blank for a visitor's id must not undo their sign-in by a tool.
            if !json::is_blank(value) || !context.contains_key(key) {
                context.insert(key.clone(), value.clone());
            }
        }
        context
    }

    /// A value of each task that has one, by the name of its stage or worker.
    ///
    /// A stage with `for_each` gives a list. Otherwise the latest task of a name counts.
    pub(super) fn by_task_name(&self, value_of: fn(&TaskState) -> Option<Value>) -> Object {
        let mut values = Object::new();
        for task in &self.tasks {
            if task.node.probe {
                continue;
            }
            let Some(value) = value_of(task) else {
                continue;
            };
            let name = task.name();
            if task.node.item.is_none() {
                values.insert(name.into(), value);
            } else if let Some(Value::Array(list)) = values.get_mut(name) {
                list.push(value);
            } else {
                values.insert(name.into(), Value::Array(vec![value]));
            }
        }
        values
    }

    /// Its task with this number.
    pub fn task(&self, id: TaskId) -> Option<&TaskState> {
        numbered::get(&self.tasks, id)
    }

    /// One call of one of its tasks.
    pub fn call(&self, task: TaskId, call: CallId) -> Option<&Call> {
        self.task(task)?.call(call)
    }

    /// All its calls, each with its task, in the order in which they were proposed.
    pub fn calls(&self) -> impl Iterator<Item = (&TaskState, &Call)> {
        self.order.iter().filter_map(|&(task, call)| {
            let task = self.task(task)?;
            Some((task, task.call(call)?))
        })
    }

    /// The task that delegated or planned this one, if any.
    pub fn parent_of(&self, task: &TaskState) -> Option<&TaskState> {
        self.task(task.node.parent_task()?)
    }

    /// The nodes of a Ralph task's plan, in every version.
    pub fn nodes_of(&self, task: &TaskState) -> impl DoubleEndedIterator<Item = &TaskState> {
        // No other task has nodes, so the common case needs no search.
        let candidates: &[TaskState] = if task.is_ralph() { &self.tasks } else { &[] };
        let parent = Some((task.node.id, Node::NO_CALL));
        candidates
            .iter()
            .filter(move |candidate| candidate.node.parent == parent)
    }

    /// A task and its probes, which together are all that one worker did for it.
    pub fn work_of<'a>(&'a self, task: &'a TaskState) -> impl Iterator<Item = &'a TaskState> {
        let probes = self.nodes_of(task).filter(|node| node.node.probe);
        iter::once(task).chain(probes)
    }

    /// The calls of a task and of its probes.
    pub fn calls_for<'a>(&'a self, task: &'a TaskState) -> impl Iterator<Item = &'a Call> {
        self.work_of(task).flat_map(|part| &part.calls)
    }

    /// Whether a Ralph task waits for the frontier of its plan.
    pub fn awaits_nodes(&self, task: &TaskState) -> bool {
        self.nodes_of(task)
            .any(|node| !node.held_back && node.ending.is_none())
    }

    /// The Ralph task of a probe, and otherwise the task itself.
    pub fn principal<'a>(&'a self, task: &'a TaskState) -> &'a TaskState {
        if task.node.probe {
            self.parent_of(task).unwrap_or(task)
        } else {
            task
        }
    }

    /// Whether the planner, having seen this task end, gave its worker another that succeeded.
    ///
    /// The other may have been about anything. So a task that asked for a person is never made up
    /// for, and one that ran into trouble that needs a person only by the very same task.
    pub fn made_up_for(&self, task: &TaskState) -> bool {
        let Some(planner) = task.node.parent_task() else {
            return false;
        };
        // What a person has answered is for the customer, whatever the planner did afterwards.
        let was_resolved = task
            .ending
            .as_ref()
            .is_some_and(|ending| ending.was_resolved());
        if task.was_handed_over() || was_resolved {
            return false;
        }
        let needs_a_person = task.ended_as(Status::Escalated);
        self.tasks.iter().any(|later| {
            let is_another_try = later.planned_seq > task.ended_seq
                && later.node.parent_task() == Some(planner)
                && later.node.worker == task.node.worker
                && (later.node.text == task.node.text || !needs_a_person);
            is_another_try && plainly_succeeded(later)
        })
    }

    /// The task of an item, while that item is open.
    pub fn task_of_item(&self, item: Seq) -> Option<TaskId> {
        let items = self.open_items();
        let open = items.iter().find(|open| open.seq == item)?;
        Some(open.task.node.id)
    }

    /// Everything of the run that waits for a person, oldest first.
    pub fn open_items(&self) -> Vec<OpenItem<'_>> {
        let mut items = Vec::new();
        for task in &self.tasks {
            if let Some(item) = self.open_escalation(task) {
                items.push(item);
            }
            // Only the last step can have calls without a result.
            let Some(step) = task.steps.last() else {
                continue;
            };
            for call in task.calls_of(step) {
                if let Some(item) = self.open_item_of_call(task, call) {
                    items.push(item);
                }
            }
        }
        items.sort_by_key(|item| item.seq);
        items
    }

    /// The item of a task that was handed over, unless nobody needs to take it up any more.
    fn open_escalation<'a>(&'a self, task: &'a TaskState) -> Option<OpenItem<'a>> {
        if !task.ended_as(Status::Escalated) || self.cancelled() || self.made_up_for(task) {
            return None;
        }
        let tool_calls = self.calls_for(task).filter(|call| call.reaches_a_tool());
        Some(OpenItem {
            seq: task.ended_seq,
            kind: ItemKind::Escalation,
            task,
            call: tool_calls.last(),
            expires_at: None,
        })
    }

    /// The item that a call waits on.
    ///
    /// Cancelling a run closes its drafts. An unknown outcome stays open, because the write may
    /// have happened all the same.
    fn open_item_of_call<'a>(&self, task: &'a TaskState, call: &'a Call) -> Option<OpenItem<'a>> {
        match &call.stage {
            CallStage::Held { item, hold, .. } if !self.cancelled() => Some(OpenItem {
                seq: *item,
                kind: ItemKind::Approval,
                task,
                call: Some(call),
                expires_at: hold.expires_at,
            }),
            CallStage::Unknown { item, .. } => Some(OpenItem {
                seq: *item,
                kind: ItemKind::UnknownOutcome,
                task,
                call: Some(call),
                expires_at: None,
            }),
            _ => None,
        }
    }
}

/// Whether a task is done with no reason given. One that declined, for example, has a reason.
fn plainly_succeeded(task: &TaskState) -> bool {
    task.ending
        .as_ref()
        .is_some_and(|ending| ending.status == Status::Done && ending.reason.is_none())
}
