//! `provider = "local"`.

use std::path::Path;

use futures::future::BoxFuture;
use reach_local::LocalModel;
use reach_shared::model::message::ModelReply;

use super::{DEFAULT_TEMPERATURE, DynModel, ModelError, OnProgress, Prompter};

pub(super) struct Local(LocalModel);

/// `model` is a folder, relative to the topology, or else a repository on the hub.
pub(super) fn locate(model: &str, default: &str, folder: &Path) -> String {
    match folder.join(model) {
        _ if model.is_empty() => default.into(),
        folder if folder.is_dir() => folder.to_string_lossy().into_owned(),
        _ => model.into(),
    }
}

impl Local {
    pub(super) fn new(model: &str, folder: &Path) -> Self {
        Self(LocalModel::new(&locate(
            model,
            reach_local::DEFAULT_MODEL,
            folder,
        )))
    }
}

fn sort(error: reach_local::Error) -> ModelError {
    match error {
        reach_local::Error::ContextOverflow { .. } => ModelError::overflow(error),
        _ => ModelError::fatal(error),
    }
}

impl DynModel for Local {
    fn complete<'a>(
        &'a self,
        request: Prompter<'a>,
    ) -> BoxFuture<'a, Result<ModelReply, ModelError>> {
        let request = request();
        let temperature = request.temperature.unwrap_or(DEFAULT_TEMPERATURE);
        Box::pin(async move {
            self.0
                .complete(&request, temperature, request.max_tokens)
                .await
                .map_err(sort)
        })
    }

    fn prepare<'a>(&'a self, progress: &'a OnProgress) -> BoxFuture<'a, Result<(), ModelError>> {
        Box::pin(async move {
            self.0
                .prepare(progress.clone())
                .await
                .map_err(ModelError::fatal)
        })
    }
}
