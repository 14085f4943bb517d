//! What can go wrong with a local model. Each message ends with what the user can do about it.

use std::io;
use std::path::{Path, PathBuf};

use crate::settings::DEFAULT_MODEL;

/// Why the in-process model could not get ready or reply.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The name is neither a path nor a hub id.
    #[error(
        "`{0}` is neither a file, a folder nor a Hugging Face id; \
         give a path that exists, or an id like `owner/name` or `owner/name:Q4_K_M`"
    )]
    UnknownModel(String),
    /// The hub refused: the repository is unknown, private or gated.
    #[error(
        "{url} answered {status}; check the model's name and that it has safetensors or GGUF files, \
         and if it is gated or private, accept its licence and set HF_TOKEN"
    )]
    Refused {
        /// What was asked for.
        url: String,
        /// The HTTP status.
        status: u16,
    },
    /// The network or the hub failed.
    #[error(
        "could not download {url}: {reason}; \
         try again to resume, or set HF_ENDPOINT to a mirror of huggingface.co"
    )]
    Download {
        /// What was asked for.
        url: String,
        /// What went wrong.
        reason: String,
    },
    /// The cache's disk is full.
    #[error(
        "no space left for {}; free some, or set REACH_CACHE_DIR to a folder on a larger disk",
        .0.display()
    )]
    NoSpace(PathBuf),
    /// The cache cannot be read or written.
    #[error(
        "cannot use {}: {reason}; set REACH_CACHE_DIR to a folder that you can write to",
        path.display()
    )]
    Cache {
        /// The file or folder.
        path: PathBuf,
        /// What went wrong.
        reason: String,
    },
    /// One of the model's own files is missing or damaged.
    #[error(
        "cannot read {}: {reason}; \
         a model needs an intact GGUF file, or config.json, tokenizer.json and *.safetensors, \
         so fetch it again",
        path.display()
    )]
    BadFile {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        reason: String,
    },
    /// The model is of a kind that does not run here.
    #[error(
        "this model cannot run in-process: {0}; \
         choose an instruct model of the Llama, Qwen, Granite or SmolLM families, such as \
         {DEFAULT_MODEL}, \
         or serve this one behind an OpenAI-compatible API"
    )]
    UnsupportedModel(String),
    /// A GGUF file is quantised in a way that cannot be read.
    #[error(
        "{0} has a quantisation that cannot be read in-process; \
         choose one such as Q8_0, Q6_K, Q5_K_M, Q4_K_M, Q4_0 or F16"
    )]
    UnsupportedQuantisation(String),
    /// The name fits none of the GGUF files of a folder or a repository, or several.
    #[error(
        "{problem}; give the path of a file, or `owner/name:FILE` on the hub; \
         its GGUF files are [{}]",
        files.join(", ")
    )]
    UnclearGguf {
        /// What was looked for, and where.
        problem: String,
        /// The files that there are.
        files: Vec<String>,
    },
    /// `REACH_CPU` names instructions that this processor lacks.
    #[error(
        "REACH_CPU is `{name}`, which this processor lacks; leave it unset, or choose from {}",
        available.join(", ")
    )]
    UnknownCpu {
        /// What it names.
        name: String,
        /// What it could name.
        available: Vec<&'static str>,
    },
    /// The prompt leaves no room for a reply.
    #[error(
        "the prompt has {tokens} tokens and the model's context holds {limit}; \
         shorten the instructions, tools or conversation, or use a larger model"
    )]
    ContextOverflow {
        /// Tokens in the prompt.
        tokens: usize,
        /// Tokens that the model can hold.
        limit: usize,
    },
    /// A schema cannot be turned into a grammar.
    #[error("the local model cannot follow the schema of {of}: {reason}; simplify that schema")]
    UnsupportedSchema {
        /// Whose schema it is.
        of: String,
        /// What went wrong.
        reason: String,
    },
    /// A fault in this crate or below it. Later requests are not affected.
    #[error("the local model failed: {0}; try again, and report a bug if it recurs")]
    Internal(String),
}

impl Error {
    /// Gives the conversion for an I/O error on `path` in the cache, to pass to `map_err`.
    pub(crate) fn cache(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::NoSpace(path.into()),
            _ => Self::Cache {
                path: path.into(),
                reason: error.to_string(),
            },
        }
    }

    pub(crate) fn bad_file(path: &Path, reason: impl ToString) -> Self {
        Self::BadFile {
            path: path.into(),
            reason: reason.to_string(),
        }
    }

    pub(crate) fn internal(reason: impl ToString) -> Self {
        Self::Internal(reason.to_string())
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
