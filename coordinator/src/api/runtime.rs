//! The runtime as a program sees it: a builder, a handle that can be cloned, and a handle for each
//! run.

use std::fmt;
use std::sync::Arc;

use reach_shared::clock::Clock;
use reach_shared::id::RunId;
use reach_shared::journal::outcome::Outcome;
use reach_shared::journal::state::RunState;
use reach_shared::model::message::Progress;
use reach_store::{Seeding, Store, StoreError};
use reach_worker::{Agents, Hook, Model, OnProgress, Probe, Services, Supplied, Tool};
use tokio_util::sync::DropGuard;

use super::decision::Decision;
use super::event_stream::EventStream;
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
///
/// ```
/// use agent_reach::build::WorkerBuilder;
/// use agent_reach::model::ScriptedModel;
/// use agent_reach::{Runtime, RuntimeBuilder, Topology};
///
/// # agent_reach::example::build("", async |builder| {
/// let desk = WorkerBuilder::new("desk", "Help customers.");
/// let topology = Topology::builder("shop", ".").worker(desk).build()?;
/// let builder: RuntimeBuilder = Runtime::builder(topology);
/// let runtime = builder.model("default", ScriptedModel::new([])).start().await?;
/// assert!(runtime.is_ready());
/// # Ok(()) });
/// ```
#[must_use]
pub struct RuntimeBuilder {
    topology: Topology,
    supplied: Supplied,
    progress: OnProgress,
    clock: Clock,
}

