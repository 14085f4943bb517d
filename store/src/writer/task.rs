//! The writer's loop, which decides when a batch is committed.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, mpsc, watch};
use tokio::time::Instant;

use super::batch::Batch;
use super::job::Job;
use super::transaction;
use crate::db::Pool;
use crate::error::{Result, StoreError};
use crate::lease::Lease;

/// How long events that nobody waits for are held back, so that they can share a commit.
const LINGER: Duration = Duration::from_millis(50);
/// While commits have this many appends, they begin no closer together than [`BUSY_PACE`]. Much of
/// a commit's cost is fixed, and a run that waits on models does not notice.
const BUSY_JOBS: usize = 8;
const BUSY_PACE: Duration = Duration::from_millis(10);
/// How long a batch is tried again while the database is away, so that a restart of the database
/// costs no write its result.
const OUTAGE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// The receiving end of a [`Writer`](super::handle::Writer).
pub(super) struct WriterTask {
    pub pool: Pool,
    pub queue: mpsc::UnboundedReceiver<Job>,
    /// Is notified when somebody waits for a job in the queue.
    pub awaited: Arc<Notify>,
    /// Changes after each batch that has been committed.
    pub committed: watch::Sender<()>,
}

impl WriterTask {
    /// Commits batch after batch, until every handle has been dropped.
    pub(super) async fn run(mut self) {
        let mut earliest = Instant::now();
        while let Some(first) = self.queue.recv().await {
            let latest = Instant::now() + LINGER;
            let batch = self.gather(first, earliest, latest).await;

            earliest = Instant::now();
            if batch.jobs.len() >= BUSY_JOBS {
                earliest += BUSY_PACE;
            }
            let leases = self.commit(&batch, latest + OUTAGE).await;

            for (index, job) in batch.jobs.into_iter().enumerate() {
                job.finish(match &leases {
                    Ok(leases) => Ok(leases[index]),
                    Err(error) => Err(error.clone()),
                });
            }
            if leases.is_ok() {
                self.committed.send_replace(());
            }
        }
    }

    /// Takes jobs until the batch is full or due.
    ///
    /// It is due at `earliest` if anybody waits for it, and otherwise at `latest`.
    async fn gather(&mut self, first: Job, earliest: Instant, latest: Instant) -> Batch {
        let mut batch = Batch::default();
        batch.add(first);
        loop {
            while !batch.is_full()
                && let Ok(next) = self.queue.try_recv()
            {
                batch.add(next);
            }
            let due = if batch.is_awaited { earliest } else { latest };
            if batch.is_full() || Instant::now() >= due {
                return batch;
            }
            if batch.is_awaited {
                tokio::time::sleep_until(due).await;
            } else {
                // Whichever comes first, the next turn of the loop sees it.
                let _ = tokio::time::timeout_at(due, self.awaited.notified()).await;
            }
        }
    }

    /// Commits a batch, and tries again until `give_up_at` while the database is away.
    ///
    /// If a try went through although its answer was lost, the next is refused, and the batch's
    /// runs are then read back from the journal.
    async fn commit(&self, batch: &Batch, give_up_at: Instant) -> Result<Vec<Option<Lease>>> {
        loop {
            match transaction::commit(&self.pool, &batch.jobs).await {
                Err(StoreError::Away(_)) if Instant::now() < give_up_at => {
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                leases => return leases,
            }
        }
    }
}
