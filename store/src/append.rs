//! Works out what one addition to a run's journal changes in the other tables.
//!
//! A run's owner builds an [`Append`] while it has the run's state at hand, so that the writer
//! needs to read nothing and can keep the indexes in the same transaction as the events.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use reach_shared::id::{CallId, Seq, TaskId};
use reach_shared::journal::event::{Event, Payload, Verdict};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{CallStage, RunState};
use reach_shared::json::Object;
use reach_shared::time::Millis;
use reach_shared::topology::{Notify, Occasion, Tool};

use crate::chat::outgoing::ChatUpdate;
use crate::error::StoreError;
use crate::{caps, needs};

/// Events of one run, and what they change in the indexes.
#[derive(Debug)]
pub struct Append {
    pub(crate) events: Vec<Event>,
    /// The number of the run's last event, once these are added.
    pub(crate) last_seq: Seq,
    pub(crate) status: Status,
    /// Every open item, if they may have changed.
    pub(crate) items: Option<Vec<OpenItem>>,
    /// The run's context if it may have changed, and otherwise empty.
    pub(crate) context: Object,
    /// The run's [`needs`], if they may have changed.
    pub(crate) needs: Option<String>,
    pub(crate) deliveries: Vec<NewDelivery>,
    /// What it means for a channel's chat, if it settles a run of one.
    pub(crate) chat: Option<Box<ChatUpdate>>,
    /// Whether a write was checked or has finished.
    pub(crate) has_writes: bool,
    /// Whether the runs that joined one of this run's writes or escalations should look at it again.
    pub(crate) wakes_followers: bool,
    /// Whether this run has stopped waiting for the writes of others.
    pub(crate) stops_following: bool,
    /// The calls that no longer count towards their tools' caps.
    pub(crate) uncounted: Vec<(TaskId, CallId)>,
    pub(crate) release: Option<Release>,
    pub(crate) loss: Option<Loss>,
}

/// An inbox item that waits for a decision.
#[derive(Debug)]
pub(crate) struct OpenItem {
    /// The event that opened it.
    pub seq: Seq,
    pub expires_at: Option<Millis>,
}

/// A notification to queue.
#[derive(Debug)]
pub(crate) struct NewDelivery {
    /// The event that it tells of.
    pub seq: Seq,
    /// The name of its `[notify]` table.
    pub target: String,
}

/// Where the writer notes why the first of an owner's appends was lost.
///
/// Most appends are not awaited, and those after a lost one are refused without a cause. So this is
/// the only place where the owner can learn it.
pub type Loss = Arc<OnceLock<StoreError>>;

/// How an owner gives a run up with its last append.
#[derive(Debug, Clone, Copy)]
pub enum Release {
    /// The run ends or waits.
    Settled {
        /// The count of signals that the owner has seen. If more have come, the append is refused.
        attention: i64,
        /// Whether the owner has yet to learn from the run.
        unlearned: bool,
    },
    /// The run is left for the next owner to carry on.
    Interrupted,
}

impl Append {
    /// An append of `events`, where `state` is the run after them.
    pub fn new(events: Vec<Event>, state: &RunState) -> Self {
        let changes_items = events.iter().any(|event| may_change_items(event, state));
        let has_writes = events.iter().any(|event| concerns_a_write(event, state));
        let revises_plan = events
            .iter()
            .any(|event| matches!(event.payload, Payload::PlanRevised { .. }));

        let items = if changes_items {
            Some(open_items(state))
        } else {
            None
        };
        let context = if events.iter().any(changes_context) {
            state.context()
        } else {
            Object::new()
        };
        let needs = if changes_items || has_writes || revises_plan {
            needs::of_run(state)
        } else {
            None
        };
        Self {
            events,
            last_seq: state.seq,
            status: state.status(),
            items,
            context,
            needs,
            deliveries: Vec::new(),
            chat: None,
            has_writes,
            wakes_followers: has_writes || changes_items,
            stops_following: has_stopped_following(state),
            uncounted: Vec::new(),
            release: None,
            loss: None,
        }
    }

    /// Gives the run up in the same transaction.
    #[must_use]
    pub fn releasing(mut self, release: Release) -> Self {
        self.release = Some(release);
        self
    }

    /// Gives back, in the same transaction, what writes that were not applied have used of caps.
    #[must_use]
    pub fn uncounting(mut self, tools: &IndexMap<String, Tool>, state: &RunState) -> Self {
        self.uncounted = caps::to_uncount(&self.events, state, tools);
        self
    }

    /// Writes to a channel's chat in the same transaction. Only an append that settles may do so,
    /// since no such append is joined to another.
    #[must_use]
    pub fn telling(mut self, chat: Option<ChatUpdate>) -> Self {
        self.chat = chat.map(Box::new);
        self
    }

    /// Has the cause noted in `loss` if this append is lost.
    #[must_use]
    pub fn reporting_to(mut self, loss: &Loss) -> Self {
        self.loss = Some(loss.clone());
        self
    }

