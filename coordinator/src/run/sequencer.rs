//! The one place where a run's events come to be.
//!
//! Recording an event numbers it and folds it into the run's state at once. Storing it is a
//! separate step, because most events need not wait for the disk: only a write, an outcome and a
//! `once` key do.

use std::sync::Arc;

use reach_shared::id::{CallId, TaskId};
use reach_shared::journal::event::{Ending, Event, Payload, Stop, Verdict};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Ledger, RunState};
use reach_store::{Append, Commit, Lease, Loss, Release, StoreError};
use tokio::sync::watch;

use super::answers::Answer;
use super::resources::Resources;
use crate::conversation::outgoing;
use crate::error::Error;

/// Numbers a run's events, folds them into its state, and queues them for the store.
pub(super) struct Sequencer {
    resources: Arc<Resources>,
    lease: Lease,
    /// The channel serves as a lock with one writer. Workers are woken by messages, not by it.
    ledger: watch::Sender<Ledger>,
    /// The events that have been recorded, and not yet handed to the store.
    unqueued: Vec<Event>,
    /// The store's writer says here why a commit that nobody waited for was lost.
    loss: Loss,
    /// The answers to the run's writes, in case a commit is lost.
    answers: Vec<Answer>,
}

impl Sequencer {
    pub(super) fn new(resources: Arc<Resources>, lease: Lease, ledger: Ledger) -> Self {
        Self {
            resources,
            lease,
            ledger: watch::Sender::new(ledger),
            unqueued: Vec::new(),
            loss: Loss::default(),
            answers: Vec::new(),
        }
    }

    pub(super) fn lease(&self) -> Lease {
        self.lease
    }

