//! `provider = "local"`.

use std::path::Path;

use futures::future::BoxFuture;
use reach_local::LocalModel;
use reach_shared::message::{ModelReply, ModelRequest};

use super::{DEFAULT_TEMPERATURE, DynModel, ModelError, OnProgress};

pub(super) struct Local(LocalModel);

impl Local {
    /// `model` is a folder, relative to the topology, or else a repository on the hub.
    pub(super) fn new(model: &str, folder: &Path) -> Self {
        let folder = folder.join(model);
        Self(match model {
            "" => LocalModel::new(reach_local::DEFAULT_MODEL),
            _ if folder.is_dir() => LocalModel::new(&folder.to_string_lossy()),
            _ => LocalModel::new(model),
        })
    }
}

impl DynModel for Local {
    fn complete<'a>(&'a self, request: &'a ModelRequest) -> BoxFuture<'a, Result<ModelReply, ModelError>> {
        let temperature = request.temperature.unwrap_or(DEFAULT_TEMPERATURE);
        Box::pin(
            async move { self.0.complete(request, temperature, request.max_tokens).await.map_err(ModelError::fatal) },
        )
    }

    fn prepare<'a>(&'a self, progress: &'a OnProgress) -> BoxFuture<'a, Result<(), ModelError>> {
        Box::pin(async move { self.0.prepare(progress.clone()).await.map_err(ModelError::fatal) })
    }
}
