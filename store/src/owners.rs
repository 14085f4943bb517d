//! Who is alive. On SQLite an owner holds a lock on a file of its own, so the system says at once when it has died. On
//! PostgreSQL it holds a lease on the database's clock.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::sqlite::failed;

/// A runtime, as the store knows it.
#[derive(Debug)]
pub struct Owner {
    id: String,
    proof: Proof,
}

#[derive(Debug)]
enum Proof {
    Lock {
        path: PathBuf,
        _file: File,
    },
    Lease {
        pool: Pool,
        length: Duration,
        held: watch::Sender<Held>,
    },
}

/// A lease as this machine's clock has it, which is never later than the database's view.
#[derive(Debug, Clone, Copy)]
struct Held {
    until: Instant,
    /// After an outage every node's lease has lapsed. Until then, the others get time to renew theirs.
    steady_from: Instant,
    given_up: bool,
}

async fn renew(pool: &Pool, id: &str, length: Duration) -> Result<Instant> {
    let renew = "INSERT INTO owners VALUES ($1, clock_timestamp() + make_interval(secs => $2))
        ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at";
    let asked = Instant::now();
    sql(renew)
        .bind(id)
        .bind(length.as_secs_f64())
        .run(&mut pool.get().await?)
        .await?;
    Ok(asked + length)
}

async fn keep_renewing(owner: Weak<Owner>, pause: Duration) {
    loop {
        tokio::time::sleep(pause).await;
        let Some(owner) = owner.upgrade() else { return };
        let Proof::Lease { pool, length, held } = &owner.proof else {
            return;
        };
        if held.borrow().given_up {
            return;
        }
        match tokio::time::timeout(*length / 2, renew(pool, &owner.id, *length)).await {
            Ok(Ok(until)) => held.send_modify(|held| {
                if held.until < Instant::now() {
                    held.steady_from = Instant::now() + *length / 2;
                }
                held.until = until;
            }),
            Ok(Err(error)) => tracing::warn!(%error, "this node's lease was not renewed"),
            Err(_) => {
                tracing::warn!("this node's lease was not renewed: the store does not answer")
            }
        }
    }
}

impl Owner {
    pub fn id(&self) -> &str {
        &self.id
    }

    fn held(&self) -> Option<Held> {
        match &self.proof {
            Proof::Lock { .. } => None,
            Proof::Lease { held, .. } => Some(*held.borrow()),
        }
    }

    /// Whether others may have taken it for dead while it still runs.
    pub fn is_leased(&self) -> bool {
        self.held().is_some()
    }

    /// Whether nobody else can have taken it for dead.
    pub fn holds(&self) -> bool {
        self.held().is_none_or(|held| Instant::now() < held.until)
    }

    /// Resolves once it [`holds`](Self::holds).
    pub async fn until_held(&self) {
        if let Proof::Lease { held, .. } = &self.proof {
            let _ = held
                .subscribe()
                .wait_for(|held| Instant::now() < held.until)
                .await;
        }
    }

    /// Whether it may take others for dead.
    fn is_steady(&self) -> bool {
        self.holds()
            && self
                .held()
                .is_none_or(|held| held.steady_from <= Instant::now())
    }

    /// Frees all its runs at once.
    pub async fn leave(&self) {
        match &self.proof {
            Proof::Lock { path, .. } => drop(std::fs::remove_file(path)),
            Proof::Lease { pool, held, .. } => {
                held.send_modify(|held| (held.given_up, held.until) = (true, Instant::now()));
                let leave = sql(
                    "DELETE FROM owners WHERE id = $1 OR expires_at < now() - interval '1 day'",
                )
                .bind(&*self.id);
                let _lapses_anyway = async { leave.run(&mut pool.get().await?).await }.await;
            }
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let Proof::Lock { path, .. } = &self.proof {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// When in doubt an owner counts as alive: a run that waits does less harm than one with two owners.
pub(crate) fn is_locked(folder: &Path, owner: &str) -> bool {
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

/// Makes owners, and tells which of them are gone.
#[derive(Debug, Clone)]
pub struct Owners {
    pub(crate) pool: Pool,
    pub(crate) urgent: Pool,
    pub(crate) locks: Option<Arc<Path>>,
}

impl Owners {
    /// `length` is that of a lease, where there is one.
    pub async fn new_owner(&self, random: u64, length: Duration) -> Result<Arc<Owner>> {
        let id = format!("{}-{random:016x}", std::process::id());
        let Some(folder) = &self.locks else {
            let held = Held {
                until: renew(&self.urgent, &id, length).await?,
                steady_from: Instant::now(),
                given_up: false,
            };
            let proof = Proof::Lease {
                pool: self.urgent.clone(),
                length,
                held: watch::Sender::new(held),
            };
            let owner = Arc::new(Owner { id, proof });
            tokio::spawn(keep_renewing(Arc::downgrade(&owner), length / 5));
            return Ok(owner);
        };
        let path = folder.join(&id);
        let file = std::fs::create_dir_all(folder)
            .and_then(|()| File::create_new(&path))
            .map_err(failed)?;
        file.lock().map_err(failed)?;
        Ok(Arc::new(Owner {
            id,
            proof: Proof::Lock { path, _file: file },
        }))
    }

    /// Those of these owners that are gone. An owner that has only just got the store back takes none for that.
    pub(crate) async fn dead(
        &self,
        mut owners: Vec<String>,
        judge: Option<&Owner>,
    ) -> Result<Vec<String>> {
        match &self.locks {
            _ if owners.is_empty() || judge.is_some_and(|judge| !judge.is_steady()) => {
                owners.clear()
            }
            Some(folder) => owners.retain(|owner| !is_locked(folder, owner)),
            None => {
                let find = sql(
                    "SELECT id FROM owners WHERE id = ANY($1) AND expires_at > clock_timestamp()",
                );
                let alive: Vec<String> = find
                    .bind(owners.clone())
                    .column(&mut self.pool.get().await?)
                    .await?;
                owners.retain(|owner| !alive.contains(owner));
            }
        }
        Ok(owners)
    }

    pub(crate) async fn is_alive(
        &self,
        owner: Option<String>,
        judge: Option<&Owner>,
    ) -> Result<bool> {
        Ok(owner.is_some() && self.dead(Vec::from_iter(owner), judge).await?.is_empty())
    }
}

impl reach_worker::Ownership for Owner {
    fn is_leased(&self) -> bool {
        self.is_leased()
    }
    fn until_held(&self) -> futures::future::BoxFuture<'_, ()> {
        Box::pin(self.until_held())
    }
}
