//! Numbers a run's events, folds them into its state, and queues them for the store.

use reach_shared::id::TaskId;
use reach_shared::journal::event::{Ending, Event, Payload, Verdict};
use reach_shared::journal::state::{Ledger, RunState};
use reach_shared::time;
use reach_store::{Append, Commit, Lease, Loss, Release, Store, StoreError};
use tokio::sync::watch;

use crate::{Error, Topology};

pub(super) struct Sequencer {
    store: Store,
    topology: Topology,
    pub lease: Lease,
    ledger: watch::Sender<Ledger>,
    unqueued: Vec<Event>,
    loss: Loss,
}

impl Sequencer {
    pub(super) fn new(store: Store, topology: Topology, lease: Lease, ledger: Ledger) -> Self {
        Self {
            store,
            topology,
            lease,
            ledger: watch::Sender::new(ledger),
            unqueued: Vec::new(),
            loss: Loss::default(),
        }
    }

    /// This is a lock, so it must be let go before anything is recorded or awaited.
    pub(super) fn ledger(&self) -> watch::Ref<'_, Ledger> {
        self.ledger.borrow()
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Ledger> {
        self.ledger.subscribe()
    }

    /// Workers are woken by messages, so nobody is notified.
    fn change(&self, change: impl FnOnce(&mut Ledger)) {
        self.ledger.send_if_modified(|ledger| {
            change(ledger);
            false
        });
    }

    pub(super) fn drain(&self) {
        self.change(|ledger| ledger.draining = true);
    }

    pub(super) fn update_earlier(&self, run: RunState) {
        self.change(|ledger| {
            if let Some(known) = ledger.earlier.iter_mut().find(|known| known.id == run.id) {
                *known = run;
            }
        });
    }

    pub(super) fn record(&mut self, task: Option<TaskId>, payload: Payload) {
        let event = Event {
            seq: self.ledger().run.seq + 1,
            at: time::now(),
            task,
            payload,
        };
        self.change(|ledger| ledger.run.apply(&event));
        self.unqueued.push(event);
    }

    fn append(&mut self) -> Append {
        let events = std::mem::take(&mut self.unqueued);
        self.append_of(events, &self.ledger().run)
    }

    fn append_of(&self, events: Vec<Event>, after: &RunState) -> Append {
        Append::new(events, after)
            .reporting_to(&self.loss)
            .notifying(&self.topology.0.file.notify, after)
    }

    /// Fails once a commit has been lost, since nothing that the run does after that could be journaled.
    pub(super) fn intact(&self) -> Result<(), Error> {
        Err(Error::from(match self.loss.get() {
            None => return Ok(()),
            Some(StoreError::Failed(cause)) => StoreError::Failed(format!(
                "{cause}; no write was sent after that, and once it is mended `reach resume` carries the run on"
            )),
            Some(other) => other.clone(),
        }))
    }

    /// Resolves when everything recorded so far is on disk, and the run is still ours.
    pub(super) fn commit(&mut self) -> Commit {
        let append = self.append();
        self.store.writer().append(self.lease, append)
    }

    /// Queues what has been recorded without waiting. If it is lost, so is every later commit of this run.
    pub(super) fn flush(&mut self) {
        if !self.unqueued.is_empty() {
            let append = self.append();
            self.store.writer().append_later(self.lease, append);
        }
    }

    /// The same, unless the last event is one that another follows at once.
    pub(super) fn flush_at_a_pause(&mut self) {
        let last = self.unqueued.last().map(|event| &event.payload);
        if !matches!(
            last,
            Some(Payload::CallChecked {
                verdict: Verdict::Allowed(_),
                ..
            })
        ) {
            self.flush();
        }
    }

    /// Ends or parks the run and gives it up, unless signals have come since `attention`.
    pub(super) async fn settle(
        &mut self,
        ending: Ending,
        attention: i64,
        unlearned: bool,
    ) -> Result<Option<RunState>, Error> {
        self.flush();
        let mut settled = self.ledger().run.clone();
        let event = Event {
            seq: settled.seq + 1,
            at: time::now(),
            task: None,
            payload: Payload::RunSettled(ending),
        };
        settled.apply(&event);
        let append = self
            .append_of(vec![event], &settled)
            .releasing(Release::Settled {
                attention,
                unlearned,
            });
        Ok(self
            .store
            .writer()
            .append(self.lease, append)
            .await?
            .map(|_| settled))
    }

    /// Gives the run up unfinished.
    pub(super) async fn interrupt(&mut self) -> Result<RunState, Error> {
        let append = self.append().releasing(Release::Interrupted);
        self.store
            .writer()
            .append(self.lease, append)
            .owned()
            .await?;
        Ok(self.ledger().run.clone())
    }
}
