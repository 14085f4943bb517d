//! Which model to run, where to keep it and where to get it.
//!
//! The environment is read once, when a model is named. Tests fill in [`Settings`] themselves.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fmt};

/// The chat model used when none is named.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM3-3B";
/// The embedding model used when none is named.
pub const DEFAULT_EMBEDDER: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_READ_TIMEOUT: Duration = Duration::from_secs(60);

/// All that is needed to find or fetch one model.
pub(crate) struct Settings {
    /// A Hugging Face id, or the absolute path of a folder or a GGUF file.
    pub model: String,
    /// The cache folder, if not the system's.
    pub cache: Option<PathBuf>,
    /// The URL of the hub or of a mirror, without a slash at its end.
    pub endpoint: String,
    /// The hub's token, for a gated or private model.
    pub token: Option<String>,
    /// How long a download may stall.
    pub read_timeout: Duration,
}

impl Settings {
    pub(crate) fn from_env(model: &str) -> Self {
        let cache = env::var_os("REACH_CACHE_DIR").filter(|path| !path.is_empty());
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.into());
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|text| text.parse().ok());
        Self {
            model: model.into(),
            cache: cache.map(PathBuf::from),
            endpoint: endpoint.trim_end_matches('/').into(),
            token: variable("HF_TOKEN"),
            read_timeout: seconds.map_or(DEFAULT_READ_TIMEOUT, Duration::from_secs),
        }
    }
}

// This is written by hand to leave out the token, and the endpoint, which may hold a password.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("model", &self.model)
            .field("cache", &self.cache)
            .finish_non_exhaustive()
    }
}

/// An environment variable, trimmed. A blank one counts as not set.
fn variable(name: &str) -> Option<String> {
    match env::var(name).ok()?.trim() {
        "" => None,
        value => Some(value.to_owned()),
    }
}
