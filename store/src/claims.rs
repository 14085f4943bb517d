//! Gives each run that has something to do to exactly one owner.
//!
//! A run has something to do if it is queued or running, has been signalled, or has an inbox item
//! that has expired. It is free if it has no owner, or its owner is dead.

use reach_shared::id::RunId;
use reach_shared::time::Millis;

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::lease::Lease;
use crate::owners::{Owner, Owners};
use crate::row::row;

/// The condition that one run has something to do. `$1` is the time.
const HAS_WORK: &str = "(
    status IN ('queued', 'running')
    OR attention > 0
    OR EXISTS (SELECT 1 FROM inbox WHERE run = n AND expires_at <= $1)
)";

/// The same condition, in a form that finds all such runs by the indexes.
const AMONG_THOSE_WITH_WORK: &str = "n IN (
    SELECT n FROM runs WHERE status IN ('queued', 'running')
    UNION ALL SELECT n FROM runs WHERE attention > 0
    UNION ALL SELECT run FROM inbox WHERE expires_at <= $1
)";

/// What came of an attempt to take a run.
#[derive(Debug, Clone)]
pub enum Claim {
    /// The run is now the claimant's.
    Won(Lease),
    /// A live owner has it.
    Busy,
    /// It is free, but needs these workers and tools, and the claimant lacks some of them.
    Foreign(String),
    /// It has nothing to do, or does not exist.
    Idle,
}

/// Says whether a topology has the workers and tools that a run's `needs` name.
type Serves<'a> = &'a (dyn Fn(&str) -> bool + Sync);

/// Gives each run that has something to do to one owner.
#[derive(Debug, Clone)]
pub struct Claims {
    pub(crate) pool: Pool,
    pub(crate) owners: Owners,
}

impl Claims {
    /// Takes a run that has something to do and no other live owner.
    ///
    /// The new epoch fences the owner before. A run that is to be cancelled needs no worker or
    /// tool, so any owner may take it.
    pub async fn claim(
        &self,
        run: &RunId,
        owner: &Owner,
        now: Millis,
        serves: Serves<'_>,
    ) -> Result<Claim> {
        // If the row changes between the look and the taking, it is looked at again.
        loop {
            let Some(found) = self.find_with_work(run, now).await? else {
                return Ok(Claim::Idle);
            };
            if let Some(holder) = &found.owner
                && holder != owner.id()
                && self.owners.is_alive(holder, Some(owner)).await?
            {
                return Ok(Claim::Busy);
            }
            if !found.cancel && !serves(&found.needs) {
                return Ok(Claim::Foreign(found.needs));
            }
            if let Some(lease) = self.take(&found, owner, now).await? {
                return Ok(Claim::Won(lease));
            }
        }
    }

    async fn find_with_work(&self, run: &RunId, now: Millis) -> Result<Option<ClaimRow>> {
        let find = format!(
            "SELECT n, epoch, owner, needs, cancel FROM runs
             WHERE id = $2 AND {HAS_WORK}"
        );
        sql(find)
            .bind(now)
            .bind(run.as_str())
            .one(&mut self.pool.get().await?)
            .await
    }

    /// Takes a run, unless it has been claimed or has settled since its row was read.
    async fn take(&self, run: &ClaimRow, owner: &Owner, now: Millis) -> Result<Option<Lease>> {
        // A running run keeps its conversation's turn. Any other has to queue for it.
        let take = format!(
            "UPDATE runs SET
                 owner = $2,
                 epoch = epoch + 1,
                 status = CASE status WHEN 'running' THEN status ELSE 'queued' END
             WHERE n = $3 AND epoch = $4 AND {HAS_WORK}"
        );
        let taken = sql(take)
            .bind(now)
            .bind(owner.id())
            .bind(run.n)
            .bind(run.epoch)
            .run(&mut self.pool.get().await?)
            .await?;
        if taken == 0 {
            return Ok(None);
        }
        Ok(Some(Lease {
            n: run.n,
            epoch: run.epoch + 1,
            may_have_cards: true,
        }))
    }

