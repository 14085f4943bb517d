//! A model for tests.

use std::sync::{Arc, Mutex, PoisonError};

use reach_shared::model::message::{ModelReply, ModelRequest};

use super::{Model, ModelError};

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
        let replies = Vec::from_iter(replies);
        Self::with_script(move |_, turn| {
            replies
                .get(turn)
                .cloned()
                .ok_or_else(|| ModelError::fatal("the script has run out of replies"))
        })
    }

    /// Works each reply out from its request, which suits tasks that run side by side or are resumed.
    pub fn from_fn(
        reply: impl Fn(&ModelRequest) -> Result<ModelReply, ModelError> + Send + Sync + 'static,
    ) -> Self {
        Self::with_script(move |request, _| reply(request))
    }

    fn with_script(
        script: impl Fn(&ModelRequest, usize) -> Result<ModelReply, ModelError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            script: Arc::new(script),
            requests: Arc::default(),
        }
    }

    /// The requests so far, oldest first.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.requests
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

impl Model for ScriptedModel {
    async fn complete(&self, request: &ModelRequest) -> Result<ModelReply, ModelError> {
        let turn = {
            let mut requests = self.requests.lock().unwrap_or_else(PoisonError::into_inner);
            requests.push(request.clone());
            requests.len() - 1
        };
        (self.script)(request, turn)
    }
}

impl std::fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ScriptedModel").finish_non_exhaustive()
    }
}
