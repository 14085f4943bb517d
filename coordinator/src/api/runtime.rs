//! The runtime as a program sees it: a builder, a handle that can be cloned, and a handle for each
//! run.

use std::fmt;
use std::sync::Arc;

use reach_shared::id::RunId;
use reach_shared::journal::outcome::Outcome;
use reach_shared::journal::state::RunState;
use reach_shared::model::message::Progress;
use reach_store::{Seeding, Store, StoreError};
use reach_worker::{Agents, Model, OnProgress, Probe, Services, Supplied, Tool};
use tokio_util::sync::DropGuard;

use super::decision::Decision;
use super::journal::Journal;
use super::knowledge::Knowledge;
use crate::channel::{self, Channel, Hub};
use crate::conversation::reply_queue::ReplyQueue;
use crate::error::Error;
use crate::lifecycle::activation::Activation;
use crate::lifecycle::activations::Activations;
use crate::lifecycle::claim::IfBusy;
use crate::lifecycle::setup::{self, Connected};
use crate::lifecycle::{decisions, intake, upkeep};
use crate::records;
use crate::reports::eval::{self, Case, Options, Report, Trial};
use crate::request::Request;
use crate::topology::Topology;

/// Gathers what the program supplies to a [`Runtime`].
#[must_use]
pub struct RuntimeBuilder {
    topology: Topology,
    supplied: Supplied,
    progress: OnProgress,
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

    /// Sets who is told how the local model's download and first load are going, which happen
    /// before the first run, and how the indexing of help articles is.
    pub fn on_progress(mut self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.progress = Arc::new(report);
        self.supplied.progress = Some(self.progress.clone());
        self
    }

    /// Starts the MCP servers, opens the store and starts the runtime. It resumes nothing by
    /// itself: see [`Runtime::resume_all`].
    pub async fn start(self) -> Result<Runtime, Error> {
        let Connected { services, topology } =
            setup::connect(self.topology.0, self.supplied).await?;
        let agents = Agents::new(&topology, &services, None).map_err(Error::Setup)?;
        let store = Store::open(&topology.store_url()).await?;
        setup::seed_cards(&store, &topology, Seeding::Match).await?;
        let activations = setup::start(topology.clone(), agents, store, self.progress).await?;

        let shared = Shared {
            replies: ReplyQueue::default(),
            channels: Hub::new(activations.clone()),
            _shutdown_on_drop: activations.resources().draining.clone().drop_guard(),
            activations,
            services,
            topology: Topology(topology),
        };
        Ok(Runtime {
            shared: Arc::new(shared),
        })
    }

    /// Starts no runtime, but asks each model for one short reply and each MCP server for its
    /// tools.
    pub async fn probe(mut self) -> Result<Vec<Probe>, Error> {
        let topology = &self.topology.0;
        let missing = self.supplied.stand_in_for_custom_models(topology);
        let services = Services::new(topology, self.supplied).map_err(Error::Setup)?;
        let found = reach_worker::probe(&services, topology, &missing, &self.progress).await;
        services.close().await;
        Ok(found)
    }

    /// Starts no runtime, but indexes the help articles of one tool so that they can be searched.
    pub async fn knowledge(mut self, tool: &str) -> Result<Knowledge, Error> {
        let topology = &self.topology.0;
        self.supplied.stand_in_for_custom_models(topology);
        let services = Services::new(topology, self.supplied).map_err(Error::Setup)?;
        let library = services.libraries.of_tool(tool).map_err(Error::Invalid)?;
        library.prepare().await.map_err(Error::Setup)?;
        Ok(Knowledge(library))
    }

    /// Runs each case, and tells `each` how every trial went.
    ///
    /// A trial has a temporary store, and SQLite tools get fresh databases, which are made from
    /// their `init` or else copied. Other tools' reads are made, and their writes only with
    /// [`Options::send_writes`]. The cases of one conversation share a trial, in their order.
    pub async fn evaluate(
        self,
        cases: &[Case],
        options: Options,
        each: impl Fn(&Trial),
    ) -> Result<Report, Error> {
        let topology = self.topology.0;
        eval::evaluate(topology, self.supplied, self.progress, cases, options, each).await
    }
}

