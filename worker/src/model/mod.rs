//! Models: the trait, its providers, and the rules for asking again.

mod embed;
mod hosted;
#[cfg(feature = "local")]
mod local;
mod route;
mod scripted;
mod text_calls;
mod throttle;
mod unanswered;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use embed::Embedder;
use futures::future::BoxFuture;
use reach_shared::model::message::{ModelReply, ModelRequest, Progress};
pub(crate) use route::{Answered, Endpoint, Route};
pub use scripted::ScriptedModel;
pub(crate) use throttle::Throttle;
pub use unanswered::Unanswered;

const DEFAULT_TEMPERATURE: f64 = 0.1;

/// Is told how far a model has got with getting ready.
pub type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;

/// A language model. The runtime adds retries, fallback, limits and the journal.
pub trait Model: Send + Sync + 'static {
    /// Makes one attempt at a reply. The future is dropped if the run no longer needs it.
    fn complete(
        &self,
        request: &ModelRequest,
    ) -> impl Future<Output = Result<ModelReply, ModelError>> + Send;
}

/// Makes a request anew each time. A prompt is most of a run's memory, and need not be kept while it waits.
pub(crate) type Prompter<'a> = &'a (dyn Fn() -> ModelRequest + Sync);

/// [`Model`] in a form that can be boxed.
pub(crate) trait DynModel: Send + Sync {
    fn complete<'a>(
        &'a self,
        request: Prompter<'a>,
    ) -> BoxFuture<'a, Result<ModelReply, ModelError>>;

    fn prepare<'a>(&'a self, _: &'a OnProgress) -> BoxFuture<'a, Result<(), ModelError>> {
        Box::pin(async { Ok(()) })
    }
}

impl<M: Model> DynModel for M {
    fn complete<'a>(
        &'a self,
        request: Prompter<'a>,
    ) -> BoxFuture<'a, Result<ModelReply, ModelError>> {
        Box::pin(async { Model::complete(self, &request()).await })
    }
}

/// Why a model gave no reply.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    message: String,
    retryable: bool,
    /// The provider is up, and asks for patience.
    throttled: bool,
    /// A shorter prompt may work.
    overflowed: bool,
    retry_after: Option<Duration>,
}

impl ModelError {
    /// The same request may work later. It is retried with backoff, and then the `fallback` models are tried.
    pub fn retryable(message: impl fmt::Display) -> Self {
        Self {
            retryable: true,
            ..Self::fatal(message)
        }
    }

    /// The provider asks for patience, as with a 429. It is retried no sooner than `retry_after`, and does not count
    /// towards the model's breaker.
    pub fn throttled(message: impl fmt::Display, retry_after: Option<Duration>) -> Self {
        Self {
            throttled: true,
            retry_after,
            ..Self::retryable(message)
        }
    }

    /// Asking again would not help. The run ends `failed`, and can be resumed once the cause is mended.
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
}
