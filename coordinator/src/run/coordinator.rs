//! The coordinator's loop.
//!
//! After each message it does the same three things: it takes the steps that follow from the run's
//! state alone, it gives a worker to every task that needs one, and, once no worker is left, it
//! ends the run or lets it wait.
//!
//! ractor allocates the future of a handler for every message, so its rare and large parts are
//! boxed here.

use std::sync::Arc;

use reach_shared::id::TaskId;
use reach_shared::journal::event::Payload;
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, RunState};
use reach_store::StoreError;
use reach_worker::{Proposal, Receipt};
use tokio::sync::oneshot;

use super::joins::{self, CarryOn, Joined};
use super::message::Message;
use super::resources::Resources;
use super::sequencer::Sequencer;
use super::workers::Workers;
use super::{earlier_drafts, proposals, signals, steps};
use crate::conversation::history;
use crate::error::Error;
use crate::plan;

/// A run that its coordinator has given up, because it ended, waits or was interrupted.
pub(crate) struct Released {
    /// It is boxed because it is handed through several futures that live as long as the run.
    pub run: Box<RunState>,
    /// The store has noted that something is still to be learnt from it.
    pub has_lessons: bool,
}

/// What the actor does after a message.
pub(super) enum Next {
    /// It waits for the next one.
    Listen,
    /// It stops, since the run is no longer its own.
    Stop(Released),
}

/// What is still owed to workers after a message has been taken in.
#[derive(Default)]
struct Owed {
    /// Something has changed that concerns workers other than the sender, so all must look again.
    wake_all: bool,
    receipt: Option<DueReceipt>,
}

/// The answer to a proposal that was taken.
struct DueReceipt {
    to: oneshot::Sender<Receipt>,
    receipt: Receipt,
}

/// One active run.
pub(super) struct Coordinator {
    resources: Arc<Resources>,
    sequencer: Sequencer,
    workers: Workers,
    carry_on: Arc<dyn CarryOn>,
    /// The run's count of signals as it was last read. Settling fails if it has risen since.
    signals_seen: i64,
    /// Why the run must be given up, once the writes that have left are answered.
    failure: Option<Error>,
}

impl Coordinator {
    pub(super) fn new(
        resources: Arc<Resources>,
        sequencer: Sequencer,
        workers: Workers,
        carry_on: Arc<dyn CarryOn>,
    ) -> Self {
        Self {
            resources,
            sequencer,
            workers,
            carry_on,
            signals_seen: 0,
            failure: None,
        }
    }

    /// Takes a message in, and moves the run on as far as it goes.
    pub(super) async fn handle(&mut self, message: Message) -> Result<Next, Error> {
        if self.failure.is_none() {
            self.failure = self.sequencer.check_intact().err();
        }
        if let Some(failure) = self.failure.take() {
            Box::pin(self.take_in_answer(message)).await;
            return self.give_up(failure);
        }
        let next = match self.take_in(message).await {
            Ok(owed) => self.move_on(owed).await,
            Err(error) => Err(error),
        };
        // A lost commit is the cause of whatever went wrong after it, so it is what is reported.
        match self.sequencer.check_intact().and(next) {
            Ok(next) => Ok(next),
            Err(failure) => self.give_up(failure),
        }
    }

    /// Starts nothing more, as in a shutdown, and fails once no write is left to see through.
    fn give_up(&mut self, failure: Error) -> Result<Next, Error> {
        if self.workers.is_empty() {
            self.sequencer.keep_answers();
            return Err(failure);
        }
        self.failure = Some(failure);
        self.sequencer.drain();
        self.workers.wake_all();
        Ok(Next::Listen)
    }

    /// Takes in only what a run that is being given up still waits for. None of it is stored.
    async fn take_in_answer(&mut self, message: Message) {
        let is_awaited = match &message {
            Message::Proposal { proposal, .. } => {
                matches!(proposal, Proposal::Attempted(..) | Proposal::ReplyLost(_))
            }
            Message::WorkerGone { .. } => true,
            _ => false,
        };
        if is_awaited {
            // These messages need no store, and so cannot fail. Their sender needs no receipt.
            let _ = self.take_in(message).await;
        }
    }