/// Runs requests on a topology. Clones share one runtime, and separate runtimes share nothing.
///
/// Dropping the last clone and the last [`RunHandle`] starts a shutdown without waiting for it.
#[derive(Clone)]
pub struct Runtime {
    shared: Arc<Shared>,
}

/// What the clones of a [`Runtime`] share. The runs' own tasks do not hold it, so it is dropped
/// when the program lets go, even if runs are under way.
struct Shared {
    activations: Arc<Activations>,
    services: Services,
    topology: Topology,
    replies: ReplyQueue,
    channels: Arc<Hub>,
    _shutdown_on_drop: DropGuard,
}

impl Runtime {
    /// Begins to build a runtime.
    pub fn builder(topology: Topology) -> RuntimeBuilder {
        RuntimeBuilder {
            topology,
            supplied: Supplied::default(),
            progress: Arc::new(|_| {}),
        }
    }

    /// Runs a request until it ends or waits. Dropping the future does not cancel an accepted run.
    pub async fn run(&self, request: Request) -> Result<Outcome, Error> {
        // It is boxed so that what accepting needs is not kept for as long as the run takes.
        let run = Box::pin(self.submit(request)).await?;
        run.outcome().await
    }

    /// Accepts a request, and returns once it is on disk.
    ///
    /// A plain yes or no to a confirmation that the customer was just asked for is no new run. It
    /// decides that confirmation, and the handle is the waiting run's.
    pub async fn submit(&self, request: Request) -> Result<RunHandle, Error> {
        let activation = intake::submit(self.activations(), request).await?;
        Ok(self.handle(activation))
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
        let activation = decisions::decide(self.activations(), item, decision.ruling, None).await?;
        Ok(self.handle(activation))
    }

    /// Says something to a conversation's customer in a person's name.
    ///
    /// It answers the latest escalation, and closes the earlier messages that waited only for this
    /// person. With no escalation it is a run of its own. Replies are stored, and sent, in the
    /// order in which they were given.
    pub async fn reply(
        &self,
        conversation: &str,
        person: &str,
        text: &str,
    ) -> Result<Outcome, Error> {
        let _its_turn = self.shared.replies.enter(conversation).await;
        intake::reply(self.activations(), &conversation.into(), person, text, None).await
    }

    /// The same as [`Runtime::reply`], but a second call with this person's `idempotency_key` says
    /// nothing more, and returns the outcome of the first.
    pub async fn reply_once(
        &self,
        conversation: &str,
        person: &str,
        text: &str,
        idempotency_key: &str,
    ) -> Result<Outcome, Error> {
        let _its_turn = self.shared.replies.enter(conversation).await;
        let key = Some(idempotency_key);
        intake::reply(self.activations(), &conversation.into(), person, text, key).await
    }

    /// Cancels a run, here or in another process. Its drafts become void, and a write that has left
    /// is seen through first. A run that has ended stays as it is.
    pub async fn cancel(&self, run: &str) -> Result<Outcome, Error> {
        let run = RunId::from(run);
        self.store().signals().cancel(&run).await?;
        self.activations().wake(&run).outcome().await
    }

    /// Carries on a run that was interrupted, or whose model failed. Any other stays as it is.
    pub async fn resume(&self, run: &str) -> Result<Outcome, Error> {
        let run = records::load(self.store(), &run.into()).await?;
        // A run that settled with a stalled task has nothing to do until it is signalled.
        let has_stalled_task = run
            .tasks
            .iter()
            .any(|task| task.ending.is_none() && task.stalled.is_some());
        if run.settled.is_some() && has_stalled_task {
            self.store().signals().wake(&run.id).await?;
        }
        self.activations()
            .activate(&run.id, IfBusy::Leave)
            .outcome()
            .await
    }

