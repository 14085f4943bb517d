//! Connects `provider = "local"` to the `reach-local` crate, which runs a model in this process.

use std::path::Path;

use futures::future::BoxFuture;
use reach_local::LocalModel;
use reach_shared::model::message::ModelReply;

use super::error::ModelError;
use super::interface::{BuildRequest, DEFAULT_TEMPERATURE, DynModel, OnProgress};

/// A chat model in this process.
pub(super) struct Local(LocalModel);

impl Local {
    pub(super) fn new(model: &str, topology_folder: &Path) -> Self {
        let name = resolve_name(model, reach_local::DEFAULT_MODEL, topology_folder);
        Self(LocalModel::new(&name))
    }
}

impl DynModel for Local {
    fn complete<'a>(
        &'a self,
        prompter: BuildRequest<'a>,
    ) -> BoxFuture<'a, Result<ModelReply, ModelError>> {
        let request = prompter();
        let temperature = request.temperature.unwrap_or(DEFAULT_TEMPERATURE);
        Box::pin(async move {
            self.0
                .complete(&request, temperature, request.max_tokens)
                .await
                .map_err(classify)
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

/// Turns a table's `model` into the name that `reach-local` takes.
///
/// It is a file or a folder if one of that name exists relative to the topology, and otherwise a
/// repository on the hub.
pub(super) fn resolve_name(model: &str, default: &str, topology_folder: &Path) -> String {
    if model.is_empty() {
        return default.into();
    }
    let path = topology_folder.join(model);
    // A missing `models/small.gguf` has the form of a hub id, but is not meant as one.
    let is_meant_as_file = model.ends_with(".gguf") && !model.contains(':');
    if path.exists() || is_meant_as_file {
        path.to_string_lossy().into_owned()
    } else {
        model.into()
    }
}

/// Tells an overflow, which folding may mend, from the failures that no retry would.
fn classify(error: reach_local::Error) -> ModelError {
    match error {
        reach_local::Error::ContextOverflow { .. } => ModelError::overflow(error),
        _ => ModelError::fatal(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_a_path_if_that_exists_or_is_a_gguf_file() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
        for path in ["src/model", "Cargo.toml", "models/missing.gguf"] {
            assert_eq!(
                Path::new(&resolve_name(path, "", folder)),
                folder.join(path)
            );
        }
        for id in ["owner/name", "owner/name:Q4_K_M", "owner/name:small.gguf"] {
            assert_eq!(resolve_name(id, "", folder), id);
        }
    }
}
