//! The error of one attempt at a reply. How it was made tells the route what to do next.

use std::fmt;
use std::time::Duration;

/// Why a model gave no reply.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub(super) message: String,
    /// The same request may work later.
    pub(super) retryable: bool,
    /// The provider is up, and asks for patience.
    pub(super) throttled: bool,
    /// A shorter prompt may work.
    pub(super) overflowed: bool,
    /// The least wait that the provider asks for.
    pub(super) retry_after: Option<Duration>,
}

impl ModelError {
    /// The same request may work later. It is retried with backoff, and then the `fallback` models
    /// are tried.
    pub fn retryable(message: impl fmt::Display) -> Self {
        Self {
            retryable: true,
            ..Self::fatal(message)
        }
    }

    /// The provider asks for patience, as with a 429. It is retried no sooner than `retry_after`,
    /// and does not count towards the model's breaker.
    pub fn throttled(message: impl fmt::Display, retry_after: Option<Duration>) -> Self {
        Self {
            throttled: true,
            retry_after,
            ..Self::retryable(message)
        }
    }

    /// Asking again would not help. The run ends `failed`, and can be resumed once the cause is
    /// mended.
    pub fn fatal(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            retryable: false,
            throttled: false,
            overflowed: false,
            retry_after: None,
        }
    }

    /// The prompt does not fit the model's context. It is folded further, and sent again.
    pub fn overflow(message: impl fmt::Display) -> Self {
        Self {
            overflowed: true,
            ..Self::fatal(message)
        }
    }

    /// Whether the provider seems to be down. One that refuses or throttles a request is up.
    pub(super) fn is_outage(&self) -> bool {
        self.retryable && !self.throttled
    }
}