impl RuntimeBuilder {
    /// Supplies a tool that the topology declares without a backend.
    ///
    /// ```
    /// # use agent_reach::example::{customer, Order};
    /// use agent_reach::{Permission, Tool};
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let track = Tool::new("track", "Finds a parcel.", Permission::Read, |order: Order, _| async move {
    ///     Ok(format!("{} is in Wuhan", order.order_id))
    /// });
    /// let runtime = builder.tool(track).start().await?;
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// assert_eq!(runtime.journal().desk().calls(&run).await?[0].result, "A-1 is in Wuhan");
    /// # Ok(()) });
    /// ```
    pub fn tool(mut self, tool: Tool) -> Self {
        self.supplied.tool(tool);
        self
    }

    /// Supplies the model declared as `[models.NAME]`, whatever its `provider`.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::model::{ModelReply, ScriptedModel};
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let model = ScriptedModel::new([ModelReply::text("Good morning.")]);
    /// let runtime = builder.model("default", model).start().await?;
    /// let outcome = runtime.run(customer("Hello")).await?;
    /// assert_eq!(outcome.answer.as_deref(), Some("Good morning."));
    /// # Ok(()) });
    /// ```
    pub fn model(mut self, name: impl Into<String>, model: impl Model) -> Self {
        self.supplied.model(name.into(), model);
        self
    }

    /// Adds a hook around each call of a model or a tool. It runs after those added before it.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::model::{ModelError, ModelReply, ModelRequest};
    /// use agent_reach::Hook;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// struct Shouting;
    ///
    /// impl Hook for Shouting {
    ///     async fn after_model(&self, _: &ModelRequest, reply: &mut ModelReply) -> Result<(), ModelError> {
    ///         reply.text = reply.text.to_uppercase();
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let runtime = builder.hook(Shouting).start().await?;
    /// assert_eq!(runtime.run(customer("Hello")).await?.answer.as_deref(), Some("HELLO."));
    /// # Ok(()) });
    /// ```
    pub fn hook(mut self, hook: impl Hook) -> Self {
        self.supplied.hook(hook);
        self
    }

    /// Has the runtime go by a clock that a test can set.
    ///
    /// ```
    /// # use agent_reach::example::{customer, DAY};
    /// use std::time::UNIX_EPOCH;
    /// use agent_reach::Clock;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let runtime = builder.clock(Clock::starting_at(UNIX_EPOCH + 365 * DAY)).start().await?;
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let frames = runtime.journal().replay(&run).await?;
    /// assert!(frames[0].prompt.contains("1971-01-01"));
    /// # Ok(()) });
    /// ```
    pub fn clock(mut self, clock: Clock) -> Self {
        self.clock = clock;
        self
    }

    /// Sets who is told how the local model's download and first load are going, which happen
    /// before the first run, and how the indexing of help articles is.
    ///
    /// ```
    /// # agent_reach::example::build("", async |builder| {
    /// let builder = builder.on_progress(|progress| {
    ///     eprintln!("{}: {} of {}", progress.activity, progress.done, progress.total);
    /// });
    /// builder.start().await?.prepare().await?;
    /// # Ok(()) });
    /// ```
    pub fn on_progress(mut self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.progress = Arc::new(report);
        self.supplied.progress = Some(self.progress.clone());
        self
    }

    /// Starts the MCP servers, opens the store and starts the runtime. It resumes nothing by
    /// itself: see [`Runtime::resume_all`].
    ///
    /// ```
    /// # agent_reach::example::build("", async |builder| {
    /// let runtime = builder.start().await?;
    /// assert!(runtime.resume_all().await?.is_empty());
    /// # Ok(()) });
    /// ```
    pub async fn start(self) -> Result<Runtime, Error> {
        let Connected { services, topology } =
            setup::connect(self.topology.0, self.supplied).await?;
        let agents = Agents::new(&topology, &services, None).map_err(Error::Setup)?;
        let store = Store::open(&topology.store_url())
            .await?
            .with_clock(self.clock);
        setup::seed_cards(&store, &topology, Seeding::Match).await?;
        let activations = setup::start(topology.clone(), agents, store, self.progress).await?;

        let shared = Shared {
            replies: ReplyQueue::default(),
            channels: Hub::new(activations.clone()),
            _shutdown_on_drop: activations.resources().draining.clone().drop_guard(),
            activations,
            services,
            topology: Topology(topology, self.topology.1),
        };
        Ok(Runtime {
            shared: Arc::new(shared),
        })
    }

    /// Starts no runtime, but asks each model for one short reply and each MCP server for its
    /// tools.
    ///
    /// ```
    /// # agent_reach::example::build("", async |builder| {
    /// let probes = builder.probe().await?;
    /// assert!(probes.iter().all(|probe| probe.ok));
    /// # Ok(()) });
    /// ```
    pub async fn probe(mut self) -> Result<Vec<Probe>, Error> {
        let topology = &self.topology.0;
        let missing = self.supplied.stand_in_for_custom_models(topology);
        let services = Services::new(topology, self.supplied).map_err(Error::Setup)?;
        let found = reach_worker::probe(&services, topology, &missing, &self.progress).await;
        services.close().await;
        Ok(found)
    }

    /// Starts no runtime, but indexes the help articles of one tool so that they can be searched.
    ///
    /// ```
    /// # #[cfg(feature = "knowledge")]
    /// # agent_reach::example::build(agent_reach::example::HELP, async |builder| {
    /// let help = builder.knowledge("search_help").await?;
    /// assert_eq!(help.search("returns").await?[0].title, "Returns");
    /// # Ok(()) });
    /// ```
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
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::eval::{Case, Options};
    /// use agent_reach::Topology;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let topology = Topology::load("agents.toml")?;
    /// let case = Case::new(&topology, customer("Refund A-1, 20"), "size(actions) == 1")?;
    /// let report = builder.evaluate(&[case], Options::default(), |_| ()).await?;
    /// assert_eq!(report.completion_rate, 1.0);
    /// # Ok(()) });
    /// ```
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
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{Runtime, Status};
///
/// # agent_reach::example::run("", async |runtime| {
/// let shared: Runtime = runtime.clone();
/// let task = tokio::spawn(async move { shared.run(customer("Hello")).await });
/// assert_eq!(task.await??.status, Status::Done);
/// # Ok(()) });
/// ```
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
    ///
    /// ```
    /// use agent_reach::build::WorkerBuilder;
    /// use agent_reach::model::{ModelReply, ScriptedModel};
    /// use agent_reach::{Request, Runtime, Status, Topology};
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let desk = WorkerBuilder::new("desk", "Help customers.");
    /// let topology = Topology::builder("shop", ".").worker(desk).build()?;
    /// let model = ScriptedModel::new([ModelReply::text("Hello.")]);
    /// let runtime = Runtime::builder(topology).model("default", model).start().await?;
    /// assert_eq!(runtime.run(Request::new("Hi")).await?.status, Status::Done);
    /// # Ok(()) });
    /// ```
    pub fn builder(topology: Topology) -> RuntimeBuilder {
        let mut supplied = Supplied::default();
        for tool in topology.1.iter() {
            supplied.tool(tool.clone());
        }
        RuntimeBuilder {
            topology,
            supplied,
            clock: Clock::default(),
            progress: Arc::new(|_| {}),
        }
    }

    /// Runs a request until it ends or waits. Dropping the future does not cancel an accepted run.
    ///
    /// ```
    /// use agent_reach::Request;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let request = Request::new("Where is A-1?").context("customer_id", "c-1");
    /// let outcome = runtime.run(request).await?;
    /// assert_eq!(outcome.answer.as_deref(), Some("It has shipped."));
    /// # Ok(()) });
    /// ```
    pub async fn run(&self, request: Request) -> Result<Outcome, Error> {
        // It is boxed so that what accepting needs is not kept for as long as the run takes.
        let run = Box::pin(self.submit(request)).await?;
        run.outcome().await
    }

    /// Accepts a request, and returns once it is on disk.
    ///
    /// A plain yes or no to a confirmation that the customer was just asked for is no new run. It
    /// decides that confirmation, and the handle is the waiting run's.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.submit(customer("Where is A-1?")).await?;
    /// // The run is on disk, so its id can be handed out.
    /// assert_eq!(runtime.journal().summary(run.id()).await?.run, run.id());
    /// # Ok(()) });
    /// ```
    pub async fn submit(&self, request: Request) -> Result<RunHandle, Error> {
        let activation = intake::submit(self.activations(), request).await?;
        Ok(self.handle(activation))
    }

    /// Decides an inbox item, and carries its run on until it ends or waits again.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::{Decision, Status};
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let waiting = runtime.run(customer("Refund A-1, 120")).await?;
    /// let draft = &waiting.pending[0];
    /// let outcome = runtime.decide(&draft.id, Decision::approve().by("Lin")).await?;
    /// assert_eq!(outcome.status, Status::Done);
    /// # Ok(()) });
    /// ```
    pub async fn decide(&self, item: &str, decision: Decision) -> Result<Outcome, Error> {
        self.submit_decision(item, decision).await?.outcome().await
    }

    /// Decides an inbox item, and returns once the decision is on disk.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Decision;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let waiting = runtime.run(customer("Refund A-1, 120")).await?;
    /// let draft = &waiting.pending[0];
    /// let run = runtime.submit_decision(&draft.id, Decision::approve()).await?;
    /// assert_eq!(run.id(), draft.run);
    /// # Ok(()) });
    /// ```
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
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("I want a person.").conversation("chat-1")).await?;
    /// let outcome = runtime.reply("chat-1", "Lin", "Lin here.").await?;
    /// assert_eq!(outcome.answer.as_deref(), Some("Lin here."));
    /// # Ok(()) });
    /// ```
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
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Hello").conversation("chat-1")).await?;
    /// let first = runtime.reply_once("chat-1", "Lin", "Lin here.", "click-1").await?;
    /// let again = runtime.reply_once("chat-1", "Lin", "Lin here.", "click-1").await?;
    /// assert_eq!(again.run, first.run);
    /// # Ok(()) });
    /// ```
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
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Status;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let waiting = runtime.run(customer("Refund A-1, 120")).await?;
    /// let draft = &waiting.pending[0];
    /// assert_eq!(runtime.cancel(&draft.run).await?.status, Status::Cancelled);
    /// # Ok(()) });
    /// ```
    pub async fn cancel(&self, run: &str) -> Result<Outcome, Error> {
        let run = RunId::from(run);
        self.store().signals().cancel(&run).await?;
        self.activations().wake(&run).outcome().await
    }

    /// Carries on a run that was interrupted, or whose model failed. Any other stays as it is.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::model::{ModelError, ScriptedModel};
    /// use agent_reach::Status;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let down = ScriptedModel::from_fn(|_| Err(ModelError::fatal("the key is wrong")));
    /// let runtime = builder.model("default", down).start().await?;
    /// let failed = runtime.run(customer("Hello")).await?;
    /// runtime.shutdown().await;
    ///
    /// # let mended = agent_reach::example::builder()?.start().await?;
    /// assert_eq!(mended.resume(&failed.run).await?.status, Status::Done);
    /// # Ok(()) });
    /// ```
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
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// for run in runtime.resume_all().await? {
    ///     println!("{} is {}", run.id(), run.outcome().await?.status);
    /// }
    /// # Ok(()) });
    /// ```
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
    /// `[[schedules]]`, sends what `[notify]` asks for, answers the web channels, deletes what is
    /// older than `[store] keep`, and keeps statistics up to date.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// let upkeep = runtime.clone();
    /// let chores = tokio::spawn(async move { upkeep.keep_up().await });
    /// runtime.shutdown().await;
    /// chores.await?;
    /// # Ok(()) });
    /// ```
    pub async fn keep_up(&self) {
        let notifier = self.shared.services.notifier();
        tokio::join!(
            upkeep::keep_up(self.activations(), &notifier),
            channel::keep_up(&self.shared.channels)
        );
    }

    /// The channel with this name under `[channels]`.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// assert!(runtime.channel("site").is_some());
    /// # Ok(()) });
    /// ```
    pub fn channel(&self, name: &str) -> Option<Channel> {
        Channel::find(&self.shared.channels, name)
    }

    /// Its topology, with the tools that its MCP servers have listed.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// assert_eq!(runtime.topology().workers()[0].name, "desk");
    /// # Ok(()) });
    /// ```
    pub fn topology(&self) -> &Topology {
        &self.shared.topology
    }

    /// Fails with the cause if a request could not be taken now: the runtime is shutting down, or
    /// its store is away, full, read-only or locked. It tries a write, and takes up to 4 seconds.
    ///
    /// ```
    /// use agent_reach::Error;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.check_ready().await?;
    /// runtime.shutdown().await;
    /// assert!(matches!(runtime.check_ready().await, Err(Error::ShuttingDown)));
    /// # Ok(()) });
    /// ```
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
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// assert!(runtime.is_ready());
    /// runtime.shutdown().await;
    /// assert!(!runtime.is_ready());
    /// # Ok(()) });
    /// ```
    pub fn is_ready(&self) -> bool {
        let resources = self.activations().resources();
        !resources.draining.is_cancelled() && resources.owner.holds()
    }

    /// How many runs are queued or under way here.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Refund A-1, 120")).await?;
    /// runtime.idle().await;
    /// // A run that waits for a person is only rows in the store.
    /// assert_eq!(runtime.active_runs(), 0);
    /// # Ok(()) });
    /// ```
    pub fn active_runs(&self) -> usize {
        self.activations().count()
    }

    /// Downloads and loads its local models now, which otherwise the first run waits for, and
    /// indexes its help articles, which otherwise the first search waits for.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.prepare().await?;
    /// # Ok(()) });
    /// ```
    pub async fn prepare(&self) -> Result<(), Error> {
        self.activations().prepare_models().await?;
        let libraries = &self.shared.services.libraries;
        libraries.prepare().await.map_err(Error::Setup)
    }

    /// The runs, events, inbox and audit of its store.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::RunFilter;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// assert_eq!(runtime.journal().runs(RunFilter::default()).await?.len(), 1);
    /// # Ok(()) });
    /// ```
    pub fn journal(&self) -> Journal {
        Journal::new(self.store().clone(), self.topology().clone())
    }

    /// Waits until no run is under way here, counting those that a decision on another run set
    /// going, and until their memories and cards are saved.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::MemoryFilter;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.submit(customer("Where is A-1?")).await?;
    /// runtime.idle().await;
    /// assert_eq!(runtime.journal().memories(MemoryFilter::default()).await?.len(), 1);
    /// # Ok(()) });
    /// ```
    pub async fn idle(&self) {
        self.activations().idle().await;
    }

    /// Stops taking requests, drops reads and model calls, and waits for the writes that have left.
    ///
    /// Unfinished runs are freed for [`Runtime::resume_all`], and their outcomes have the reason
    /// `interrupted`. A reflection is a model call too: to let it finish, wait for
    /// [`Runtime::idle`] first.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Error;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.shutdown().await;
    /// assert!(matches!(runtime.run(customer("Hello")).await, Err(Error::ShuttingDown)));
    /// # Ok(()) });
    /// ```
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
            runtime: self.clone(),
        }
    }
}

