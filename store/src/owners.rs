//! The runtimes that own runs, and which of them are alive.
//!
//! An owner shows that it is alive by a [`LockFile`] on SQLite, and by a [`NodeLease`] on
//! PostgreSQL. The runs of one that is dead are free for others to take.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;

use crate::db::Pool;
use crate::error::Result;
use crate::lock_file::{self, LockFile};
use crate::node_lease::{self, NodeLease};

/// A runtime, as the store knows it.
#[derive(Debug)]
pub struct Owner {
    id: String,
    proof: Proof,
}

/// What shows others that an owner is alive.
#[derive(Debug)]
enum Proof {
    Lock(LockFile),
    Lease(Arc<NodeLease>),
}

impl Owner {
    /// The name that stands in the rows of its runs.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether nobody else can have taken it for dead.
    pub fn holds(&self) -> bool {
        match &self.proof {
            Proof::Lock(_) => true,
            Proof::Lease(lease) => lease.holds(),
        }
    }

    /// Frees all its runs at once.
    pub async fn leave(&self) {
        match &self.proof {
            Proof::Lock(file) => file.remove(),
            Proof::Lease(lease) => {
                // If this fails, the lease lapses by itself.
                let _ = lease.give_up().await;
            }
        }
    }

    /// Whether it may take others for dead.
    fn is_steady(&self) -> bool {
        match &self.proof {
            Proof::Lock(_) => true,
            Proof::Lease(lease) => lease.is_steady(),
        }
    }
}

impl reach_worker::Ownership for Owner {
    fn is_leased(&self) -> bool {
        matches!(self.proof, Proof::Lease(_))
    }

    fn until_held(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Proof::Lease(lease) = &self.proof {
                lease.until_held().await;
            }
        })
    }
}

/// Makes owners, and tells which of them are gone.
#[derive(Debug, Clone)]
pub struct Owners {
    pub(crate) pool: Pool,
    /// The renewal of a lease must not queue behind readers.
    pub(crate) urgent: Pool,
    /// On SQLite, the folder of the lock files.
    pub(crate) locks: Option<Arc<Path>>,
}

impl Owners {
    /// Makes an owner for this process. `length` is that of its lease, where it needs one.
    pub async fn new_owner(&self, random: u64, length: Duration) -> Result<Arc<Owner>> {
        let id = format!("{}-{random:016x}", std::process::id());
        let proof = match &self.locks {
            Some(folder) => Proof::Lock(LockFile::create(folder, &id)?),
            None => Proof::Lease(NodeLease::take(self.urgent.clone(), &id, length).await?),
        };
        Ok(Arc::new(Owner { id, proof }))
    }

    /// Those of these owners that are gone.
    ///
    /// A `judge` that has only just got the store back finds none, since the others may have lost
    /// it too.
    pub(crate) async fn dead(
        &self,
        mut owners: Vec<String>,
        judge: Option<&Owner>,
    ) -> Result<Vec<String>> {
        if owners.is_empty() || judge.is_some_and(|judge| !judge.is_steady()) {
            return Ok(Vec::new());
        }
        if let Some(folder) = &self.locks {
            owners.retain(|owner| !lock_file::is_locked(folder, owner));
        } else {
            let alive = node_lease::holders(&self.pool, &owners).await?;
            owners.retain(|owner| !alive.contains(owner));
        }
        Ok(owners)
    }

    /// Whether an owner is not among the [`dead`](Self::dead).
    pub(crate) async fn is_alive(&self, owner: &str, judge: Option<&Owner>) -> Result<bool> {
        let dead = self.dead(vec![owner.to_owned()], judge).await?;
        Ok(dead.is_empty())
    }
}
