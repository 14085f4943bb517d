//! The words of a topology, and what is found when one is checked.

/// The error of [`Topology::load`](crate::Topology::load).
///
/// ```
/// use agent_reach::Topology;
///
/// let error = Topology::parse("[workers.desk]\ntool = []", "agents.toml").unwrap_err();
/// assert!(error.to_string().contains("agents.toml:2"));
/// ```
///
pub use reach_shared::topology::TopologyError;

/// A tool's `permission`, from the least to the strictest.
///
/// ```
/// use agent_reach::Permission;
///
/// assert!(Permission::Read < Permission::Write);
/// assert_eq!(Permission::Approval.as_str(), "approval");
/// ```
///
pub use reach_shared::topology::Permission;

/// A tool's `approver`.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::Approver;
///
/// # agent_reach::example::run("", async |runtime| {
/// let outcome = runtime.run(customer("Cancel A-1").conversation("chat-1")).await?;
/// assert_eq!(outcome.pending[0].approver, Approver::Customer);
/// assert_eq!(Approver::Customer.as_str(), "customer");
/// # Ok(()) });
/// ```
///
pub use reach_shared::topology::Approver;

/// A worker's `depth`, or a request's.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::Depth;
///
/// # agent_reach::example::run("", async |runtime| {
/// let outcome = runtime.run(customer("Hello").depth(Depth::React)).await?;
/// assert!(outcome.evidence.is_empty());
/// assert_eq!(Depth::React.as_str(), "react");
/// # Ok(()) });
/// ```
///
pub use reach_shared::topology::Depth;

/// The `role` of a key under `[server]`.
///
/// ```
/// # use agent_reach::example::KEY;
/// use agent_reach::Role;
///
/// # agent_reach::example::run(agent_reach::example::KEYS, async |runtime| {
/// assert_eq!(runtime.topology().key_holder(KEY).unwrap().role, Role::Operator);
/// # Ok(()) });
/// ```
///
pub use reach_shared::topology::Role;

/// The result of [`Topology::split`](crate::Topology::split).
///
/// ```
/// use agent_reach::Split;
///
/// # agent_reach::example::run("", async |runtime| {
/// assert_eq!(runtime.topology().split(), Split::Direct);
/// assert_eq!(Split::Direct.as_str(), "direct");
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::Split;

/// One result of [`RuntimeBuilder::probe`](crate::RuntimeBuilder::probe).
///
/// ```
/// # agent_reach::example::build("", async |builder| {
/// let probes = builder.probe().await?;
/// assert_eq!(probes[0].table, "models.default");
/// # Ok(()) });
/// ```
///
pub use reach_worker::Probe;

/// One result of [`Knowledge::search`](crate::Knowledge::search).
///
/// ```
/// # #[cfg(feature = "knowledge")]
/// # agent_reach::example::build(agent_reach::example::HELP, async |builder| {
/// let found = builder.knowledge("search_help").await?.search("returns").await?;
/// assert!(found[0].text.contains("30 days"));
/// # Ok(()) });
/// ```
///
pub use reach_shared::article::Found;

/// One result of [`Topology::survey_articles`](crate::Topology::survey_articles).
///
/// ```
/// # #[cfg(feature = "knowledge")]
/// # agent_reach::example::run(agent_reach::example::HELP, async |runtime| {
/// let surveys = runtime.topology().survey_articles()?;
/// assert_eq!(surveys["search_help"].passages, 1);
/// # Ok(()) });
/// ```
///
pub use reach_shared::article::Survey;

/// One of a [`Survey`]'s `unreadable`.
///
/// ```
/// # #[cfg(feature = "knowledge")]
/// # agent_reach::example::run(agent_reach::example::HELP, async |runtime| {
/// std::fs::write("help/broken.pdf", "This is no PDF.")?;
/// let surveys = runtime.topology().survey_articles()?;
/// assert_eq!(surveys["search_help"].unreadable[0].source, "help/broken.pdf");
/// # Ok(()) });
/// ```
///
pub use reach_shared::article::Unreadable;

/// Prepares JSON that a program reads for a request's context.
///
/// ```
/// use agent_reach::quote_long_numbers;
///
/// let json = quote_long_numbers(r#"{"id": 123456789012345678901234567890, "n": 1}"#);
/// assert_eq!(json, r#"{"id": "123456789012345678901234567890", "n": 1}"#);
/// ```
///
pub use reach_shared::long_number::quote_all as quote_long_numbers;
