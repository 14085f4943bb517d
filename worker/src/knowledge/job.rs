//! What long work on an index needs: a way to be stopped, to show progress, and to take turns with
//! other processes.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use reach_shared::model::message::Progress;
use tokio_util::sync::CancellationToken;

use crate::model::OnProgress;

/// Work that ends sooner than this is not worth showing.
const QUIET_TIME: Duration = Duration::from_secs(1);
/// How often a process that waits for a lock tries it again.
const LOCK_RETRY: Duration = Duration::from_millis(50);

/// The work of bringing one library up to date.
#[derive(Clone)]
pub(super) struct Job {
    /// The name of the library's tool.
    pub tool: String,
    pub progress: OnProgress,
    /// It is cancelled when the runtime shuts down.
    pub stop: CancellationToken,
}

impl Job {
    /// Begins an activity, such as "Indexing", that has `total` bytes to get through.
    pub(super) fn begin(&self, activity: &str, total: u64) -> Meter {
        let activity = format!("{activity} the articles of {}", self.tool);
        Meter {
            report: self.progress.clone(),
            progress: Progress::new(activity, 0, total),
            began: Instant::now(),
            is_shown: false,
        }
    }

    /// Blocks until no other process holds the lock at `path`, and holds it until the file is
    /// dropped. The system also releases it when its holder dies, so it never goes stale.
    pub(super) fn lock(&self, path: &Path) -> io::Result<File> {
        let file = File::options().create(true).append(true).open(path)?;
        let mut meter = self.begin("Waiting for another process to index", 1);
        // A blocking lock could not be given up at a shutdown.
        while !self.stop.is_cancelled() {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_RETRY),
                Err(TryLockError::Error(error)) => return Err(error),
            }
            meter.advance(0);
        }
        Err(io::ErrorKind::Interrupted.into())
    }
}

/// Reports how far an activity has got, once it has taken a while. Dropping it ends the activity.
pub(super) struct Meter {
    report: OnProgress,
    progress: Progress,
    began: Instant,
    is_shown: bool,
}

impl Meter {
    pub(super) fn advance(&mut self, bytes: u64) {
        self.progress.done += bytes;
        if self.progress.done < self.progress.total && self.began.elapsed() >= QUIET_TIME {
            self.is_shown = true;
            (self.report)(self.progress.clone());
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if self.is_shown {
            self.progress.done = self.progress.total;
            (self.report)(self.progress.clone());
        }
    }
}

/// Does blocking work on a thread that is meant for it.
pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) => Err(error.to_string()),
    }
}