    /// The run's state. This is a lock, so let it go before anything is recorded or awaited.
    pub(super) fn ledger(&self) -> watch::Ref<'_, Ledger> {
        self.ledger.borrow()
    }

    /// A way to read the run's state from another tokio task.
    pub(super) fn subscribe(&self) -> watch::Receiver<Ledger> {
        self.ledger.subscribe()
    }

    /// Adds an event of a task, or of the whole run.
    pub(super) fn record(&mut self, task: Option<TaskId>, payload: Payload) {
        let event = self.next_event(task, payload);
        self.change(|ledger| ledger.run.apply(&event));
        self.unqueued.push(event);
    }

    /// Adds the event that an attempt at a call has led to.
    pub(super) fn record_answer(&mut self, task: TaskId, call: CallId, payload: Payload) {
        let answer = match self.ledger().run.call(task, call) {
            Some(call) if call.is_write() => Some(Answer::new(task, call, payload.clone())),
            _ => None,
        };
        self.answers.extend(answer);
        self.record(Some(task), payload);
    }

    /// Leaves the answers to the run's writes with the runtime, since they may not be stored.
    pub(super) fn keep_answers(&mut self) {
        let answers = std::mem::take(&mut self.answers);
        let kept = &self.resources.kept_answers;
        kept.keep(&self.ledger().run.id, answers);
    }

    /// Stores the answers that an earlier coordinator of the run has left.
    pub(super) async fn store_kept_answers(&mut self) -> Result<(), Error> {
        let missing = self.resources.kept_answers.missing_from(&self.ledger().run);
        if missing.is_empty() {
            return Ok(());
        }
        for answer in missing {
            self.record(Some(answer.task), answer.event);
        }
        self.commit().owned().await?;
        self.resources.kept_answers.forget(&self.ledger().run.id);
        Ok(())
    }

    /// Records that nothing new may start. The first reason stands, but a cancel overrides a limit.
    pub(super) fn stop(&mut self, status: Status, reason: &str) {
        let is_news = match &self.ledger().run.stop {
            None => true,
            Some(earlier) => status == Status::Cancelled && earlier.status != Status::Cancelled,
        };
        if is_news {
            let stop = Stop {
                status,
                reason: reason.into(),
            };
            self.record(None, Payload::RunStopping(stop));
        }
    }

    /// Notes that the runtime is shutting down, or that the run must be given up on an error. That
    /// is no event, since the next owner carries on.
    pub(super) fn drain(&self) {
        self.change(|ledger| ledger.draining = true);
    }

    /// Replaces what is known of an earlier turn, after this run has changed it.
    pub(super) fn update_earlier(&self, run: RunState) {
        self.change(|ledger| {
            let mut turns = ledger.earlier.iter_mut().chain(&mut ledger.beyond_history);
            if let Some(known) = turns.find(|known| known.id == run.id) {
                *known = run;
            }
        });
    }

    /// Fails once a commit has been lost, since nothing that the run did after that could be
    /// stored.
    pub(super) fn check_intact(&self) -> Result<(), Error> {
        const ADVICE: &str = "no write was sent after that, and once it is mended `reach resume` \
            carries the run on";
        let error = match self.loss.get() {
            None => return Ok(()),
            Some(StoreError::Failed(cause)) => StoreError::Failed(format!("{cause}; {ADVICE}")),
            Some(StoreError::Unwritable(cause)) => {
                StoreError::Unwritable(format!("{cause}; {ADVICE}"))
            }
            Some(other) => other.clone(),
        };
        Err(error.into())
    }

    /// Resolves when everything recorded so far is on disk, and the run is still ours.
    pub(super) fn commit(&mut self) -> Commit {
        let append = self.take_unqueued();
        self.resources.store.writer().append(self.lease, append)
    }

    /// Queues what has been recorded, without waiting. If it is lost, so is every later commit of
    /// this run, and so a journal never has a gap.
    pub(super) fn flush(&mut self) {
        if !self.unqueued.is_empty() {
            let append = self.take_unqueued();
            self.resources
                .store
                .writer()
                .append_later(self.lease, append);
        }
    }

    /// Flushes, unless the last event allows a call, since the call's start follows at once.
    pub(super) fn flush_at_a_pause(&mut self) {
        if let Some(last) = self.unqueued.last()
            && let Payload::CallChecked { verdict, .. } = &last.payload
            && let Verdict::Allowed(_) = verdict
        {
            return;
        }
        self.flush();
    }

    /// Ends the run or lets it wait, and gives it up. The store refuses that, and this returns
    /// `None`, if the run's count of signals is no longer `signals_seen`.
    pub(super) async fn settle(
        &mut self,
        ending: Ending,
        signals_seen: i64,
        has_lessons: bool,
    ) -> Result<Option<Box<RunState>>, Error> {
        self.flush();
        // The event is folded into a copy, because the run goes on without it after a refusal.
        let event = self.next_event(None, Payload::RunSettled(ending));
        let mut settled = Box::new(self.ledger().run.clone());
        settled.apply(&event);

        let release = Release::Settled {
            attention: signals_seen,
            unlearned: has_lessons,
        };
        let chat = outgoing::of(
            &self.resources.topology.file,
            &self.ledger(),
            &settled,
            event.at,
        );
        let append = self
            .append_of(vec![event], &settled)
            .releasing(release)
            .telling(chat);
        match self
            .resources
            .store
            .writer()
            .append(self.lease, append)
            .await?
        {
            Some(_) => Ok(Some(settled)),
            None => Ok(None),
        }
    }

    /// Gives the run up unfinished, for the next owner to carry on.
    pub(super) async fn interrupt(&mut self) -> Result<Box<RunState>, Error> {
        let append = self.take_unqueued().releasing(Release::Interrupted);
        self.resources
            .store
            .writer()
            .append(self.lease, append)
            .owned()
            .await?;
        Ok(Box::new(self.ledger().run.clone()))
    }

    fn next_event(&self, task: Option<TaskId>, payload: Payload) -> Event {
        Event {
            seq: self.ledger().run.seq + 1,
            at: self.resources.store.now(),
            task,
            payload,
        }
    }

    fn change(&self, change: impl FnOnce(&mut Ledger)) {
        self.ledger.send_if_modified(|ledger| {
            change(ledger);
            // Nobody waits on the channel, so nobody needs to be notified.
            false
        });
    }

    fn take_unqueued(&mut self) -> Append {
        let events = std::mem::take(&mut self.unqueued);
        self.append_of(events, &self.ledger().run)
    }

    /// `after` is the run's state once it has these events.
    fn append_of(&self, events: Vec<Event>, after: &RunState) -> Append {
        Append::new(events, after)
            .reporting_to(&self.loss)
            .uncounting(&self.resources.topology.file.tools, after)
            .notifying(&self.resources.topology.file.notify, after)
    }
}
