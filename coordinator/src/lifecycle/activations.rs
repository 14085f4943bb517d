//! The runs that are queued or under way in this runtime.
//!
//! Each has a tokio task that claims it, waits for its turn, and starts its coordinator. That task
//! also restarts a coordinator that panics, from the journal, and holds the run's place meanwhile.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dashmap::{DashMap, Entry};
use futures::FutureExt;
use futures::future::BoxFuture;
use reach_shared::id::RunId;
use reach_shared::journal::event::{Arrival, Event, Payload};
use reach_shared::journal::outcome::{Outcome, Status};
use reach_shared::journal::state::RunState;
use reach_shared::panic_message;
use reach_store::{Append, Release, RequestKey, StoreError};
use reach_worker::OnProgress;
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;
use tracing::{Instrument, Span, info_span};

use super::activation::Activation;
use super::admission::{Admission, Admitted};
use super::claim::{Claimed, IfBusy, claim};
use super::{learning, outage};
use crate::error::Error;
use crate::records;
use crate::run::{self, CarryOn, Released, Resources};

/// How often a coordinator that panicked is started again before its run is left for `resume`.
const RESTARTS: u32 = 3;

/// Sets runs going, and knows which are under way here. A waiting run is not among them.
pub(crate) struct Activations {
    resources: Arc<Resources>,
    admission: Admission,
    active: DashMap<RunId, Arc<Activation>>,
    /// These are the tasks that a shutdown waits for.
    tasks: TaskTracker,
    /// A run may still be this runtime's in the store, although it is no longer under way.
    may_have_stranded: AtomicBool,
}

impl Activations {
    pub(super) fn new(resources: Resources, progress: OnProgress) -> Self {
        let resources = Arc::new(resources);
        // A tracker must be closed before it can be waited for, and still takes tasks afterwards.
        let tasks = TaskTracker::new();
        tasks.close();
        Self {
            admission: Admission::new(resources.clone(), progress),
            resources,
            active: DashMap::new(),
            tasks,
            may_have_stranded: AtomicBool::new(false),
        }
    }

    pub(crate) fn resources(&self) -> &Resources {
        &self.resources
    }

    /// How many runs are queued or under way.
    pub(crate) fn count(&self) -> usize {
        self.active.len()
    }

    /// How many more runs it may take on.
    pub(super) fn room(&self) -> usize {
        let limits = &self.resources.topology.file.limits;
        let most = limits.max_active_runs.get() as usize + limits.max_queued_runs as usize;
        most.saturating_sub(self.count())
    }

    /// A run's activation, if it has one here.
    pub(super) fn get(&self, run: &RunId) -> Option<Arc<Activation>> {
        self.active.get(run).map(|activation| activation.clone())
    }

    /// Waits until no run is under way, and all have been learnt from.
    pub(crate) async fn idle(&self) {
        self.tasks.wait().await;
    }

    /// Downloads and loads the local models, which otherwise the first run waits for.
    pub(crate) async fn prepare_models(&self) -> Result<(), Error> {
        self.admission.prepare_models().await
    }

    /// Notes that the store may name this runtime as the owner of a run that is not under way.
    pub(super) fn mark_stranded(&self) {
        self.may_have_stranded.store(true, Ordering::Relaxed);
    }

    /// Whether that has been noted since the last time that this was asked.
    pub(super) fn take_stranded_mark(&self) -> bool {
        self.may_have_stranded.swap(false, Ordering::Relaxed)
    }

    /// Stores a new run and sets it going. It is `None` if another request has just taken its key.
    pub(super) async fn accept(
        self: &Arc<Self>,
        mut arrival: Arrival,
        key: Option<RequestKey>,
    ) -> Result<Option<Arc<Activation>>, Error> {
        self.prepare_models().await?;
        let Resources {
            topology,
            store,
            owner,
            ..
        } = &*self.resources;
        if self.room() == 0 {
            return Err(Error::Overloaded);
        }
        if !owner.holds() {
            return Err(StoreError::Away("this node's lease has lapsed".into()).into());
        }

        arrival.topology = Some(topology.file.name.clone());
        let event = Event {
            seq: 1,
            at: store.now(),
            task: None,
            payload: Payload::RunAccepted(arrival.into()),
        };
        let mut run = RunState::new(RunId::new(event.at, random_bits()));
        run.apply(&event);
        let activation = Activation::new(run.id.clone());
        self.active.insert(run.id.clone(), activation.clone());

        let has_key = key.is_some();
        let needs = run
            .arrival
            .worker
            .as_deref()
            .unwrap_or(topology.file.first_worker());
        let append = Append::new(vec![event], &run);
        let commit = store.writer().create(owner, append, &run, needs, key);

        // The run's own task waits for the commit, so that the run goes on if its caller goes away.
        let (tell_caller, stored) = oneshot::channel();
        let work = {
            let activations = self.clone();
            let activation = activation.clone();
            async move {
                let lease = commit.await;
                let _ = tell_caller.send(lease.clone());
                // Without a lease the run is still looked for, because a commit that was tried
                // twice may have gone through the first time.
                let claimed = lease?.map(|lease| Box::new(Claimed { lease, run }));
                activations.carry(activation, claimed, IfBusy::Wait).await
            }
        };
        self.spawn(activation.clone(), Box::pin(work));

        let lease = stored.await.map_err(|_| Error::ShuttingDown)??;
        if has_key && lease.is_none() {
            return Ok(None);
        }
        Ok(Some(activation))
    }

