//! Which model to run, where to keep it and where to get it.
//!
//! The environment is read once, when a model is named. Tests fill in [`Settings`] themselves.

use std::env;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

/// The chat model used when none is named.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM3-3B";
/// The embedding model used when none is named.
pub const DEFAULT_EMBEDDER: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_READ_TIMEOUT: Duration = Duration::from_secs(60);

/// All that is needed to find or fetch one model. It is not `Debug`, since it holds secrets.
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
    /// How many threads compute, if not one for each processor.
    pub threads: Option<NonZeroUsize>,
    /// The name of the instructions to use, if not the fastest.
    pub cpu: Option<String>,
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
            threads: variable("CANDLE_NUM_THREADS").and_then(|text| text.parse().ok()),
            cpu: variable("REACH_CPU"),
        }
    }
}

/// An environment variable, trimmed. A blank one counts as not set.
fn variable(name: &str) -> Option<String> {
    match env::var(name).ok()?.trim() {
        "" => None,
        value => Some(value.to_owned()),
    }
}
