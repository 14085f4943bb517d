//! One owner per run, and one run at a time per conversation.

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::lease::Lease;
use crate::owners::Owner;
use crate::owners::Owners;
use reach_shared::id::RunId;
use reach_shared::time::Millis;

#[derive(Debug, Clone)]
pub enum Claim {
    Won(Lease),
    /// A live owner has it.
    Busy,
    /// It is free, but needs these workers and tools.
    Foreign(String),
    /// It has nothing to do, or does not exist.
    Idle,
}

/// Says whether a topology has the workers and tools that a run's `needs` name.
type Serves<'a> = &'a (dyn Fn(&str) -> bool + Sync);

/// Whether one run has something to do. `$1` is the time.
const HAS_WORK: &str = "(status IN ('queued', 'running') OR attention > 0 OR EXISTS (SELECT 1 FROM inbox WHERE run = n AND expires_at <= $1))";
/// The same for all runs, in a form that goes by the indexes.
const WITH_WORK: &str =
    "n IN (SELECT n FROM runs WHERE status IN ('queued', 'running') UNION ALL SELECT n FROM runs WHERE attention > 0
    UNION ALL SELECT run FROM inbox WHERE expires_at <= $1)";

fn ids(mut runs: Vec<(i64, String)>) -> Vec<RunId> {
    runs.sort();
    runs.iter().map(|(_, id)| id.as_str().into()).collect()
}

/// Gives each run that has something to do to one owner.
#[derive(Debug, Clone)]
pub struct Claims {
    pub(crate) pool: Pool,
    pub(crate) owners: Owners,
}

impl Claims {
    /// Takes a run that has something to do and no other live owner. The new epoch fences the owner before.
    pub async fn claim(
        &self,
        run: &RunId,
        owner: &Owner,
        now: Millis,
        serves: Serves<'_>,
    ) -> Result<Claim> {
        loop {
            let find = sql(format!(
                "SELECT n, epoch, owner, needs, cancel FROM runs WHERE id = $2 AND {HAS_WORK}"
            ));
            let found: Option<(i64, i64, Option<String>, String, bool)> = find
                .bind(now)
                .bind(run.as_str())
                .one(&mut self.pool.get().await?)
                .await?;
            let Some((n, epoch, holder, needs, cancelled)) = found else {
                return Ok(Claim::Idle);
            };
            let other = holder.filter(|holder| holder != owner.id());
            if self.owners.is_alive(other, Some(owner)).await? {
                return Ok(Claim::Busy);
            } else if !(cancelled || serves(&needs)) {
                return Ok(Claim::Foreign(needs));
            }
            let take = sql(format!(
                "UPDATE runs SET owner = $2, epoch = epoch + 1, status = CASE status WHEN 'running' THEN status ELSE 'queued' END
                WHERE n = $3 AND epoch = $4 AND {HAS_WORK}"
            ));
            if take
                .bind(now)
                .bind(owner.id())
                .bind(n)
                .bind(epoch)
                .run(&mut self.pool.get().await?)
                .await?
                == 1
            {
                return Ok(Claim::Won(Lease {
                    n,
                    epoch: epoch + 1,
                    may_have_cards: true,
                }));
            }
        }
    }

    /// Takes up to `most` of the runs that have something to do and no live owner, oldest first. Nodes that do so at
    /// the same moment get different ones.
    pub async fn adopt(
        &self,
        me: &Owner,
        now: Millis,
        most: u32,
        serves: Serves<'_>,
    ) -> Result<Vec<RunId>> {
        let find = sql(format!(
            "SELECT DISTINCT owner, needs FROM runs WHERE {WITH_WORK} AND (owner IS NULL OR owner != $2)"
        ));
        let found: Vec<(Option<String>, String)> = find
            .bind(now)
            .bind(me.id())
            .all(&mut self.pool.get().await?)
            .await?;
        let dead = self
            .owners
            .dead(
                found
                    .iter()
                    .filter_map(|(owner, _)| owner.clone())
                    .collect(),
                Some(me),
            )
            .await?;
        let free = Vec::from_iter(
            found
                .into_iter()
                .filter(|(owner, _)| owner.as_ref().is_none_or(|owner| dead.contains(owner))),
        );
        if free.is_empty() {
            return Ok(Vec::new());
        }
        let served = Vec::from_iter(
            free.into_iter()
                .map(|(_, needs)| needs)
                .filter(|needs| serves(needs)),
        );
        let take = sql(format!(
            "WITH free AS MATERIALIZED (
                SELECT n FROM runs WHERE {WITH_WORK} AND {HAS_WORK} AND (owner IS NULL OR owner = ANY($3)) AND (cancel OR needs = ANY($4))
                ORDER BY n LIMIT $5 FOR UPDATE SKIP LOCKED)
            UPDATE runs SET owner = $2, epoch = epoch + 1 WHERE n IN (SELECT n FROM free) RETURNING n, id"
        ));
        take.bind(now)
            .bind(me.id())
            .bind(dead)
            .bind(served)
            .bind(most)
            .all(&mut self.pool.get().await?)
            .await
            .map(ids)
    }

    /// An owner's own runs that have something to do.
    pub async fn owned_by(&self, me: &Owner, now: Millis) -> Result<Vec<RunId>> {
        let find = sql(format!(
            "SELECT n, id FROM runs WHERE {WITH_WORK} AND owner = $2"
        ));
        find.bind(now)
            .bind(me.id())
            .all(&mut self.pool.get().await?)
            .await
            .map(ids)
    }

    /// Whether a live owner is carrying a run on.
    pub async fn is_attended(&self, run: &RunId) -> Result<bool> {
        let owner = sql("SELECT owner FROM runs WHERE id = $1")
            .bind(run.as_str())
            .value(&mut self.pool.get().await?)
            .await?;
        self.owners.is_alive(owner.flatten(), None).await
    }
}
