//! The error of one attempt at a reply. How it was made tells the route what to do next.

use std::fmt;
use std::time::Duration;

/// Why a model gave no reply.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub(super) message: String,
    pub(super) kind: ErrorKind,
    /// The least wait that the provider asks for.
    pub(super) retry_after: Option<Duration>,
}

/// What could still lead to a reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ErrorKind {
    /// The provider seems to be down, and the same request may work later.
    Outage,
    /// The provider is up, and asks for patience.
    Throttled,
    /// The account has no money left, or the provider wants no retry. Another model may answer.
    Exhausted,
    /// A shorter prompt may work.
    Overflow,
    /// Nothing will, until someone mends the cause.
    Fatal,
}

impl ModelError {
    /// The same request may work later. It is retried with backoff, and then the `fallback` models
    /// are tried.
    pub fn retryable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Outage, message)
    }

    /// The provider asks for patience, as with a 429. It is retried no sooner than `retry_after`,
    /// and does not count towards the model's breaker.
    pub fn throttled(message: impl fmt::Display, retry_after: Option<Duration>) -> Self {
        Self {
            retry_after,
            ..Self::new(ErrorKind::Throttled, message)
        }
    }

    /// The account's balance is empty. The `fallback` models are tried at once.
    pub fn exhausted(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Exhausted, message)
    }

    /// Asking again would not help. The run ends `failed`, and can be resumed once the cause is
    /// mended.
    pub fn fatal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Fatal, message)
    }

    /// The prompt does not fit the model's context. It is folded further, and sent again.
    pub fn overflow(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Overflow, message)
    }

    pub(super) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            kind,
            retry_after: None,
        }
    }

    /// The same error, worded so that nobody looks for its cause at the provider.
    pub(super) fn of_a_hook(mut self) -> Self {
        self.message = format!("stopped by a hook: {}", self.message);
        self
    }

    /// Whether the provider seems to be down. One that refuses or throttles a request is up.
    pub(super) fn is_outage(&self) -> bool {
        self.kind == ErrorKind::Outage
    }

    /// Whether the same request may work later.
    pub(super) fn may_pass(&self) -> bool {
        matches!(self.kind, ErrorKind::Outage | ErrorKind::Throttled)
    }
}