    /// Gives a stored run's activation here, and begins one if it has none.
    pub(crate) fn activate(self: &Arc<Self>, run: &RunId, if_busy: IfBusy) -> Arc<Activation> {
        match self.begin(run, if_busy) {
            Begun::New(activation) | Begun::Already(activation) => activation,
        }
    }

    /// Gives an activation that is sure to see the signals that have been stored so far.
    pub(crate) fn wake(self: &Arc<Self>, run: &RunId) -> Arc<Activation> {
        let stand_in = Activation::new(run.clone());
        let activations = self.clone();
        let woken = stand_in.clone();
        // It has a task of its own, so that a stored decision is carried out if its caller goes
        // away.
        self.tasks.spawn(async move {
            let activation = match activations.begin(&woken.run, IfBusy::Wait) {
                Begun::New(activation) => activation,
                Begun::Already(earlier) => {
                    // That one may have settled just before the signals came, so another follows
                    // it. The second does nothing if nothing is left to do.
                    earlier.signalled.notify_one();
                    let _ = earlier.outcome().await;
                    activations.activate(&woken.run, IfBusy::Wait)
                }
            };
            drop(activations);
            woken.finish(activation.outcome().await);
        });
        stand_in
    }

    /// Sets a run going that has been adopted. Its last activation here may only just be ending.
    pub(crate) fn take_up(self: &Arc<Self>, run: &RunId) -> Arc<Activation> {
        match self.begin(run, IfBusy::Leave) {
            Begun::New(activation) => activation,
            Begun::Already(_) => self.wake(run),
        }
    }

    /// Has a settled run learnt from, without anyone waiting for that but a shutdown.
    pub(super) fn learn_later(&self, run: RunId) {
        let span = info_span!(parent: None, "learn", run = %run);
        let learn = learning::learn_or_warn(self.resources.clone(), run);
        self.tasks.spawn(learn.instrument(span));
    }

    fn begin(self: &Arc<Self>, run: &RunId, if_busy: IfBusy) -> Begun {
        let activation = match self.active.entry(run.clone()) {
            Entry::Occupied(known) => return Begun::Already(known.get().clone()),
            Entry::Vacant(free) => free.insert(Activation::new(run.clone())).clone(),
        };
        let work = self.clone().carry(activation.clone(), None, if_busy);
        self.spawn(activation.clone(), work);
        Begun::New(activation)
    }

    /// Does an activation's work in a task, and ends the activation however that goes.
    fn spawn(self: &Arc<Self>, activation: Arc<Activation>, work: Work) {
        let activations = self.clone();
        let span = info_span!(
            parent: None,
            "run",
            run = %activation.run,
            otel.name = "invoke_workflow reach",
            gen_ai.operation.name = "invoke_workflow",
            gen_ai.conversation.id = tracing::field::Empty
        );
        let work = AssertUnwindSafe(work)
            .catch_unwind()
            .instrument(span.clone());
        self.tasks.spawn(async move {
            let result = match work.await {
                Ok(result) => result,
                Err(panic) => Err(Error::Internal(panic_message(&*panic).into())),
            };
            activations.active.remove(&activation.run);
            activations.note_end(span, &result);
            // A caller may exit once it has the outcome, and must then leave no owner's file
            // behind.
            drop(activations);
            activation.finish(result);
        });
    }

    fn note_end(&self, span: Span, result: &Result<Outcome, Error>) {
        match result {
            Ok(Outcome { status, reason, .. }) => {
                tracing::info!(parent: &span, %status, reason, "the run has ended or waits");
            }
            Err(Error::Busy(_) | Error::NotFound(_) | Error::ShuttingDown) => {}
            Err(error) => {
                self.mark_stranded();
                tracing::info!(parent: &span, %error, "the run was interrupted");
            }
        }
    }

