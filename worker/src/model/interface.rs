//! What a model must be able to do.
//!
//! An embedding program implements [`Model`]. The runtime holds every model as a [`DynModel`],
//! which its own providers implement directly.

use std::sync::Arc;

use futures::future::BoxFuture;
use reach_shared::model::message::{ModelReply, ModelRequest, Progress};

use super::error::ModelError;

/// The temperature of a request that names none.
pub(super) const DEFAULT_TEMPERATURE: f64 = 0.1;

/// A callback that is told how far a model has got with getting ready.
pub type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;

/// A language model. The runtime adds retries, fallback, limits and the journal.
pub trait Model: Send + Sync + 'static {
    /// Makes one attempt at a reply. The future is dropped if the run no longer needs it.
    fn complete(
        &self,
        request: &ModelRequest,
    ) -> impl Future<Output = Result<ModelReply, ModelError>> + Send;
}

/// A function that builds the request anew each time that it is needed.
///
/// A prompt is most of a run's memory. Passing this in its place means that no prompt is held
/// while a request waits for its turn, for a retry or for the reply.
pub(crate) type BuildRequest<'a> = &'a (dyn Fn() -> ModelRequest + Sync);

/// [`Model`] in a form that can be a trait object.
pub(crate) trait DynModel: Send + Sync {
    /// Makes one attempt at a reply.
    fn complete<'a>(
        &'a self,
        prompter: BuildRequest<'a>,
    ) -> BoxFuture<'a, Result<ModelReply, ModelError>>;

    /// Does the slow work that comes before a first reply, such as a download.
    fn prepare<'a>(&'a self, _progress: &'a OnProgress) -> BoxFuture<'a, Result<(), ModelError>> {
        Box::pin(async { Ok(()) })
    }
}

impl<M: Model> DynModel for M {
    fn complete<'a>(
        &'a self,
        prompter: BuildRequest<'a>,
    ) -> BoxFuture<'a, Result<ModelReply, ModelError>> {
        Box::pin(async { Model::complete(self, &prompter()).await })
    }
}

/// What the embedding program runs around each attempt at a reply.
pub(crate) trait ModelHooks: Sync {
    /// It may change the request, or keep it from being sent.
    fn before<'a>(&'a self, request: &'a mut ModelRequest)
    -> BoxFuture<'a, Result<(), ModelError>>;

    /// It may change the reply, or keep it from being used.
    fn after<'a>(
        &'a self,
        request: &'a ModelRequest,
        reply: &'a mut ModelReply,
    ) -> BoxFuture<'a, Result<(), ModelError>>;
}