    async fn take_in(&mut self, message: Message) -> Result<Owed, Error> {
        let mut owed = Owed {
            wake_all: true,
            receipt: None,
        };
        match message {
            Message::Begin { may_have_signals } => {
                let file = &self.resources.topology.file;
                let mut inherited = history::inherited(file, &self.sequencer.ledger());
                if file.privacy.masks() {
                    let arrival = Box::new(self.sequencer.ledger().run.arrival.clone());
                    inherited.stand_in_key =
                        Box::pin(self.resources.store.stand_in_key(&arrival)).await?;
                }
                self.sequencer
                    .record(None, Payload::RunStarted { inherited });
                if may_have_signals {
                    Box::pin(self.sequencer.store_kept_answers()).await?;
                    Box::pin(self.read_signals()).await?;
                    let store = &self.resources.store;
                    Box::pin(earlier_drafts::refresh(store, &self.sequencer)).await?;
                }
            }
            Message::Proposal {
                from,
                proposal,
                receipt: to,
            } => {
                owed.wake_all = matches!(proposal, Proposal::OutOfTokens);
                if self.may_be_taken_over(from.task, &proposal) {
                    let seen = self.signals_seen;
                    Box::pin(self.read_signals()).await?;
                    owed.wake_all = self.signals_seen != seen;
                }
                if self.workers.is_current(from) {
                    let taken = proposals::consider(
                        &self.resources,
                        &mut self.sequencer,
                        from.task,
                        proposal,
                    )
                    .await?;
                    owed.receipt = taken.map(|receipt| DueReceipt { to, receipt });
                }
            }
            Message::WorkerGone { actor, panic } => {
                owed.wake_all = panic.is_some();
                self.workers
                    .remove(&self.resources, &mut self.sequencer, actor, panic);
            }
            Message::Signalled => Box::pin(self.read_signals()).await?,
            Message::Deadline => self.sequencer.stop(Status::Incomplete, "deadline"),
            Message::Drain => self.sequencer.drain(),
        }
        Ok(owed)
    }

    /// Whether a write asks to leave in a conversation. Another process may have stored a take-over
    /// that this one has not heard of yet, and a write cannot be called back.
    fn may_be_taken_over(&self, task: TaskId, proposal: &Proposal) -> bool {
        let Proposal::StartCall(call) = proposal else {
            return false;
        };
        let run = &self.sequencer.ledger().run;
        run.arrival.conversation.is_some() && run.call(task, *call).is_some_and(Call::is_write)
    }

    async fn move_on(&mut self, mut owed: Owed) -> Result<Next, Error> {
        loop {
            self.advance(std::mem::take(&mut owed)).await?;
            if !self.workers.is_empty() {
                return Ok(Next::Listen);
            }
            if let Some(next) = Box::pin(self.try_to_release()).await? {
                return Ok(next);
            }
        }
    }

    /// Takes the coordinator's own steps, and sets the workers going.
    async fn advance(&mut self, owed: Owed) -> Result<(), Error> {
        let mut wake_all = owed.wake_all;
        wake_all |=
            steps::take_all(&self.resources, &mut self.sequencer, self.workers.spans()).await?;
        // The receipt goes out only now, so that its worker finds the next effect waiting. If the
        // worker has stopped listening for it meanwhile, it must be told to look again.
        if let Some(DueReceipt { to, receipt }) = owed.receipt {
            wake_all |= to.send(receipt).is_err();
        }
        if wake_all {
            self.workers.wake_all();
        }
        self.workers
            .start_missing(&self.resources, &mut self.sequencer)
            .await?;
        self.sequencer.flush_at_a_pause();
        Ok(())
    }

    /// Gives up a run that has no worker left. `None` means that news has come, and that the run
    /// must be advanced again first.
    async fn try_to_release(&mut self) -> Result<Option<Next>, Error> {
        self.sequencer.flush();
        let joined = joins::follow(&self.resources, &mut self.sequencer, &self.carry_on).await?;
        if self.sequencer.ledger().draining {
            let run = self.sequencer.interrupt().await?;
            return Ok(Some(Next::Stop(Released {
                run,
                has_lessons: false,
            })));
        }
        match joined {
            Joined::GotResults => Ok(None),
            Joined::UnderWay => Ok(Some(Next::Listen)),
            Joined::NothingToFollow => self.settle().await,
        }
    }

    /// Ends the run or lets it wait, unless a signal has come that it has not seen.
    async fn settle(&mut self) -> Result<Option<Next>, Error> {
        let mut ending;
        let mut sources = None;
        let has_lessons;
        {
            let ledger = self.sequencer.ledger();
            let file = &self.resources.topology.file;
            ending = plan::gather(file, &ledger, self.resources.store.now());
            ending.masked = ledger.repeated_values(&ending, &file.privacy);
            if let Some(answer) = &ending.answer
                && !ending.was_resolved()
            {
                let libraries = &self.resources.agents.libraries;
                sources = libraries
                    .sources(&ledger, answer, &file.privacy)
                    .map(Box::pin);
            }
            has_lessons = ledger
                .run
                .tasks
                .iter()
                .any(|task| self.resources.has_lessons(&ledger, task));
        }
        // This may wait briefly for embeddings. No worker is left whose message it could hold up.
        if let Some(sources) = sources {
            ending.sources = sources.await;
        }
        let seen = self.signals_seen;
        if let Some(run) = self.sequencer.settle(ending, seen, has_lessons).await? {
            return Ok(Some(Next::Stop(Released { run, has_lessons })));
        }
        self.read_signals().await?;
        if self.signals_seen == seen {
            // No signal explains the refusal, so the run has another owner.
            return Err(StoreError::Fenced.into());
        }
        Ok(None)
    }

    async fn read_signals(&mut self) -> Result<(), Error> {
        self.signals_seen = signals::record(&self.resources.store, &mut self.sequencer).await?;
        Ok(())
    }
}
