//! The errors of the public API, sorted by who must act on them.

use reach_shared::topology::TopologyError;
use reach_worker::ModelError;
use reach_worker::learning::shelves::LookupError;

/// Why the runtime could not do what it was asked.
///
/// How a run went is never an error: that is its [`Outcome`](crate::Outcome).
///
/// ```
/// use agent_reach::{Error, Request};
///
/// # agent_reach::example::run("", async |runtime| {
/// match runtime.run(Request::new("")).await {
///     Err(Error::Invalid(cause)) => assert_eq!(cause, "the request is empty"),
///     other => panic!("{other:?}"),
/// }
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The topology is wrong.
    #[error(transparent)]
    Topology(#[from] TopologyError),
    /// The tools and models that the program supplies are not those that the topology declares.
    #[error("{0}")]
    Setup(String),
    /// The request or decision is wrong. Nothing was changed.
    #[error("{0}")]
    Invalid(String),
    /// There is no such run, inbox item or other record.
    #[error("{0}")]
    NotFound(String),
    /// The item had been decided already. Nothing was changed.
    #[error("{message}")]
    #[non_exhaustive]
    AlreadyDecided {
        /// How it was decided.
        message: String,
        /// The item's run.
        run: String,
    },
    /// Another person has the conversation. Nothing was changed.
    #[error("{by} has taken this conversation over; nothing was changed")]
    #[non_exhaustive]
    TakenOver {
        /// Who has it.
        by: String,
    },
    /// A run is under way, and must end or wait first.
    #[error("{0}")]
    Busy(String),
    /// The request was not accepted, because the queue is full.
    #[error("too many runs are queued; try again later, or raise `max_queued_runs` under [limits]")]
    Overloaded,
    /// The runtime has been shut down.
    #[error("the runtime is shutting down")]
    ShuttingDown,
    /// A model could not get ready, as when its download fails.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The journal could not be read or written. No write was sent after that.
    #[error(transparent)]
    Store(StoreError),
    /// The runtime itself has a fault. The run's journal is intact.
    #[error("a fault in Agent-Reach, which we would like to hear of: {0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn no_run(run: impl std::fmt::Display) -> Self {
        Self::NotFound(format!("there is no run `{run}`; `reach runs` lists them"))
    }

    /// A test run must not be carried on with the live tools, nor a live run with those of a test.
    pub(crate) fn of_another_topology(run: impl std::fmt::Display, topology: &str) -> Self {
        Self::Invalid(format!(
            "{run} is a run of the topology `{topology}`; name that file with --config, or cancel \
             the run. If this file was only renamed, put `name = \"{topology}\"` on its first line"
        ))
    }

    /// The store's error, after it has passed through a worker's lookup of memories or cards.
    pub(crate) fn lookup(error: LookupError) -> Self {
        match error {
            LookupError::Away(cause) => reach_store::StoreError::Away(cause).into(),
            LookupError::Failed(cause) => reach_store::StoreError::Failed(cause).into(),
        }
    }
}

#[doc(hidden)]
impl From<reach_store::StoreError> for Error {
    fn from(error: reach_store::StoreError) -> Self {
        Self::Store(StoreError(error))
    }
}

/// Why the journal could not be read or written.
///
/// ```
/// use agent_reach::Error;
///
/// # agent_reach::example::build("", async |builder| {
/// std::fs::create_dir(".reach")?;
/// std::fs::write(".reach/reach.db", "This is no database.")?;
/// let Err(Error::Store(error)) = builder.start().await else {
///     panic!("the store has opened");
/// };
/// assert!(error.to_string().contains("reach.db"));
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, thiserror::Error)]
#[error(transparent)]
pub struct StoreError(reach_store::StoreError);

impl StoreError {
    /// Whether the same request may work a moment later, because the database server is away, the
    /// store is full, read-only or locked, or another process has taken the run over.
    ///
    /// ```
    /// use agent_reach::Error;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// std::fs::create_dir(".reach")?;
    /// std::fs::write(".reach/reach.db", "This is no database.")?;
    /// let Err(Error::Store(error)) = builder.start().await else {
    ///     panic!("the store has opened");
    /// };
    /// assert!(!error.is_transient());
    /// # Ok(()) });
    /// ```
    pub fn is_transient(&self) -> bool {
        use reach_store::StoreError::{Away, Failed, Fenced, Newer, Open, Unwritable};
        match self.0 {
            Away(_) | Unwritable(_) | Fenced => true,
            Open { .. } | Newer { .. } | Failed(_) => false,
        }
    }
}
