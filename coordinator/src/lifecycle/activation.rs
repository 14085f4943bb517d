//! One stretch of a run's life in this process: from arriving or being claimed until it ends or waits.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use dashmap::Entry;
use futures::FutureExt;
use reach_shared::id::RunId;
use reach_shared::journal::event::{Arrival, Event, Payload};
use reach_shared::journal::state::RunState;
use reach_shared::time;
use reach_store::{Append, Claim, Lease, Release, RequestKey, StoreError};
use tokio::sync::{Notify, oneshot, watch};
use tracing::Instrument;

use crate::lifecycle::engine::{Engine, POLL, unique};
use crate::{Error, Outcome, Status, run};

/// How often a coordinator that panicked is started again before its run is left for `resume`.
const RESTARTS: u32 = 3;

pub(crate) struct Activation {
    pub run: RunId,
    /// The store may hold a signal for the run.
    pub attention: Notify,
    over: watch::Sender<Option<Result<Outcome, Error>>>,
}

impl Activation {
    fn new(run: RunId) -> Arc<Self> {
        Arc::new(Self {
            run,
            attention: Notify::new(),
            over: watch::Sender::new(None),
        })
    }

    pub(crate) async fn outcome(&self) -> Result<Outcome, Error> {
        let mut over = self.over.subscribe();
        let over = over
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|over| over.clone());
        over.unwrap_or(Err(Error::ShuttingDown))
    }
}

/// What to do about a run that another process is carrying on.
#[derive(Clone, Copy)]
pub(crate) enum IfBusy {
    /// Wait until it settles there, or take over if that process dies.
    Wait,
    Leave,
}

impl Engine {
    /// Stores a new run and sets it going. It is `None` if another request has just taken its key.
    pub(crate) async fn accept(
        self: &Arc<Self>,
        arrival: Arrival,
        key: Option<RequestKey>,
    ) -> Result<Option<Arc<Activation>>, Error> {
        self.prepare_models().await?;
        if self.room() == 0 {
            return Err(Error::Overloaded);
        } else if !self.owner.holds() {
            return Err(StoreError::Away("this node's lease has lapsed".into()).into());
        }
        let event = Event {
            seq: 1,
            at: time::now(),
            task: None,
            payload: Payload::RunAccepted(arrival.into()),
        };
        let mut state = RunState::new(RunId::new(event.at, unique()));
        state.apply(&event);
        let activation = Activation::new(state.id.clone());
        self.active.insert(state.id.clone(), activation.clone());

        let needs = state
            .arrival
            .worker
            .as_deref()
            .unwrap_or(self.topology.0.file.first_worker());
        let has_key = key.is_some();
        let created = self.store.writer().create(
            &self.owner,
            Append::new(vec![event], &state),
            &state,
            needs,
            key,
        );
        let (stored, accepted) = oneshot::channel();
        self.spawn(&activation, |engine, activation| async move {
            let lease = created.await;
            let _ = stored.send(lease.clone());
            // Without a lease it is still looked for: a commit that was tried twice may have gone through the first time.
            engine
                .carry(
                    &activation,
                    lease?.map(|lease| (lease, state)),
                    IfBusy::Wait,
                )
                .await
        });
        let lease = accepted.await.map_err(|_| Error::ShuttingDown)??;
        Ok((lease.is_some() || !has_key).then_some(activation))
    }

    /// The run's activation here, and whether this call began it.
    pub(crate) fn activate(
        self: &Arc<Self>,
        run: &RunId,
        if_busy: IfBusy,
    ) -> (Arc<Activation>, bool) {
        let activation = match self.active.entry(run.clone()) {
            Entry::Occupied(known) => return (known.get().clone(), false),
            Entry::Vacant(free) => free.insert(Activation::new(run.clone())).clone(),
        };
        self.spawn(&activation, move |engine, activation| async move {
            engine.carry(&activation, None, if_busy).await
        });
        (activation, true)
    }

    /// An activation that is sure to see the signals stored so far. One that was there already may have settled just
    /// before they came, so another follows it; that one does nothing if nothing is left.
    pub(crate) fn wake(self: &Arc<Self>, run: &RunId) -> Arc<Activation> {
        let (engine, woken) = (self.clone(), Activation::new(run.clone()));
        let stand_in = woken.clone();
        // In a task of its own, so that a stored decision is carried out even if its caller goes away.
        self.tasks.spawn(async move {
            let (mut activation, began) = engine.activate(&woken.run, IfBusy::Wait);
            if !began {
                activation.attention.notify_one();
                let _ = activation.outcome().await;
                activation = engine.activate(&woken.run, IfBusy::Wait).0;
            }
            drop(engine);
            woken.over.send_replace(Some(activation.outcome().await));
        });
        stand_in
    }

