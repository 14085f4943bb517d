//! What reaches a run from outside: decisions, cancels, take-overs and the writes of other runs.
//!
//! Only a run's owner writes its journal. Anyone else sets a row and raises the run's `attention`.
//! The append that settles a run is refused if that count has changed, so no signal is missed.

use reach_shared::id::{RunId, Seq};
use reach_shared::journal::event::Ruling;

use crate::db::{Pool, sql};
use crate::error::{Result, StoreError};
use crate::lease::Lease;
use crate::owners::Owner;
use crate::row::row;
use crate::runs::run_ids;

/// What a run has been signalled.
#[derive(Debug, Default)]
pub struct PendingSignals {
    /// The count of its signals, which its owner must name to settle it.
    pub attention: i64,
    /// Whether it is to be cancelled.
    pub cancel: bool,
    /// The person who has taken its conversation over.
    pub taken_over_by: Option<String>,
    /// Its chat has a newer message, which could be answered together with the run's own.
    pub has_newer_message: bool,
    /// The decisions that have yet to be journaled, each after the event that opened its item.
    pub rulings: Vec<(Seq, Ruling)>,
}

row! {
    /// A run's signals with one of its decided items, if it has any.
    struct SignalRow {
        attention: i64,
        cancel: bool,
        person: Option<String>,
        has_grown: bool,
        item: Option<i64>,
        ruling: Option<String>,
    }
}

/// Signals runs, and reads what they were signalled.
#[derive(Debug, Clone)]
pub struct Signals {
    pub(crate) pool: Pool,
}

impl Signals {
    /// Asks for a run to be cancelled, unless it has ended.
    pub async fn cancel(&self, run: &RunId) -> Result<()> {
        let cancel = "UPDATE runs SET cancel = TRUE, attention = attention + 1
                      WHERE id = $1 AND status IN ('queued', 'running', 'waiting', 'escalated')";
        sql(cancel)
            .bind(run.as_str())
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(())
    }

    /// Gives a run something to do, so that it can be claimed.
    pub async fn wake(&self, run: &RunId) -> Result<()> {
        sql("UPDATE runs SET attention = attention + 1 WHERE id = $1 AND status != 'erased'")
            .bind(run.as_str())
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(())
    }

    /// What a run has been signalled. It fails with [`StoreError::Fenced`] if the lease is stale.
    pub async fn pending(&self, lease: Lease) -> Result<PendingSignals> {
        // It is one statement, so that the count and the signals are of the same moment.
        let find = "SELECT attention, cancel, person, inbox.seq AS item, ruling,
                EXISTS (SELECT 1 FROM chats WHERE chats.id = runs.conversation AND has_grown)
                    AS has_grown
            FROM runs
                    LEFT JOIN inbox ON run = n AND ruling IS NOT NULL
                    LEFT JOIN takeovers USING (conversation)
                    WHERE n = $1 AND epoch = $2";
        let mut rows: Vec<SignalRow> = sql(find)
            .bind(lease.n)
            .bind(lease.epoch)
            .all(&mut self.pool.get().await?)
            .await?;
        let mut rulings = Vec::new();
        for row in &rows {
            if let Some(item) = row.item
                && let Some(ruling) = &row.ruling
            {
                rulings.push((item as Seq, serde_json::from_str(ruling)?));
            }
        }
        let run = rows.pop().ok_or(StoreError::Fenced)?;
        Ok(PendingSignals {
            attention: run.attention,
            cancel: run.cancel,
            taken_over_by: run.person,
            has_newer_message: run.has_grown,
            rulings,
        })
    }

    /// The runs of `owner` that have been signalled.
    pub async fn signalled(&self, owner: &Owner) -> Result<Vec<RunId>> {
        let ids = sql("SELECT id FROM runs WHERE owner = $1 AND attention > 0")
            .bind(owner.id())
            .column(&mut self.pool.get().await?)
            .await?;
        Ok(run_ids(ids))
    }

    /// Has `follower` signalled whenever a write or an inbox item of `first` moves on.
    pub async fn follow(&self, follower: Lease, first: &RunId) -> Result<()> {
        // The lock waits out a commit of `first` that would not see this row. Without a `WHERE`,
        // SQLite would take the `ON` for that of a join.
        let follow = "INSERT INTO joins
                      SELECT n, $1 FROM (SELECT n FROM runs WHERE id = $2 FOR UPDATE) locked
                      WHERE TRUE
                      ON CONFLICT DO NOTHING";
        sql(follow)
            .bind(follower.n)
            .bind(first.as_str())
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(())
    }

    /// The runs that follow `first`, in order of arrival.
    pub async fn followers(&self, first: &RunId) -> Result<Vec<RunId>> {
        let find = "
            SELECT id FROM runs
            WHERE n IN (SELECT follower FROM joins WHERE first = (SELECT n FROM runs WHERE id = $1))
            ORDER BY n";
        let ids = sql(find)
            .bind(first.as_str())
            .column(&mut self.pool.get().await?)
            .await?;
        Ok(run_ids(ids))
    }

    /// The waiting runs that `run` may have signalled: its followers, and its conversation's.
    pub async fn signalled_by(&self, run: &RunId) -> Result<Vec<RunId>> {
        let find = "
            SELECT other.id FROM runs me, runs other
            WHERE me.id = $1 AND other.n != me.n
              AND other.attention > 0 AND other.owner IS NULL
              AND (other.conversation = me.conversation
                   OR other.n IN (SELECT follower FROM joins WHERE first = me.n))
            ORDER BY other.n";
        let ids = sql(find)
            .bind(run.as_str())
            .column(&mut self.pool.get().await?)
            .await?;
        Ok(run_ids(ids))
    }
}
