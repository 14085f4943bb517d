//! A model that follows a script, so that a topology can be tested without a provider.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use reach_shared::model::message::{ModelReply, ModelRequest};

use super::error::ModelError;
use super::interface::Model;

/// Gives the reply to a request, knowing how many requests came before it.
type Script = dyn Fn(&ModelRequest, usize) -> Result<ModelReply, ModelError> + Send + Sync;

/// A model that says what a test tells it to, and remembers what it was asked. Clones share both.
#[derive(Clone)]
pub struct ScriptedModel {
    script: Arc<Script>,
    requests: Arc<Mutex<Vec<ModelRequest>>>,
}

impl ScriptedModel {
    /// Gives these replies in turn, and fails if it is asked for more.
    pub fn new(replies: impl IntoIterator<Item = ModelReply>) -> Self {
        let replies: Vec<_> = replies.into_iter().collect();
        Self::with_script(Arc::new(move |_request, turn| match replies.get(turn) {
            Some(reply) => Ok(reply.clone()),
            None => Err(ModelError::fatal("the script has run out of replies")),
        }))
    }

    /// Works each reply out from its request, which suits tasks that run side by side or are
    /// resumed.
    pub fn from_fn(
        reply: impl Fn(&ModelRequest) -> Result<ModelReply, ModelError> + Send + Sync + 'static,
    ) -> Self {
        Self::with_script(Arc::new(move |request, _turn| reply(request)))
    }

    /// The requests so far, oldest first.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.lock_requests().clone()
    }

    fn with_script(script: Arc<Script>) -> Self {
        Self {
            script,
            requests: Arc::default(),
        }
    }

    fn lock_requests(&self) -> MutexGuard<'_, Vec<ModelRequest>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Model for ScriptedModel {
    async fn complete(&self, request: &ModelRequest) -> Result<ModelReply, ModelError> {
        // The lock is released before the script runs, since a script may block or panic.
        let turn = {
            let mut requests = self.lock_requests();
            requests.push(request.clone());
            requests.len() - 1
        };
        (self.script)(request, turn)
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptedModel").finish_non_exhaustive()
    }
}
