//! Finds out whether the store would take a run now.
//!
//! A store that is full, read-only or locked can still be read, so only a write shows it. The trial
//! writes a run and rolls back. Nothing is stored, and nobody who follows the store sees a change.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::db::{Durability, Pool, sql};
use crate::error::{Result, StoreError};
use crate::writer::handle::Writer;

/// A trial's result stands this long. Anyone may ask for it, and must not keep the store busy.
const STANDS_FOR: Duration = Duration::from_millis(250);

/// A store that stays locked this long counts as unwritable.
const TRIAL_LOCK_WAIT: Duration = Duration::from_secs(2);

/// A server that has not finished a trial by then is taken to be away.
const TRIAL_WITHIN: Duration = Duration::from_secs(4);

/// The size of the trial's event, which is that of a long run's journal.
const TRIAL_BYTES: usize = 128 << 10;

/// Tells whether the store can be written to.
#[derive(Debug, Clone)]
pub struct Health {
    pool: Pool,
    writer: Writer,
    /// Those who ask during a trial wait on this lock, and then share its result.
    latest: Arc<Mutex<Option<Trial>>>,
}

#[derive(Debug)]
struct Trial {
    ended: Instant,
    result: Result<()>,
}

impl Health {
    pub(crate) fn new(pool: Pool, writer: Writer) -> Self {
        Self {
            pool,
            writer,
            latest: Arc::default(),
        }
    }

    /// Fails with the cause if a run could not be stored now.
    pub async fn check(&self) -> Result<()> {
        let mut latest = self.latest.lock().await;
        if let Some(trial) = &*latest
            && trial.ended.elapsed() < STANDS_FOR
        {
            return trial.result.clone();
        }

        let commits = self.writer.commits();
        let mut result = match tokio::time::timeout(TRIAL_WITHIN, self.try_to_write()).await {
            Ok(result) => result,
            Err(_) => Err(StoreError::Away("it does not answer".into())),
        };
        // The trial may have waited for this process's own writer, which shows that all is well.
        if commits.has_changed().unwrap_or(false) {
            result = Ok(());
        }
        *latest = Some(Trial {
            ended: Instant::now(),
            result: result.clone(),
        });
        result
    }

    async fn try_to_write(&self) -> Result<()> {
        let wait_ms = TRIAL_LOCK_WAIT.as_millis();
        let mut db = self.pool.get().await?.waiting_at_most(TRIAL_LOCK_WAIT);
        if db.is_sqlite() {
            // Without room in its cache, SQLite must write to the disk before any commit.
            db.script("PRAGMA cache_size = 1").await?;
        }
        let mut db = db.begin(Durability::Synced).await?;
        if !db.is_sqlite() {
            db.script(&format!("SET LOCAL lock_timeout = {wait_ms}"))
                .await?;
        }

        let add_run = "INSERT INTO runs (id, status, seq, created_at, updated_at, needs, epoch)
                       VALUES ('', 'done', 1, 0, 0, '', 0) RETURNING n";
        let run: Option<i64> = sql(add_run).value(&mut db).await?;
        let add_event = "INSERT INTO events (run, seq, v, at, type, payload)
                         VALUES ($1, 1, 0, 0, 'run_accepted', $2)";
        sql(add_event)
            .bind(run)
            .bind(" ".repeat(TRIAL_BYTES))
            .run(&mut db)
            .await?;
        db.roll_back().await
    }
}