    /// Carries a run on until it ends or waits.
    ///
    /// The future is boxed because carrying one run on can set others going. Its parts are boxed
    /// because it lives for as long as the run does, and they only for a moment.
    fn carry(
        self: Arc<Self>,
        activation: Arc<Activation>,
        mut claimed: Option<Box<Claimed>>,
        if_busy: IfBusy,
    ) -> Work {
        Box::pin(async move {
            loop {
                let error = match self
                    .claim_and_coordinate(&activation, claimed.take(), if_busy)
                    .await
                {
                    Ok(outcome) => return Ok(outcome),
                    Err(error) => error,
                };
                if !Box::pin(outage::wait_out(&self.resources, &activation.run, &error)).await {
                    return Err(error);
                }
            }
        })
    }

    /// Takes a run unless it is `claimed` already, and starts its coordinator again after a panic.
    async fn claim_and_coordinate(
        self: &Arc<Self>,
        activation: &Activation,
        mut claimed: Option<Box<Claimed>>,
        if_busy: IfBusy,
    ) -> Result<Outcome, Error> {
        let id = &activation.run;
        for _ in 0..=RESTARTS {
            if claimed.is_none() {
                claimed = Box::pin(claim(&self.resources, id, if_busy)).await?;
            }
            let Some(claimed) = claimed.take() else {
                // Another node has seen the run through, so nothing is left to record.
                self.resources.kept_answers.forget(id);
                return Box::pin(records::outcome(&self.resources.store, id)).await;
            };
            match self.coordinate(activation, claimed).await? {
                Some(released) => return Box::pin(self.conclude(released)).await,
                None => tracing::error!("a coordinator failed"),
            }
        }
        Err(Error::Internal(format!(
            "the coordinator of {id} keeps failing"
        )))
    }

    /// Waits for a run's turn, and then for its coordinator. `None` means that this panicked.
    async fn coordinate(
        self: &Arc<Self>,
        activation: &Activation,
        claimed: Box<Claimed>,
    ) -> Result<Option<Released>, Error> {
        let activate = |ahead: &RunId| self.activate(ahead, IfBusy::Wait);
        let admitted = match Box::pin(self.admission.admit(activation, &claimed, activate)).await {
            Ok(admitted) => admitted,
            Err(error) => return Box::pin(self.give_back(claimed, error)).await.map(Some),
        };
        // Nobody else knows of a run that has only just arrived, unless it is in a conversation.
        let may_have_signals = matches!(admitted, Admitted::Cancelled)
            || !claimed.lease.is_first()
            || claimed.run.arrival.conversation.is_some();
        let start = Box::new(run::Start {
            resources: self.resources.clone(),
            lease: claimed.lease,
            run: claimed.run,
            signalled: activation.signalled.clone(),
            may_have_signals,
            carry_on: self.clone(),
        });
        run::coordinate(start).await
    }

    /// Frees a run that could not start. A shutdown is no error: the run is simply interrupted.
    async fn give_back(&self, claimed: Box<Claimed>, error: Error) -> Result<Released, Error> {
        let append = Append::new(Vec::new(), &claimed.run).releasing(Release::Interrupted);
        self.resources
            .store
            .writer()
            .append(claimed.lease, append)
            .owned()
            .await?;
        match error {
            Error::ShuttingDown => Ok(Released {
                run: Box::new(claimed.run),
                has_lessons: false,
            }),
            error => Err(error),
        }
    }

    /// Starts what follows from a run that has been given up, and gives its outcome.
    async fn conclude(self: &Arc<Self>, released: Released) -> Result<Outcome, Error> {
        let run = &*released.run;
        let store = &self.resources.store;
        if released.has_lessons {
            self.learn_later(run.id.clone());
        }
        if self.may_have_signalled_others(run) {
            for other in store.signals().signalled_by(&run.id).await? {
                self.activate(&other, IfBusy::Leave);
            }
        }
        let mut outcome = records::outcome_of(store, run).await?;
        if matches!(outcome.status, Status::Queued | Status::Running) {
            outcome.reason = Some("interrupted".into());
        }
        Ok(outcome)
    }

    /// Outside its conversation, a run matters to another only through a write with a `once` key.
    fn may_have_signalled_others(&self, run: &RunState) -> bool {
        let tools = &self.resources.topology.file.tools;
        // A tool that the topology no longer has may have had a key.
        let may_have_key = |name: &str| tools.get(name).is_none_or(|tool| tool.once.is_some());
        run.arrival.conversation.is_some()
            || run
                .calls()
                .any(|(_, call)| call.is_write() && may_have_key(&call.tool))
    }
}

impl CarryOn for Activations {
    fn carry_on(self: Arc<Self>, run: &RunId) {
        self.activate(run, IfBusy::Wait);
    }
}

/// The work of one activation.
type Work = BoxFuture<'static, Result<Outcome, Error>>;

/// Whether a run had an activation here before it was asked for.
enum Begun {
    New(Arc<Activation>),
    Already(Arc<Activation>),
}

/// Bits for an id. They come from the system's randomness, which a host cannot reseed as it can
/// `fastrand`.
pub(super) fn random_bits() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}