    /// Takes up to `most` of the free runs that have something to do, oldest first.
    ///
    /// Nodes that do so at the same moment get different ones.
    pub async fn adopt(
        &self,
        me: &Owner,
        now: Millis,
        most: u32,
        serves: Serves<'_>,
    ) -> Result<Vec<RunId>> {
        let mut groups = self.work_of_others(me, now).await?;
        let holders = groups.iter().filter_map(|group| group.owner.clone());
        let dead = self.owners.dead(holders.collect(), Some(me)).await?;
        groups.retain(|group| match &group.owner {
            Some(owner) => dead.contains(owner),
            None => true,
        });
        if groups.is_empty() {
            return Ok(Vec::new());
        }
        let served_needs: Vec<String> = groups
            .into_iter()
            .map(|group| group.needs)
            .filter(|needs| serves(needs))
            .collect();

        // Only `HAS_WORK` is checked again on a row that changed while it was being locked.
        let take = format!(
            "WITH free AS MATERIALIZED (
                 SELECT n FROM runs
                 WHERE {AMONG_THOSE_WITH_WORK} AND {HAS_WORK}
                   AND (owner IS NULL OR owner = ANY($3))
                   AND (cancel OR needs = ANY($4))
                 ORDER BY n LIMIT $5 FOR UPDATE SKIP LOCKED
             )
             UPDATE runs SET owner = $2, epoch = epoch + 1
             WHERE n IN (SELECT n FROM free)
             RETURNING n, id"
        );
        let taken = sql(take)
            .bind(now)
            .bind(me.id())
            .bind(dead)
            .bind(served_needs)
            .bind(most)
            .all(&mut self.pool.get().await?)
            .await?;
        Ok(oldest_first(taken))
    }

    /// The different owners and needs among the runs that have something to do and are not `me`'s.
    async fn work_of_others(&self, me: &Owner, now: Millis) -> Result<Vec<GroupRow>> {
        let find = format!(
            "SELECT DISTINCT owner, needs FROM runs
             WHERE {AMONG_THOSE_WITH_WORK} AND (owner IS NULL OR owner != $2)"
        );
        sql(find)
            .bind(now)
            .bind(me.id())
            .all(&mut self.pool.get().await?)
            .await
    }

    /// An owner's own runs that have something to do, oldest first.
    pub async fn owned_by(&self, me: &Owner, now: Millis) -> Result<Vec<RunId>> {
        let find = format!("SELECT n, id FROM runs WHERE {AMONG_THOSE_WITH_WORK} AND owner = $2");
        let runs = sql(find)
            .bind(now)
            .bind(me.id())
            .all(&mut self.pool.get().await?)
            .await?;
        Ok(oldest_first(runs))
    }

    /// Whether a live owner is carrying a run on.
    pub async fn is_attended(&self, run: &RunId) -> Result<bool> {
        let find = "SELECT owner FROM runs WHERE id = $1 AND owner IS NOT NULL";
        let owner: Option<String> = sql(find)
            .bind(run.as_str())
            .value(&mut self.pool.get().await?)
            .await?;
        match owner {
            Some(owner) => self.owners.is_alive(&owner, None).await,
            None => Ok(false),
        }
    }
}

row! {
    struct ClaimRow {
        n: i64,
        epoch: i64,
        owner: Option<String>,
        needs: String,
        cancel: bool,
    }
}

row! {
    /// Stands for all the runs with one owner and the same needs.
    struct GroupRow {
        owner: Option<String>,
        needs: String,
    }
}

row! {
    struct IdRow {
        n: i64,
        id: String,
    }
}

fn oldest_first(mut runs: Vec<IdRow>) -> Vec<RunId> {
    runs.sort_by_key(|run| run.n);
    runs.iter().map(|run| run.id.as_str().into()).collect()
}
