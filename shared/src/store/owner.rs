//! One owner per run. An owner holds a lock on a file of its own, so the system says at once when it has died.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use super::{Result, Store, StoreError, lock_folder};
use crate::id::RunId;
use crate::time::Millis;

/// A runtime, as the store knows it.
#[derive(Debug)]
pub struct Owner {
    id: String,
    path: PathBuf,
    _lock: File,
}

impl Owner {
    pub fn id(&self) -> &str {
        &self.id
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

/// The right to append to one run, until someone else claims it.
#[derive(Debug, Clone, Copy)]
pub struct Lease {
    pub(super) n: i64,
    pub(super) epoch: i64,
}

#[derive(Debug, Clone, Copy)]
pub enum Claim {
    Won(Lease),
    /// A live owner has it.
    Busy,
    /// It has nothing to do, or does not exist.
    Idle,
}

#[derive(Debug, Clone)]
pub enum Turn {
    Taken,
    /// This run of the conversation goes first.
    After(RunId),
}

/// Whether a run has something to do. `?1` is the time.
macro_rules! has_work {
    () => {
        "(status IN ('queued', 'running') OR attention > 0 OR n IN (SELECT run FROM inbox WHERE expires_at <= ?1))"
    };
}

/// When in doubt an owner counts as alive: a run that waits does less harm than one with two owners.
fn is_alive(folder: &Path, owner: &str) -> bool {
    let path = folder.join(owner);
    match File::open(&path).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => {
            let _ = std::fs::remove_file(path);
            false
        }
        Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => true,
        Err(error) => error.kind() != std::io::ErrorKind::NotFound,
    }
}

impl Store {
    pub fn new_owner(&self, random: u64) -> Result<Owner> {
        let (id, folder) = (format!("{}-{random:016x}", std::process::id()), lock_folder(&self.path));
        let path = folder.join(&id);
        let lock = std::fs::create_dir_all(&folder)
            .and_then(|()| File::create_new(&path))
            .and_then(|file| file.lock().map(|()| file));
        let _lock = lock.map_err(|error| StoreError::Open { path: folder, cause: error.to_string() })?;
        Ok(Owner { id, path, _lock })
    }

    pub(super) fn is_alive(&self, owner: Option<&str>) -> bool {
        owner.is_some_and(|owner| is_alive(&lock_folder(&self.path), owner))
    }

    /// Takes a run that has something to do and no other live owner. The new epoch fences the owner before.
    pub async fn claim(&self, run: &RunId, owner: &Owner, now: Millis) -> Result<Claim> {
        loop {
            let find = sqlx::query_as(concat!("SELECT n, epoch, owner FROM runs WHERE id = ?2 AND ", has_work!()));
            let found: Option<(i64, i64, Option<String>)> =
                find.bind(now).bind(run.as_str()).fetch_optional(&self.pool).await?;
            let Some((n, epoch, holder)) = found else { return Ok(Claim::Idle) };
            if holder.as_deref() != Some(owner.id()) && self.is_alive(holder.as_deref()) {
                return Ok(Claim::Busy);
            }
            let take = sqlx::query(concat!(
                "UPDATE runs SET owner = ?2, epoch = epoch + 1, status = iif(status = 'running', status, 'queued') WHERE n = ?3 AND epoch = ?4 AND ",
                has_work!()
            ));
            if take.bind(now).bind(owner.id()).bind(n).bind(epoch).execute(&self.pool).await?.rows_affected() == 1 {
                return Ok(Claim::Won(Lease { n, epoch: epoch + 1 }));
            }
        }
    }

    /// The runs that have something to do and no live owner but `me`, oldest first.
    pub async fn unattended(&self, me: &Owner, now: Millis) -> Result<Vec<RunId>> {
        let find = sqlx::query_as(concat!("SELECT id, owner FROM runs WHERE ", has_work!(), " ORDER BY n"));
        let runs: Vec<(String, Option<String>)> = find.bind(now).fetch_all(&self.pool).await?;
        Ok(runs
            .into_iter()
            .filter(|(_, owner)| owner.as_deref() == Some(me.id()) || !self.is_alive(owner.as_deref()))
            .map(|(id, _)| id.as_str().into())
            .collect())
    }

    /// Takes the conversation's turn, unless another run has it or queued for it earlier.
    pub async fn take_turn(&self, lease: Lease) -> Result<Turn> {
        let mut transaction = self.begin_write().await?;
        let ahead = "SELECT other.id FROM runs me JOIN runs other ON other.conversation = me.conversation AND other.n != me.n
            WHERE me.n = ? AND me.status != 'running' AND (other.status = 'running' OR (other.status = 'queued' AND other.n < me.n))
            ORDER BY other.n DESC LIMIT 1";
        if let Some(ahead) =
            sqlx::query_scalar::<_, String>(ahead).bind(lease.n).fetch_optional(&mut *transaction).await?
        {
            return Ok(Turn::After(ahead.as_str().into()));
        }
        let take = sqlx::query("UPDATE runs SET status = 'running' WHERE n = ? AND epoch = ?");
        take.bind(lease.n).bind(lease.epoch).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(Turn::Taken)
    }
}
