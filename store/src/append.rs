//! What one addition to a run's journal changes.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use crate::error::StoreError;
use reach_shared::id::Seq;
use reach_shared::journal::event;
use reach_shared::journal::event::{Event, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{CallStage, RunState};
use reach_shared::json::Object;
use reach_shared::time::Millis;
use reach_shared::topology::COORDINATOR;
use reach_shared::topology::{Notify, Occasion};

/// Digests of an idempotency key, and of the request that came with it.
#[derive(Debug, Clone)]
pub struct RequestKey {
    pub key: String,
    pub request: String,
}

/// Events of one run, and what they change in the indexes.
#[derive(Debug)]
pub struct Append {
    pub(crate) events: Vec<Event>,
    pub(crate) last_seq: Seq,
    pub(crate) status: Status,
    /// Every open item, if they may have changed.
    pub(crate) items: Option<Vec<(Seq, Option<Millis>)>>,
    pub(crate) context: Object,
    pub(crate) needs: Option<String>,
    /// Each event that someone is to be told of, and who.
    pub(crate) deliveries: Vec<(Seq, String)>,
    pub(crate) has_writes: bool,
    /// Runs that joined one of this run's writes should look again.
    pub(crate) wakes_followers: bool,
    pub(crate) stops_following: bool,
    pub(crate) release: Option<Release>,
    pub(crate) loss: Option<Loss>,
}

/// Why the first of an owner's appends to be lost was lost. Later ones are only refused, and most are not awaited.
pub type Loss = Arc<OnceLock<StoreError>>;

/// How an owner gives a run up with its last append.
#[derive(Debug, Clone, Copy)]
pub enum Release {
    /// It ends or waits. This fails if signals have come since the owner saw `attention`.
    Settled {
        attention: i64,
        /// The owner has yet to learn from it.
        unlearned: bool,
    },
    /// It is left for the next owner to carry on.
    Interrupted,
}

impl Append {
    /// `state` is the run after `events`.
    pub fn new(events: Vec<Event>, state: &RunState) -> Self {
        let any = |test: &dyn Fn(&Event) -> bool| events.iter().any(test);
        let is_write = |event: &Event, call| {
            event
                .task
                .and_then(|task| state.call(task, call))
                .is_some_and(|call| call.is_write())
        };
        let items_change = any(&|event| match &event.payload {
            Payload::CallChecked { verdict, .. } => matches!(verdict, event::Verdict::Held { .. }),
            Payload::TaskFinished(ending) => {
                ending.status != Status::Done
                    || state
                        .tasks
                        .iter()
                        .any(|task| task.ended_as(Status::Escalated))
            }
            Payload::PlanRevised { added, .. } => added
                .iter()
                .flat_map(|node| &node.ended)
                .any(|ending| ending.status == Status::Escalated),
            Payload::CallUnknown { .. } | Payload::ItemDecided { .. } | Payload::RunStopping(_) => {
                true
            }
            _ => false,
        });
        let context_changes = any(&|event| match &event.payload {
            Payload::RunAccepted(_) => true,
            Payload::RunStarted { inherited } => !inherited.sets.is_empty(),
            Payload::CallFinished { result, .. } => !result.sets.is_empty(),
            _ => false,
        });
        let has_writes = any(
            &|event| matches!(event.payload, Payload::CallChecked { call, .. } | Payload::CallFinished { call, .. } if is_write(event, call)),
        );
        Self {
            needs: (items_change
                || has_writes
                || any(&|event| matches!(event.payload, Payload::PlanRevised { .. })))
            .then(|| needs(state))
            .flatten(),
            deliveries: Vec::new(),
            last_seq: state.seq,
            status: state.status(),
            items: items_change.then(|| {
                state
                    .open_items()
                    .iter()
                    .map(|item| (item.seq, item.expires_at))
                    .collect()
            }),
            context: if context_changes {
                state.context()
            } else {
                Object::new()
            },
            has_writes,
            wakes_followers: has_writes || items_change,
            stops_following: state.settled.is_some()
                && state.calls().any(|(_, call)| call.joined.is_some())
                && state
                    .calls()
                    .all(|(_, call)| call.stage != CallStage::Joined),
            release: None,
            loss: None,
            events,
        }
    }

    #[must_use]
    pub fn releasing(self, release: Release) -> Self {
        Self {
            release: Some(release),
            ..self
        }
    }

    #[must_use]
    pub fn reporting_to(self, loss: &Loss) -> Self {
        Self {
            loss: Some(loss.clone()),
            ..self
        }
    }

    /// Queues notifications in the same transaction as what they tell of.
    #[must_use]
    pub fn notifying(mut self, targets: &IndexMap<String, Notify>, state: &RunState) -> Self {
        for event in self.events.iter().filter(|_| !targets.is_empty()) {
            let occasions: &[Occasion] = match &event.payload {
                // A message that a person's reply to a later one has closed.
                Payload::RunSettled(ending)
                    if ending.was_resolved() && ending.answer.as_deref() == Some("") =>
                {
                    continue;
                }
                Payload::RunSettled(_) if state.is_late() => {
                    &[Occasion::Outcome, Occasion::LateOutcome]
                }
                Payload::RunSettled(_) => &[Occasion::Outcome],
                _ if self
                    .items
                    .iter()
                    .flatten()
                    .any(|(item, _)| *item == event.seq) =>
                {
                    &[Occasion::InboxItem]
                }
                _ => continue,
            };
            let told = targets
                .iter()
                .filter(|(_, target)| target.wants(occasions, state.arrival.client.as_deref()));
            self.deliveries
                .extend(told.map(|(name, _)| (event.seq, name.clone())));
        }
        self
    }

    pub(crate) fn seq_before(&self) -> Seq {
        self.last_seq - self.events.len() as Seq
    }

    /// Makes one of this and the run's next append.
    pub(crate) fn absorb(&mut self, next: Self) {
        self.events.extend(next.events);
        self.context.extend(next.context);
        self.deliveries.extend(next.deliveries);
        (self.items, self.needs) = (
            next.items.or(self.items.take()),
            next.needs.or(self.needs.take()),
        );
        (self.last_seq, self.status, self.release) = (next.last_seq, next.status, next.release);
        self.has_writes |= next.has_writes;
        self.wakes_followers |= next.wakes_followers;
        self.stops_following |= next.stops_following;
    }
}

/// The workers of a run's plan, and the tools of its open calls, with spaces between them.
fn needs(state: &RunState) -> Option<String> {
    let workers = state
        .tasks
        .iter()
        .filter(|task| task.ending.is_none())
        .map(|task| task.node.worker.as_str());
    let open = state
        .calls()
        .filter(|(_, call)| call.reaches_a_tool() && call.result().is_none());
    let names: BTreeSet<_> = workers
        .filter(|worker| *worker != COORDINATOR)
        .chain(open.map(|(_, call)| call.tool.as_str()))
        .collect();
    (!names.is_empty()).then(|| Vec::from_iter(names).join(" "))
}
