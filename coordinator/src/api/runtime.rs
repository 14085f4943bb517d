use std::fmt;
use std::sync::Arc;

use reach_shared::id::RunId;
use reach_store::{Seeding, StoreError};
use reach_worker::{Agents, OnProgress, Probe, Services, Supplied};
use tokio_util::sync::DropGuard;

use crate::lifecycle::activation::{Activation, IfBusy};
use crate::lifecycle::engine::Engine;
use crate::model::{Model, Progress};
use crate::{Decision, Error, Journal, Outcome, Request, Tool, Topology};

/// Runs requests on a topology. Clones share one runtime, and separate runtimes share nothing.
///
/// Dropping the last clone and [`RunHandle`] starts a shutdown without waiting for it.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) engine: Arc<Engine>,
    _shutdown_on_drop: Arc<DropGuard>,
}

/// Gathers what the program supplies to a [`Runtime`].
#[must_use]
pub struct RuntimeBuilder {
    pub(crate) topology: Topology,
    pub(crate) supplied: Supplied,
    pub(crate) progress: OnProgress,
}

impl RuntimeBuilder {
    /// Supplies a tool that the topology declares without a backend.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.supplied.tool(tool);
        self
    }

    /// Supplies the model declared as `[models.NAME]`, whatever its `provider`.
    pub fn model(mut self, name: impl Into<String>, model: impl Model) -> Self {
        self.supplied.model(name.into(), model);
        self
    }

    /// Is told how the local model's download and first load are going. They happen before the first run.
    pub fn on_progress(mut self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.progress = Arc::new(report);
        self
    }

    /// Starts the MCP servers, opens the store and starts the runtime. It resumes nothing by itself: see
    /// [`Runtime::resume_all`].
    pub async fn start(self) -> Result<Runtime, Error> {
        let (topology, services) = self.topology.start_services(self.supplied).await?;
        let agents = Agents::new(&topology.0, &services, None).map_err(Error::Setup)?;
        let Journal { store, topology } = Journal::open_seeding(&topology, Seeding::Match).await?;
        Ok(Runtime::new(
            Engine::start(topology, services.into(), agents, store, self.progress).await?,
        ))
    }

    /// Starts no runtime, but asks each model for one short reply and each MCP server for its tools.
    pub async fn probe(mut self) -> Result<Vec<Probe>, Error> {
        let missing = self.supplied.stand_in_for_custom_models(&self.topology.0);
        let services = Services::new(&self.topology.0, self.supplied).map_err(Error::Setup)?;
        let found =
            reach_worker::probe(&services, &self.topology.0, &missing, &self.progress).await;
        services.close().await;
        Ok(found)
    }
}

impl Topology {
    /// Its services, and the topology itself with the tools that its MCP servers list.
    pub(crate) async fn start_services(
        self,
        supplied: Supplied,
    ) -> Result<(Self, Services), Error> {
        let services = Services::new(&self.0, supplied).map_err(Error::Setup)?;
        let whole = services.connect(&self.0).await.map_err(Error::Setup)?;
        Ok((whole.map_or(self, |whole| Self(whole.into())), services))
    }
}

