//! How an owner on SQLite shows that it is alive: it holds a lock on a file of its own.
//!
//! The system lets go of the lock when the process ends, so others know at once that it has died.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use reach_shared::private;

/// A locked file that is named after its owner. It is deleted when this is dropped.
#[derive(Debug)]
pub(crate) struct LockFile {
    path: PathBuf,
    /// The lock lasts as long as the file is open.
    _file: File,
}

impl LockFile {
    pub(crate) fn create(folder: &Path, owner: &str) -> io::Result<Self> {
        private::create_folder(folder)?;
        let path = folder.join(owner);
        let file = File::create_new(&path)?;
        file.lock()?;
        private::restrict(&path);
        Ok(Self { path, _file: file })
    }

    /// Has others take the owner for dead from now on.
    pub(crate) fn remove(&self) {
        // If this fails, the lock still ends with the process.
        let _ = fs::remove_file(&self.path);
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        self.remove();
    }
}

/// Whether an owner holds its lock. The file of one that does not is deleted.
///
/// When in doubt an owner counts as alive: a run that waits does less harm than one with two
/// owners.
pub(crate) fn is_locked(folder: &Path, owner: &str) -> bool {
    let path = folder.join(owner);
    let attempt = match File::open(&path) {
        Ok(file) => file.try_lock_shared(),
        Err(error) => return error.kind() != io::ErrorKind::NotFound,
    };
    match attempt {
        Ok(()) => {
            // Another process may have deleted it first.
            let _ = fs::remove_file(path);
            false
        }
        Err(TryLockError::WouldBlock | TryLockError::Error(_)) => true,
    }
}
