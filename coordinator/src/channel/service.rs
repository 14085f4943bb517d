//! [`Service`], which is all that the runtime needs of an adapter to reach a service's customers.

use std::pin::Pin;
use std::time::Duration;

use reach_worker::Retry;
use serde_json::Value;

use super::message::Message;

/// A wait doubles only so often. A customer is waiting, so with the default backoff a message is
/// tried every four minutes, and is in the inbox within the hour.
const DOUBLINGS: u32 = 9;

/// A request to a service that is under way.
///
/// ```
/// use agent_reach::channel::Pending;
///
/// # agent_reach::example::build("", async |builder| {
/// fn send(text: &str) -> Pending<'_, usize> {
///     Box::pin(async move { Ok(text.len()) })
/// }
///
/// assert_eq!(send("Hello").await?, 5);
/// # Ok(()) });
/// ```
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, Failure>> + Send + 'a>>;

/// A service through which customers write. [`Channel::connect`](super::Channel::connect) sees to
/// order, retries and failures, so each method makes one attempt, within a time limit of its own.
///
/// ```
/// # use agent_reach::example::saying;
/// use agent_reach::channel::{Failure, Outgoing, Pending, Service};
/// use serde_json::{Value, json};
///
/// # agent_reach::example::run(agent_reach::example::BOT, async |runtime| {
/// struct Printer(tokio::sync::Notify);
///
/// impl Service for Printer {
///     fn parts(&self, outgoing: &Outgoing) -> Vec<Value> {
///         vec![json!({"to": outgoing.address, "text": outgoing.message.text})]
///     }
///
///     fn send<'a>(&'a self, part: &'a Value) -> Pending<'a, ()> {
///         Box::pin(async move {
///             println!("{part}");
///             self.0.notify_one();
///             Ok(())
///         })
///     }
///
///     fn fetch<'a>(&'a self, _photo: &'a str) -> Pending<'a, Vec<u8>> {
///         Box::pin(async { Err(Failure::lasting("it has no photos")) })
///     }
/// }
///
/// let printer = Printer(tokio::sync::Notify::new());
/// let bot = runtime.channel("bot").unwrap();
/// bot.contact("chat-7", &json!(7), None).receive(saying("Hello")).await?;
/// tokio::select! {
///     () = bot.connect(&printer) => panic!("the runtime has shut down"),
///     () = printer.0.notified() => {}
/// }
/// # Ok(()) });
/// ```
pub trait Service: Send + Sync {
    /// The requests that bring a message to its customer, in order. They must be the same each time,
    /// because after a failure only those are sent that have not arrived.
    fn parts(&self, outgoing: &Outgoing) -> Vec<Value>;

    /// Sends one of those.
    fn send<'a>(&'a self, part: &'a Value) -> Pending<'a, ()>;

    /// Downloads one of a message's [`remote_photos`](super::Incoming::remote_photos).
    fn fetch<'a>(&'a self, photo: &'a str) -> Pending<'a, Vec<u8>>;
}

/// A message on its way to a service.
///
/// ```
/// # use agent_reach::example::saying;
/// use serde_json::json;
///
/// # agent_reach::example::run(agent_reach::example::BOT, async |runtime| {
/// let bot = runtime.channel("bot").unwrap();
/// let chat = bot.contact("chat-7", &json!(7), None);
/// chat.receive(saying("Hello")).await?;
/// # let outgoing = agent_reach::example::outgoing(&bot).await?;
/// assert_eq!(outgoing.address, 7);
/// assert_eq!(outgoing.message.text, "Hello.");
/// # Ok(()) });
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Outgoing {
    /// Its number in the outbox. Each attempt has the same.
    pub delivery: i64,
    /// What the adapter gave as its chat's address.
    pub address: Value,
    /// What the customer is to see.
    pub message: Message,
    /// If the conversation goes to the service's own agents, a summary for them alone.
    pub hand_over: Option<String>,
    /// It is an answer of the workers, but the service's own agents have taken the conversation
    /// while it was being worked out. Only they are to see it.
    pub is_withheld: bool,
}

/// Why a request to a service did not work.
///
/// ```
/// use agent_reach::channel::Failure;
///
/// let failure = |status: u16| match status {
///     429 | 500.. => Failure::passing(format!("HTTP {status}"), None),
///     _ => Failure::lasting(format!("HTTP {status}")),
/// };
/// assert_eq!(failure(503).to_string(), "HTTP 503");
/// ```
#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    cause: String,
    may_pass: bool,
    retry_after: Option<Duration>,
}

impl Failure {
    /// The same request may work later, though not before `retry_after`.
    ///
    /// ```
    /// use agent_reach::channel::Failure;
    ///
    /// assert_eq!(Failure::passing("no connection", None).to_string(), "no connection");
    /// ```
    pub fn passing(cause: impl Into<String>, retry_after: Option<Duration>) -> Self {
        Self {
            cause: cause.into(),
            may_pass: true,
            retry_after,
        }
    }

    /// The service has refused, and would refuse again.
    ///
    /// ```
    /// use agent_reach::channel::Failure;
    ///
    /// assert_eq!(Failure::lasting("the bot was blocked").retry_after(), None);
    /// ```
    pub fn lasting(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            may_pass: false,
            retry_after: None,
        }
    }

    /// The wait that the service has asked for.
    ///
    /// ```
    /// use std::time::Duration;
    /// use agent_reach::channel::Failure;
    ///
    /// let wait = Some(Duration::from_secs(30));
    /// assert_eq!(Failure::passing("too many requests", wait).retry_after(), wait);
    /// ```
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// How long to wait after so many failures, if another attempt could work.
    pub(super) fn wait(&self, backoff: Duration, failures: u32) -> Option<Duration> {
        if !self.may_pass {
            return None;
        }
        let failures = failures.min(DOUBLINGS);
        Some(Retry { backoff, failures }.wait(self.retry_after))
    }
}
