//! Says where one model's files are, and guards them with a lock.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};
use sha2::{Digest, Sha256};

use super::weights;
use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::files::{self, is_plain_name};
use crate::gguf::names::{self, Models};
use crate::settings::Settings;

/// How often a process that waits for the lock tries it again.
const LOCK_RETRY: Duration = Duration::from_millis(50);
const WAITING: &str = "Waiting for another process to prepare the model";

/// Where a model comes from. The user's own files are only ever read.
pub(super) enum Origin {
    /// The user's folder of safetensors.
    Folder(PathBuf),
    /// The user's GGUF file, or the parts into which it is split.
    Gguf(Vec<PathBuf>),
    Hub {
        /// This has the form `owner/name`.
        repository: String,
        /// Names one of the repository's GGUF files.
        quantisation: Option<String>,
    },
}

/// The files and folders of one model.
pub(super) struct Location {
    pub origin: Origin,
    /// The model's folder in the cache.
    pub cached: PathBuf,
    /// The folder of computed prompts, which all models share.
    pub prefixes: PathBuf,
}

impl Location {
    /// Fails if the model's name is neither a path that exists nor a hub id.
    pub(super) fn of(settings: &Settings) -> Result<Self> {
        let cache = cache_folder(settings)?;
        let origin = Origin::of(&settings.model)?;
        Ok(Self {
            cached: cache.join("models").join(origin.name_in_cache()),
            prefixes: cache.join("prefixes"),
            origin,
        })
    }

    /// The file of a chat model's quantised weights.
    pub(super) fn weights(&self) -> PathBuf {
        self.cached.join(weights::FILE_NAME)
    }

    /// Waits until no other process writes to the model's folder in the cache, and creates it.
    ///
    /// The lock lasts until the returned file is dropped. The system also releases it when its
    /// holder dies, so it never goes stale.
    pub(super) fn lock(&self, caller: &Caller) -> Result<File> {
        fs::create_dir_all(&self.cached).map_err(Error::cache(&self.cached))?;
        let path = self.cached.join("lock");
        let file = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(&path)
            .map_err(Error::cache(&path))?;

        // A blocking lock could not be given up when the caller stops waiting.
        let try_lock = || match file.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(Error::cache(&path)(error)),
        };
        if !try_lock()? {
            caller.report(WAITING, 0, 1);
            while !try_lock()? {
                caller.check()?;
                thread::sleep(LOCK_RETRY);
            }
            caller.report(WAITING, 1, 1);
        }
        Ok(file)
    }
}

fn cache_folder(settings: &Settings) -> Result<PathBuf> {
    if let Some(configured) = &settings.cache {
        return Ok(configured.clone());
    }
    match choose_native_strategy() {
        Ok(folders) => Ok(folders.cache_dir().join("agent-reach")),
        Err(_) => Err(Error::Cache {
            path: "~".into(),
            reason: "there is no home folder".into(),
        }),
    }
}

impl Origin {
    /// Only an absolute path counts as one, so that a hub id means the same in every working
    /// directory.
    fn of(model: &str) -> Result<Self> {
        let path = Path::new(model);
        if path.is_absolute() && path.is_dir() {
            Self::of_folder(path)
        } else if path.is_absolute() && path.is_file() {
            Ok(Self::of_gguf(path))
        } else {
            Self::of_hub_id(model).ok_or_else(|| Error::UnknownModel(model.into()))
        }
    }

    fn of_folder(folder: &Path) -> Result<Self> {
        let folder = fs::canonicalize(folder).map_err(|error| Error::bad_file(folder, error))?;
        let models = Models::among(files::names_in(&folder)?, &folder.to_string_lossy());
        if models.is_empty() || files::shards_in(&folder).is_ok() {
            return Ok(Self::Folder(folder));
        }
        Ok(Self::of_gguf(&folder.join(models.only()?)))
    }

    fn of_gguf(first: &Path) -> Self {
        let name = first.file_name().unwrap_or_default().to_string_lossy();
        let mut parts = Vec::new();
        for part in names::parts(&name) {
            // Links are followed last, since the hub's own cache links each name to a hash.
            let path = first.with_file_name(part);
            parts.push(fs::canonicalize(&path).unwrap_or(path));
        }
        Self::Gguf(parts)
    }

    /// Reads `owner/name` or `owner/name:quantisation`.
    fn of_hub_id(model: &str) -> Option<Self> {
        let (repository, quantisation) = match model.split_once(':') {
            Some((repository, quantisation)) => (repository, Some(quantisation)),
            None => (model, None),
        };
        let (owner, name) = repository.split_once('/')?;
        if !is_plain_name(owner) || !is_plain_name(name) || !quantisation.is_none_or(is_plain_name)
        {
            return None;
        }
        Some(Self::Hub {
            repository: repository.into(),
            quantisation: quantisation.map(String::from),
        })
    }

    fn name_in_cache(&self) -> String {
        let hash =
            |path: &Path| hex::encode(&Sha256::digest(path.as_os_str().as_encoded_bytes())[..8]);
        match self {
            Self::Folder(folder) => format!("folder-{}", hash(folder)),
            Self::Gguf(parts) => format!("gguf-{}", hash(&parts[0])),
            Self::Hub {
                repository,
                quantisation,
            } => {
                let name = repository.replace('/', "--");
                match quantisation {
                    Some(quantisation) => format!("{name}--{}", quantisation.to_lowercase()),
                    None => name,
                }
            }
        }
    }
}
