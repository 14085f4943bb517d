//! What reaches a run from outside: decisions, cancels and other runs' writes. Each is a compare-and-set row
//! and raises the run's `attention`, which the transaction that settles the run checks.

use super::{Lease, Owner, Result, Store};
use crate::event::Ruling;
use crate::id::{CallId, CallRef, ItemId, RunId, Seq, TaskId};
use crate::time::Millis;

#[derive(Debug, Default)]
pub struct Signals {
    pub attention: i64,
    pub cancel: bool,
    pub rulings: Vec<(Seq, Ruling)>,
}

impl Store {
    /// Records a decision. It is false if the item is not open, has lapsed, or was decided first by someone else.
    /// Without `now`, an item's expiry does not matter.
    pub async fn rule(&self, item: &ItemId, ruling: &Ruling, now: Option<Millis>) -> Result<bool> {
        let mut transaction = self.begin_write().await?;
        let decide = "UPDATE inbox SET ruling = ? WHERE run = (SELECT n FROM runs WHERE id = ? AND NOT (cancel AND ?)) AND seq = ?
            AND ruling IS NULL AND coalesce(expires_at > ?, TRUE)";
        let approves = matches!(ruling.choice, crate::event::Choice::Approved { .. });
        let decide = sqlx::query(decide)
            .bind(serde_json::to_string(ruling)?)
            .bind(item.run.as_str())
            .bind(approves)
            .bind(item.seq)
            .bind(now);
        if decide.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        sqlx::query("UPDATE runs SET attention = attention + 1 WHERE id = ?")
            .bind(item.run.as_str())
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// Asks for a run to be cancelled, unless it has ended.
    pub async fn cancel(&self, run: &RunId) -> Result<()> {
        let cancel = "UPDATE runs SET cancel = TRUE, attention = attention + 1 WHERE id = ? AND status IN ('queued', 'running', 'waiting', 'escalated')";
        sqlx::query(cancel).bind(run.as_str()).execute(&self.pool).await?;
        Ok(())
    }

    /// Gives a run something to do, so that it can be claimed.
    pub async fn wake(&self, run: &RunId) -> Result<()> {
        sqlx::query("UPDATE runs SET attention = attention + 1 WHERE id = ? AND status != 'erased'")
            .bind(run.as_str())
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn signals(&self, lease: Lease) -> Result<Signals> {
        let find = "SELECT attention, cancel, inbox.seq, ruling FROM runs LEFT JOIN inbox ON run = n AND ruling IS NOT NULL WHERE n = ? AND epoch = ?";
        let rows: Vec<(i64, bool, Option<Seq>, Option<String>)> =
            sqlx::query_as(find).bind(lease.n).bind(lease.epoch).fetch_all(&self.pool).await?;
        let &(attention, cancel, ..) = rows.first().ok_or(super::StoreError::Fenced)?;
        let rulings = rows.into_iter().filter_map(|(_, _, seq, ruling)| seq.zip(ruling));
        let rulings = rulings.map(|(seq, ruling)| Ok((seq, serde_json::from_str(&ruling)?))).collect::<Result<_>>()?;
        Ok(Signals { attention, cancel, rulings })
    }

    /// The runs of `owner` that have been signalled.
    pub async fn signalled(&self, owner: &Owner) -> Result<Vec<RunId>> {
        let find = sqlx::query_scalar::<_, String>("SELECT id FROM runs WHERE owner = ? AND attention > 0");
        Ok(find.bind(owner.id()).fetch_all(&self.pool).await?.iter().map(|id| id.as_str().into()).collect())
    }

    /// Has `follower` signalled whenever a write of `first` moves on.
    pub async fn follow(&self, follower: Lease, first: &RunId) -> Result<()> {
        let follow = sqlx::query("INSERT OR IGNORE INTO joins SELECT n, ? FROM runs WHERE id = ?");
        follow.bind(follower.n).bind(first.as_str()).execute(&self.pool).await?;
        Ok(())
    }

    /// The waiting runs that `run` may have signalled: its followers, and those of its conversation.
    pub async fn signalled_by(&self, run: &RunId) -> Result<Vec<RunId>> {
        let find = "SELECT other.id FROM runs me, runs other WHERE me.id = ? AND other.attention > 0 AND other.owner IS NULL AND other.n != me.n
            AND (other.conversation = me.conversation OR other.n IN (SELECT follower FROM joins WHERE first = me.n)) ORDER BY other.n";
        let runs = sqlx::query_scalar::<_, String>(find).bind(run.as_str()).fetch_all(&self.pool).await?;
        Ok(runs.iter().map(|id| id.as_str().into()).collect())
    }

    /// Gives a `once` key to `call` if it is free or still held by `replacing`. Returns the call that holds it now.
    pub async fn hold_once(
        &self,
        key: &str,
        within_ms: Millis,
        call: &CallRef,
        replacing: Option<&CallRef>,
    ) -> Result<CallRef> {
        let mut transaction = self.begin_write().await?;
        let find = sqlx::query_as("SELECT id, task, call FROM once JOIN runs ON n = run WHERE key = ?");
        let holder: Option<(String, TaskId, CallId)> = find.bind(key).fetch_optional(&mut *transaction).await?;
        let holder = holder.map(|(run, task, call)| CallRef { run: run.as_str().into(), task, call });
        if let Some(holder) = holder.filter(|holder| Some(holder) != replacing) {
            return Ok(holder);
        }
        let take = sqlx::query("INSERT OR REPLACE INTO once SELECT ?, n, ?, ?, ? FROM runs WHERE id = ?");
        take.bind(key)
            .bind(call.task)
            .bind(call.call)
            .bind(within_ms)
            .bind(call.run.as_str())
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(call.clone())
    }
}