/// A run that is under way. Dropping it does not cancel the run.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{RunHandle, Status};
///
/// # agent_reach::example::run("", async |runtime| {
/// let run: RunHandle = runtime.submit(customer("Hello")).await?;
/// let id = run.id().to_owned();
/// drop(run);
/// runtime.idle().await;
/// assert_eq!(runtime.journal().outcome(&id).await?.status, Status::Done);
/// # Ok(()) });
/// ```
pub struct RunHandle {
    activation: Arc<Activation>,
    /// A program that keeps only this handle must not see its run interrupted.
    runtime: Runtime,
}

impl RunHandle {
    /// The run's id.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.submit(customer("Hello")).await?;
    /// assert_eq!(run.outcome().await?.run, run.id());
    /// # Ok(()) });
    /// ```
    pub fn id(&self) -> &str {
        self.activation.run.as_str()
    }

    /// The outcome that it had when it was accepted, which needs no look at the store.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Status;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.submit(customer("Hello")).await?;
    /// assert_eq!(run.accepted().status, Status::Queued);
    /// # Ok(()) });
    /// ```
    pub fn accepted(&self) -> Outcome {
        RunState::new(self.activation.run.clone()).outcome()
    }

    /// The run's events from its first, typed, until it ends or waits.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::EventKind;
    /// use futures::TryStreamExt;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.submit(customer("Where is A-1?")).await?;
    /// let mut events = run.events();
    /// let mut tools = Vec::new();
    /// while let Some(event) = events.try_next().await? {
    ///     if let EventKind::CallStarted { call, .. } = event.kind {
    ///         tools.push(call.tool);
    ///     }
    /// }
    /// assert_eq!(tools, ["track"]);
    /// # Ok(()) });
    /// ```
    pub fn events(&self) -> EventStream {
        let events = self.runtime.journal().events(self.id(), 0);
        EventStream::until_over(events, self.activation.clone())
    }

    /// Waits until the run ends or waits.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Status;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.submit(customer("Refund A-1, 120")).await?;
    /// assert_eq!(run.outcome().await?.status, Status::Waiting);
    /// # Ok(()) });
    /// ```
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