impl Runtime {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        Self {
            _shutdown_on_drop: engine.draining.clone().drop_guard().into(),
            engine,
        }
    }

    /// Begins to build a runtime.
    pub fn builder(topology: Topology) -> RuntimeBuilder {
        RuntimeBuilder {
            topology,
            supplied: Supplied::default(),
            progress: Arc::new(drop),
        }
    }

    /// Runs a request until it ends or waits. Dropping the future does not cancel an accepted run.
    pub async fn run(&self, request: Request) -> Result<Outcome, Error> {
        // Boxed, so that what accepting needs is not kept for as long as the run takes.
        let run = Box::pin(self.submit(request)).await?;
        run.outcome().await
    }

    /// Accepts a request, and returns once it is on disk.
    ///
    /// A plain yes or no to a confirmation that its conversation waits for is no new run: it decides that
    /// confirmation, and the handle is the waiting run's.
    pub async fn submit(&self, mut request: Request) -> Result<RunHandle, Error> {
        request.0.context = request.check(&self.engine.topology.0)?;
        let (engine, key) = (&self.engine, request.key());
        let first = async || {
            let Some(key) = &key else { return Ok(None) };
            match engine.store.runs().keyed(&key.key).await? {
                Some(first) if first.request != key.request => Err(Error::Invalid(
                    "this idempotency key was used for another request".into(),
                )),
                found => Ok(found.map(|first| engine.activate(&first.run, IfBusy::Wait).0)),
            }
        };
        let mut activation = first().await?;
        if activation.is_none() {
            activation = match engine.confirm(&request.0, key.as_ref()).await? {
                Some(run) => Some(engine.wake(&run)),
                None => engine.accept(request.0, key.clone()).await?,
            };
        }
        if activation.is_none() {
            activation = first().await?;
        }
        Ok(self.handle(activation.ok_or(StoreError::Fenced)?))
    }

    /// Decides an inbox item, and carries its run on until it ends or waits again.
    pub async fn decide(&self, item: &str, decision: Decision) -> Result<Outcome, Error> {
        self.submit_decision(item, decision).await?.outcome().await
    }

    /// Decides an inbox item, and returns once the decision is on disk.
    pub async fn submit_decision(
        &self,
        item: &str,
        decision: Decision,
    ) -> Result<RunHandle, Error> {
        let run = self.engine.decide(item, decision).await?;
        Ok(self.handle(self.engine.wake(&run)))
    }

    /// Cancels a run, here or in another process. Its drafts become void; a write that has left is seen through
    /// first. A run that has ended stays as it is.
    pub async fn cancel(&self, run: &str) -> Result<Outcome, Error> {
        self.engine.store.signals().cancel(&run.into()).await?;
        self.engine.wake(&run.into()).outcome().await
    }

    /// Carries on a run that was interrupted, or whose model failed. Any other stays as it is.
    pub async fn resume(&self, run: &str) -> Result<Outcome, Error> {
        let run = RunId::from(run);
        let state = self
            .engine
            .store
            .events()
            .load(&run)
            .await?
            .ok_or_else(|| Error::no_run(&run))?;
        if state.settled.is_some()
            && state
                .tasks
                .iter()
                .any(|task| task.ending.is_none() && task.stalled.is_some())
        {
            self.engine.store.signals().wake(&run).await?;
        }
        self.engine.activate(&run, IfBusy::Leave).0.outcome().await
    }

    /// Starts every run that has something to do and no live owner: interrupted ones, those with a decision that
    /// was not carried out, and those whose draft has expired. It also learns from those that ended before they
    /// were learnt from. A program that stays up calls [`Runtime::keep_up`] instead.
    pub async fn resume_all(&self) -> Result<Vec<RunHandle>, Error> {
        let runs = self.engine.adopt(u32::MAX).await?;
        Ok(runs
            .iter()
            .map(|run| self.handle(self.engine.take_up(run)))
            .collect())
    }

    /// Its topology, with the tools that its MCP servers have listed.
    pub fn topology(&self) -> &Topology {
        &self.engine.topology
    }

    /// Whether it takes requests: it is not shutting down, and has not lost its store.
    pub fn is_ready(&self) -> bool {
        !self.engine.draining.is_cancelled() && self.engine.owner.holds()
    }

    /// How many runs are queued or under way here.
    pub fn active_runs(&self) -> usize {
        self.engine.active.len()
    }

    /// Downloads and loads its local models now, which otherwise the first run waits for.
    pub async fn prepare(&self) -> Result<(), Error> {
        self.engine.prepare_models().await
    }

    /// The runs, events, inbox and audit of its store.
    pub fn journal(&self) -> Journal {
        self.engine.journal()
    }

    /// Waits until no run is under way here, counting those that a decision on another run set going, and
    /// until their memories and cards are saved.
    pub async fn idle(&self) {
        self.engine.idle().await;
    }

    /// Stops taking requests, drops reads and model calls, waits for the writes that have left, and frees the
    /// unfinished runs for [`Runtime::resume_all`]. Their outcomes have the reason `interrupted`. A reflection is a
    /// model call too: to let it finish, wait for [`Runtime::idle`] first.
    pub async fn shutdown(&self) {
        self.engine.draining.cancel();
        self.engine.idle().await;
        self.engine.owner.leave().await;
        tokio::join!(self.engine.services.close(), self.journal().close());
    }

    fn handle(&self, activation: Arc<Activation>) -> RunHandle {
        RunHandle {
            activation,
            _runtime: self.clone(),
        }
    }
}

/// A run that is under way. Dropping it does not cancel the run.
pub struct RunHandle {
    activation: Arc<Activation>,
    _runtime: Runtime,
}

impl RunHandle {
    /// The run's id.
    pub fn id(&self) -> &str {
        self.activation.run.as_str()
    }

    /// The outcome that it had when it was accepted, which needs no look at the store.
    pub fn accepted(&self) -> Outcome {
        reach_shared::journal::state::RunState::new(self.activation.run.clone()).outcome()
    }

    /// Waits until the run ends or waits.
    pub async fn outcome(&self) -> Result<Outcome, Error> {
        self.activation.outcome().await
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").finish_non_exhaustive()
    }
}

impl fmt::Debug for RuntimeBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RuntimeBuilder").finish_non_exhaustive()
    }
}

impl fmt::Debug for RunHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RunHandle").field(&self.id()).finish()
    }
}