    fn spawn<Work>(
        self: &Arc<Self>,
        activation: &Arc<Activation>,
        work: impl FnOnce(Arc<Self>, Arc<Activation>) -> Work,
    ) where
        Work: Future<Output = Result<Outcome, Error>> + Send + 'static,
    {
        let (engine, activation) = (self.clone(), activation.clone());
        let span = tracing::info_span!(parent: None, "run", run = %activation.run, otel.name = "invoke_workflow reach", gen_ai.operation.name = "invoke_workflow");
        let work = AssertUnwindSafe(Box::pin(work(engine.clone(), activation.clone())))
            .catch_unwind()
            .instrument(span.clone());
        self.tasks.spawn(async move {
            let outcome = work.await.unwrap_or_else(|panic| {
                Err(Error::Internal(reach_shared::panic_message(&*panic).into()))
            });
            engine.active.remove(&activation.run);
            match &outcome {
                Ok(Outcome { status, reason, .. }) => {
                    tracing::info!(parent: &span, %status, reason, "the run has ended or waits")
                }
                Err(Error::Busy(_) | Error::NotFound(_) | Error::ShuttingDown) => {}
                Err(error) => {
                    engine.stranded.store(true, Relaxed);
                    tracing::info!(parent: &span, %error, "the run was interrupted");
                }
            }
            drop(span);
            // Before the outcome is out, since a caller may then exit, and must leave no owner's file behind.
            drop(engine);
            activation.over.send_replace(Some(outcome));
        });
    }

    /// Boxed, because carrying one run on can set others going.
    fn carry(
        self: Arc<Self>,
        activation: &Arc<Activation>,
        mut owned: Option<(Lease, RunState)>,
        if_busy: IfBusy,
    ) -> std::pin::Pin<Box<dyn Future<Output = Result<Outcome, Error>> + Send + '_>> {
        Box::pin(async move {
            let (run, journal) = (&activation.run, self.journal());
            for _ in 0..=RESTARTS {
                let (lease, state) = match owned.take() {
                    Some(owned) => owned,
                    None => match Box::pin(self.claim(run, if_busy)).await? {
                        Some(claimed) => claimed,
                        None => return Box::pin(journal.outcome(run.as_str())).await,
                    },
                };
                let state = match Box::pin(self.admit(activation, lease, &state)).await {
                    Ok(slot) => run::coordinate(&self, activation, lease, state, slot).await?,
                    Err(error) => {
                        self.store
                            .writer()
                            .append(
                                lease,
                                Append::new(Vec::new(), &state).releasing(Release::Interrupted),
                            )
                            .owned()
                            .await?;
                        if matches!(error, Error::ShuttingDown) {
                            Some(state)
                        } else {
                            return Err(error);
                        }
                    }
                };
                if let Some(state) = state {
                    return Box::pin(self.conclude(state)).await;
                }
            }
            Err(Error::Internal(format!(
                "the coordinator of {run} keeps failing"
            )))
        })
    }

    /// Sets the runs going that this one has signalled, and gives its outcome.
    async fn conclude(self: &Arc<Self>, state: RunState) -> Result<Outcome, Error> {
        // Outside its conversation, a write can be joined only by its `once` key.
        let has_key = |tool: &str| {
            self.topology
                .0
                .file
                .tools
                .get(tool)
                .is_none_or(|tool| tool.once.is_some())
        };
        if state.arrival.conversation.is_some()
            || state
                .calls()
                .any(|(_, call)| call.is_write() && has_key(&call.tool))
        {
            for signalled in self.store.signals().signalled_by(&state.id).await? {
                self.activate(&signalled, IfBusy::Leave);
            }
        }
        let mut outcome = self.journal().outcome_of(&state).await?;
        if matches!(outcome.status, Status::Queued | Status::Running) {
            outcome.reason = Some("interrupted".into());
        }
        Ok(outcome)
    }

    async fn claim(
        &self,
        run: &RunId,
        if_busy: IfBusy,
    ) -> Result<Option<(Lease, RunState)>, Error> {
        // A node that can serve the run takes it well within this.
        let mut patience = self.topology.0.file.store.lease.0;
        while !self.draining.is_cancelled() {
            match (
                self.store
                    .claims()
                    .claim(run, &self.owner, time::now(), &|needs| self.serves(needs))
                    .await?,
                if_busy,
            ) {
                (Claim::Won(lease), _) => {
                    return Ok(self
                        .store
                        .events()
                        .load(run)
                        .await?
                        .map(|state| (lease, state)));
                }
                (Claim::Idle, _) => return Ok(None),
                (Claim::Busy, IfBusy::Leave) => {
                    return Err(Error::Busy(format!("another process is carrying {run} on")));
                }
                (Claim::Foreign(_), IfBusy::Wait) if !patience.is_zero() => {
                    patience = patience.saturating_sub(POLL);
                    tokio::time::sleep(POLL).await;
                }
                (Claim::Foreign(needs), _) => {
                    return Err(Error::Busy(format!(
                        "{run} goes on once a node whose topology has all of `{needs}` is running; start one, or cancel the run"
                    )));
                }
                (Claim::Busy, IfBusy::Wait) => tokio::time::sleep(POLL).await,
            }
        }
        Err(Error::ShuttingDown)
    }
}