    /// Queues notifications in the same transaction as the events that they tell of.
    #[must_use]
    pub fn notifying(mut self, targets: &IndexMap<String, Notify>, state: &RunState) -> Self {
        if targets.is_empty() {
            return self;
        }
        let client = state.arrival.client.as_deref();
        for event in &self.events {
            let Some(occasions) = self.occasions(event, state) else {
                continue;
            };
            for (name, target) in targets {
                if target.wants(occasions, client) {
                    self.deliveries.push(NewDelivery {
                        seq: event.seq,
                        target: name.clone(),
                    });
                }
            }
        }
        self
    }

    /// The occasions for a notification that an event is, if it is any.
    fn occasions(&self, event: &Event, state: &RunState) -> Option<&'static [Occasion]> {
        match &event.payload {
            // A later turn has given this one's answer: a person's reply, or a draft in place of
            // its own.
            Payload::RunSettled(ending)
                if state.is_late() && ending.answer.as_deref() == Some("") =>
            {
                None
            }
            // A standing goal has nothing new to report.
            Payload::RunSettled(_) if state.is_quiet() => None,
            // Nobody waits for the outcome of a standing goal's run.
            Payload::RunSettled(_) if state.is_late() || state.arrival.watch.is_some() => {
                Some(&[Occasion::Outcome, Occasion::LateOutcome])
            }
            Payload::RunSettled(_) => Some(&[Occasion::Outcome]),
            _ if self.opens_an_item(event) => Some(&[Occasion::InboxItem]),
            _ => None,
        }
    }

    fn opens_an_item(&self, event: &Event) -> bool {
        let items = self.items.as_deref().unwrap_or_default();
        items.iter().any(|item| item.seq == event.seq)
    }

    /// Whether the run ends or waits with this append.
    pub(crate) fn settles(&self) -> bool {
        matches!(self.release, Some(Release::Settled { .. }))
    }

    /// The number that the run's last event must have for this append to follow it.
    pub(crate) fn seq_before(&self) -> Seq {
        self.last_seq - self.events.len() as Seq
    }

    /// Takes in the run's next append, so that the two are written as one.
    pub(crate) fn absorb(&mut self, next: Self) {
        self.events.extend(next.events);
        self.context.extend(next.context);
        self.uncounted.extend(next.uncounted);
        self.deliveries.extend(next.deliveries);
        if next.items.is_some() {
            self.items = next.items;
        }
        if next.needs.is_some() {
            self.needs = next.needs;
        }
        self.last_seq = next.last_seq;
        self.status = next.status;
        self.release = next.release;
        self.has_writes |= next.has_writes;
        self.wakes_followers |= next.wakes_followers;
        self.stops_following |= next.stops_following;
    }
}

/// Whether an event may open or close an inbox item.
fn may_change_items(event: &Event, state: &RunState) -> bool {
    match &event.payload {
        Payload::CallChecked { verdict, .. } => matches!(verdict, Verdict::Held { .. }),
        Payload::TaskFinished(ending) => {
            let mut tasks = state.tasks.iter();
            ending.status != Status::Done || tasks.any(|task| task.ended_as(Status::Escalated))
        }
        Payload::PlanRevised { added, .. } => added
            .iter()
            .filter_map(|node| node.ended.as_ref())
            .any(|ending| ending.status == Status::Escalated),
        Payload::CallUnknown { .. } | Payload::ItemDecided { .. } | Payload::RunStopping(_) => true,
        _ => false,
    }
}

/// Whether an event is the check or the end of a write.
fn concerns_a_write(event: &Event, state: &RunState) -> bool {
    let (Payload::CallChecked { call, .. } | Payload::CallFinished { call, .. }) = event.payload
    else {
        return false;
    };
    let Some(task) = event.task else {
        return false;
    };
    state.call(task, call).is_some_and(|call| call.is_write())
}

fn changes_context(event: &Event) -> bool {
    match &event.payload {
        Payload::RunAccepted(_) => true,
        Payload::RunStarted { inherited } => !inherited.sets.is_empty(),
        Payload::CallFinished { result, .. } => !result.sets.is_empty(),
        _ => false,
    }
}

/// Whether a run that joined the writes or the escalation of others has settled, and waits for none
/// of them.
fn has_stopped_following(state: &RunState) -> bool {
    if state.joined_escalation().is_some() {
        return state.status() == Status::Done;
    }
    let mut stages = state.calls().map(|(_, call)| &call.stage);
    state.settled.is_some()
        && state.calls().any(|(_, call)| call.joined.is_some())
        && stages.all(|stage| *stage != CallStage::Joined)
}

fn open_items(state: &RunState) -> Vec<OpenItem> {
    let items = state.open_items().into_iter().map(|item| OpenItem {
        seq: item.seq,
        expires_at: item.expires_at,
    });
    items.collect()
}
