//! The types in which a run tells what it came to, and what waits for a person.

/// The reply to a request, from [`Runtime::run`](crate::Runtime::run).
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::Status;
///
/// # agent_reach::example::run("", async |runtime| {
/// let outcome = runtime.run(customer("Refund A-1, 20")).await?;
/// assert_eq!(outcome.status, Status::Done);
/// assert_eq!(outcome.actions.len(), 1);
/// // Only this part may be passed on to the customer.
/// assert_eq!(outcome.for_customer().answer, outcome.answer);
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::Outcome;

/// Why [`Outcome::output`] or [`Outcome::output_of`] has no value of that type.
///
/// ```
/// # use agent_reach::Topology;
/// # use agent_reach::example::customer;
/// use agent_reach::build::WorkerBuilder;
/// use agent_reach::OutputError;
///
/// # agent_reach::example::build("", async |builder| {
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Triage {
///     topic: String,
/// }
///
/// let triage = WorkerBuilder::new("triage", "Name the topic.").output::<Triage>();
/// # let runtime = agent_reach::example::start(Topology::builder("shop", ".").worker(triage)).await?;
/// let outcome = runtime.run(customer("Money back, please.")).await?;
/// assert_eq!(outcome.output::<Triage>()?.topic, "refund");
/// assert_eq!(outcome.output_of::<Triage>("triage")?.topic, "refund");
/// assert!(matches!(outcome.output::<u32>(), Err(OutputError::Mismatch(_))));
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::OutputError;

/// The `status` of an [`Outcome`] or a [`Task`].
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::Status;
///
/// # agent_reach::example::run("", async |runtime| {
/// let outcome = runtime.run(customer("Refund A-1, 120")).await?;
/// assert_eq!(outcome.status, Status::Waiting);
/// assert_eq!(outcome.status.as_str(), "waiting");
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::Status;

/// One of an [`Outcome`]'s `actions`.
///
/// ```
/// # use agent_reach::example::customer;
/// # agent_reach::example::run("", async |runtime| {
/// let outcome = runtime.run(customer("Refund A-1, 20")).await?;
/// assert_eq!(outcome.actions[0].result, "20 paid back for A-1");
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::Action;

/// The result of [`Outcome::for_customer`].
///
/// ```
/// # use agent_reach::example::customer;
/// # agent_reach::example::run("", async |runtime| {
/// let view = runtime.run(customer("Refund A-1, 120")).await?.for_customer();
/// assert!(!serde_json::to_string(&view)?.contains("It is over 100."));
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::CustomerView;

/// One of an [`Outcome`]'s `pending`, or of [`Journal::inbox`](crate::Journal::inbox).
///
/// ```
/// # use agent_reach::example::customer;
/// # agent_reach::example::run("", async |runtime| {
/// let waiting = runtime.run(customer("Refund A-1, 120")).await?;
/// let draft = &waiting.pending[0];
/// assert_eq!(draft.tool.as_deref(), Some("refund"));
/// assert_eq!(draft.input, "Refund A-1, 120");
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::InboxItem;

/// The `kind` of an [`InboxItem`].
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::ItemKind;
///
/// # agent_reach::example::run("", async |runtime| {
/// // The bank does not say what became of this refund.
/// let waiting = runtime.run(customer("Refund A-9, 20")).await?;
/// let doubt = &waiting.pending[0];
/// assert_eq!(doubt.kind, ItemKind::UnknownOutcome);
/// assert_eq!(doubt.kind.as_str(), "unknown_outcome");
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::ItemKind;

/// The `undelivered` of an [`InboxItem`].
///
/// ```
/// # use agent_reach::example::saying;
/// use agent_reach::InboxFilter;
/// use serde_json::json;
///
/// # agent_reach::example::run(agent_reach::example::BOT, async |runtime| {
/// let bot = runtime.channel("bot").unwrap();
/// let chat = bot.contact("chat-7", &json!(7), None);
/// chat.receive(saying("Hello")).await?;
/// # let outgoing = agent_reach::example::outgoing(&bot).await?;
/// chat.report_failure(outgoing.message.seq, "The bot was blocked.").await?;
/// let items = runtime.journal().inbox(InboxFilter::default()).await?;
/// assert_eq!(items[0].undelivered.as_ref().unwrap().to, "channels.bot");
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::Undelivered;

/// One of an [`InboxItem`]'s `caps`.
///
/// ```
/// # use agent_reach::example::customer;
/// # agent_reach::example::run(agent_reach::example::CAP, async |runtime| {
/// let outcome = runtime.run(customer("Refund A-1, 60")).await?;
/// let cap = &outcome.pending[0].caps[0];
/// assert_eq!(cap.to_string(), "0 of 50 used within 24h, and this call adds 60");
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::controls::CapUse;

/// The figures of a [`CapUse`].
///
/// ```
/// use agent_reach::Amount;
/// use serde_json::json;
///
/// let amounts = [Amount::try_from(json!(0.1))?, Amount::try_from(json!("0.2"))?];
/// let sum: Amount = amounts.into_iter().sum();
/// assert_eq!(sum.to_string(), "0.3");
/// assert_eq!(Amount::ONE.millionths(), 1_000_000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
pub use reach_shared::amount::Amount;

/// One of [`Switches::list`](crate::Switches::list).
///
/// ```
/// # agent_reach::example::run("", async |runtime| {
/// let switches = runtime.journal().switches();
/// switches.hold(Some("refund"), "Lin", None).await?;
/// assert_eq!(switches.list().await?[0].to_string(), "Lin holds every write of `refund`");
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::controls::Switch;

/// One of [`Journal::tasks`](crate::Journal::tasks).
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::Status;
///
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// let tasks = runtime.journal().tasks(&run).await?;
/// assert_eq!(tasks[0].status, Status::Done);
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::Task;

/// One of a [`Task`]'s `calls`.
///
/// ```
/// # use agent_reach::example::customer;
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// let tasks = runtime.journal().tasks(&run).await?;
/// assert_eq!(tasks[0].calls[0].ok, Some(true));
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::CallSummary;

/// The `hypothesis` of a [`Task`].
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::Depth;
///
/// # agent_reach::example::run("", async |runtime| {
/// let outcome = runtime.run(customer("Why is A-1 late?").depth(Depth::Ralph)).await?;
/// let tasks = runtime.journal().tasks(&outcome.run).await?;
/// assert_eq!(tasks[1].hypothesis.as_ref().unwrap().premise, "It has left");
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::Hypothesis;

/// One part of an [`Outcome`]'s `evidence`.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::Depth;
///
/// # agent_reach::example::run("", async |runtime| {
/// let outcome = runtime.run(customer("Why is A-1 late?").depth(Depth::Ralph)).await?;
/// assert_eq!(outcome.evidence[0].tool.as_deref(), Some("track"));
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::Evidence;

/// The `standing` of a [`Hypothesis`] or of [`Evidence`].
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{Depth, Standing};
///
/// # agent_reach::example::run("", async |runtime| {
/// let outcome = runtime.run(customer("Why is A-1 late?").depth(Depth::Ralph)).await?;
/// assert_eq!(outcome.evidence[0].standing, Some(Standing::Accepted));
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::Standing;

/// One of an [`Outcome`]'s `exhibits`.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::Depth;
///
/// # agent_reach::example::run("", async |runtime| {
/// let outcome = runtime.run(customer("Why is A-1 late?").depth(Depth::Ralph)).await?;
/// assert_eq!(outcome.exhibits[0].columns, ["state", "days"]);
/// # Ok(()) });
/// ```
///
pub use reach_shared::exhibit::Exhibit;

/// The `kind` of an [`Exhibit`].
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{Depth, ExhibitKind};
///
/// # agent_reach::example::run("", async |runtime| {
/// let outcome = runtime.run(customer("Why is A-1 late?").depth(Depth::Ralph)).await?;
/// assert_eq!(outcome.exhibits[0].kind, ExhibitKind::Table);
/// # Ok(()) });
/// ```
///
pub use reach_shared::exhibit::ExhibitKind;

/// One of [`Exhibit::files`].
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{Depth, Exhibit};
///
/// # agent_reach::example::run("", async |runtime| {
/// let outcome = runtime.run(customer("Why is A-1 late?").depth(Depth::Ralph)).await?;
/// let files = Exhibit::files(&outcome.exhibits);
/// assert!(files[0].content.contains("shipped,2"));
/// # Ok(()) });
/// ```
///
pub use reach_shared::exhibit::ExhibitFile;

/// One of an [`Outcome`]'s `sources`.
///
/// ```
/// # use agent_reach::example::customer;
/// # #[cfg(feature = "knowledge")]
/// # agent_reach::example::run(agent_reach::example::HELP, async |runtime| {
/// let outcome = runtime.run(customer("How do returns work?")).await?;
/// assert_eq!(outcome.sources[0].source, "help/returns.md");
/// # Ok(()) });
/// ```
///
pub use reach_shared::article::Source;
