//! Says where one model's files are, and guards them with a lock.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::files::is_plain_name;
use crate::settings::Settings;

/// How often a process that waits for the lock tries it again.
const LOCK_RETRY: Duration = Duration::from_millis(50);
const WAITING: &str = "Waiting for another process to prepare the model";

/// The folders of one model.
pub(super) struct Location {
    /// The model's folder in the cache.
    pub cached: PathBuf,
    /// The user's own folder, if the model is not from the hub. It is only ever read.
    pub user_folder: Option<PathBuf>,
    /// The folder of computed prompts, which all models share.
    pub prefixes: PathBuf,
}

impl Location {
    /// Fails if the model's name is neither a folder that exists nor a hub id.
    pub(super) fn of(settings: &Settings) -> Result<Self> {
        let cache = cache_folder(settings)?;
        let user_folder = as_folder(&settings.model);
        let name = match &user_folder {
            Some(folder) => {
                let hash = Sha256::digest(folder.as_os_str().as_encoded_bytes());
                format!("folder-{hash:.16x}")
            }
            None => name_for_hub_id(&settings.model)?,
        };
        Ok(Self {
            cached: cache.join("models").join(name),
            user_folder,
            prefixes: cache.join("prefixes"),
        })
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
    match dirs::cache_dir() {
        Some(systems) => Ok(systems.join("agent-reach")),
        None => Err(Error::Cache {
            path: "~".into(),
            reason: "there is no home folder".into(),
        }),
    }
}

/// The folder that `model` names, if any. Only an absolute path counts, so that a hub id means the
/// same in every working directory.
fn as_folder(model: &str) -> Option<PathBuf> {
    if !Path::new(model).is_absolute() {
        return None;
    }
    fs::canonicalize(model).ok().filter(|path| path.is_dir())
}

/// Turns `owner/name` into the name of its folder in the cache.
fn name_for_hub_id(model: &str) -> Result<String> {
    match model.split_once('/') {
        Some((owner, name)) if is_plain_name(owner) && is_plain_name(name) => {
            Ok(format!("{owner}--{name}"))
        }
        _ => Err(Error::UnknownModel(model.into())),
    }
}