    /// Starts every run that has something to do and no live owner: interrupted ones, those with a
    /// decision that was not carried out, and those whose draft has expired.
    ///
    /// It also learns from the runs that ended before they were learnt from. A program that stays
    /// up calls [`Runtime::keep_up`] instead.
    pub async fn resume_all(&self) -> Result<Vec<RunHandle>, Error> {
        let mut handles = Vec::new();
        for run in upkeep::adopt(self.activations(), u32::MAX).await? {
            handles.push(self.handle(self.activations().take_up(&run)));
        }
        Ok(handles)
    }

    /// Does a server's chores, until the future is dropped or the runtime shuts down.
    ///
    /// It carries on interrupted runs and those of dead nodes, lets drafts expire, starts the
    /// `[[schedules]]`, sends what `[notify]` asks for, answers the web channels, and keeps
    /// statistics up to date.
    pub async fn keep_up(&self) {
        let notifier = self.shared.services.notifier();
        tokio::join!(
            upkeep::keep_up(self.activations(), &notifier),
            channel::keep_up(&self.shared.channels)
        );
    }

    /// The channel with this name under `[channels]`.
    pub fn channel(&self, name: &str) -> Option<Channel> {
        Channel::find(&self.shared.channels, name)
    }

    /// Its topology, with the tools that its MCP servers have listed.
    pub fn topology(&self) -> &Topology {
        &self.shared.topology
    }

    /// Fails with the cause if a request could not be taken now: the runtime is shutting down, or
    /// its store is away, full, read-only or locked. It tries a write, and takes up to 4 seconds.
    pub async fn check_ready(&self) -> Result<(), Error> {
        let resources = self.activations().resources();
        if resources.draining.is_cancelled() {
            return Err(Error::ShuttingDown);
        }
        if !resources.owner.holds() {
            return Err(StoreError::Away("this node's lease has lapsed".into()).into());
        }
        Ok(resources.store.health().check().await?)
    }

    /// Whether it is not shutting down, and has not lost its lease on the store. Unlike
    /// [`Runtime::check_ready`], this does not ask the store.
    pub fn is_ready(&self) -> bool {
        let resources = self.activations().resources();
        !resources.draining.is_cancelled() && resources.owner.holds()
    }

    /// How many runs are queued or under way here.
    pub fn active_runs(&self) -> usize {
        self.activations().count()
    }

    /// Downloads and loads its local models now, which otherwise the first run waits for, and
    /// indexes its help articles, which otherwise the first search waits for.
    pub async fn prepare(&self) -> Result<(), Error> {
        self.activations().prepare_models().await?;
        let libraries = &self.shared.services.libraries;
        libraries.prepare().await.map_err(Error::Setup)
    }

    /// The runs, events, inbox and audit of its store.
    pub fn journal(&self) -> Journal {
        Journal::new(self.store().clone(), self.topology().clone())
    }

    /// Waits until no run is under way here, counting those that a decision on another run set
    /// going, and until their memories and cards are saved.
    pub async fn idle(&self) {
        self.activations().idle().await;
    }

    /// Stops taking requests, drops reads and model calls, and waits for the writes that have left.
    ///
    /// Unfinished runs are freed for [`Runtime::resume_all`], and their outcomes have the reason
    /// `interrupted`. A reflection is a model call too: to let it finish, wait for
    /// [`Runtime::idle`] first.
    pub async fn shutdown(&self) {
        let resources = self.activations().resources();
        resources.draining.cancel();
        self.idle().await;
        resources.kept_answers.log_as_lost();
        resources.owner.leave().await;
        tokio::join!(self.shared.services.close(), self.journal().close());
    }

    fn activations(&self) -> &Arc<Activations> {
        &self.shared.activations
    }

    fn store(&self) -> &Store {
        &self.activations().resources().store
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
    /// A program that keeps only this handle must not see its run interrupted.
    _runtime: Runtime,
}

impl RunHandle {
    /// The run's id.
    pub fn id(&self) -> &str {
        self.activation.run.as_str()
    }

    /// The outcome that it had when it was accepted, which needs no look at the store.
    pub fn accepted(&self) -> Outcome {
        RunState::new(self.activation.run.clone()).outcome()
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
