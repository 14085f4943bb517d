//! What reaches a run from outside: decisions, cancels, takeovers and other runs' writes. Each is a compare-and-set
//! row and raises the run's `attention`, which the transaction that settles the run checks.

use crate::db::{Pool, sql};
use crate::error::{Result, StoreError};
use crate::lease::Lease;
use crate::owners::Owner;
use reach_shared::id::{RunId, Seq};
use reach_shared::journal::event::Ruling;

#[derive(Debug, Default)]
pub struct PendingSignals {
    pub attention: i64,
    pub cancel: bool,
    /// The person who has taken its conversation over.
    pub taken_over_by: Option<String>,
    pub rulings: Vec<(Seq, Ruling)>,
}

fn ids(runs: Vec<String>) -> Vec<RunId> {
    runs.iter().map(|id| id.as_str().into()).collect()
}

/// Signals runs, and reads what they were signalled.
#[derive(Debug, Clone)]
pub struct Signals {
    pub(crate) pool: Pool,
}

impl Signals {
    /// Asks for a run to be cancelled, unless it has ended.
    pub async fn cancel(&self, run: &RunId) -> Result<()> {
        let cancel = "UPDATE runs SET cancel = TRUE, attention = attention + 1 WHERE id = $1 AND status IN ('queued', 'running', 'waiting', 'escalated')";
        sql(cancel)
            .bind(run.as_str())
            .run(&mut self.pool.get().await?)
            .await
            .map(drop)
    }

    /// Gives a run something to do, so that it can be claimed.
    pub async fn wake(&self, run: &RunId) -> Result<()> {
        let wake =
            sql("UPDATE runs SET attention = attention + 1 WHERE id = $1 AND status != 'erased'");
        wake.bind(run.as_str())
            .run(&mut self.pool.get().await?)
            .await
            .map(drop)
    }

    pub async fn signals(&self, lease: Lease) -> Result<PendingSignals> {
        let find = "SELECT attention, cancel, person, inbox.seq, ruling FROM runs
            LEFT JOIN inbox ON run = n AND ruling IS NOT NULL LEFT JOIN takeovers USING (conversation) WHERE n = $1 AND epoch = $2";
        type Row = (i64, bool, Option<String>, Option<i64>, Option<String>);
        let rows: Vec<Row> = sql(find)
            .bind(lease.n)
            .bind(lease.epoch)
            .all(&mut self.pool.get().await?)
            .await?;
        let (attention, cancel, taken_over_by, ..) =
            rows.first().cloned().ok_or(StoreError::Fenced)?;
        let rulings = rows
            .into_iter()
            .filter_map(|(.., seq, ruling)| seq.zip(ruling));
        let rulings = rulings
            .map(|(seq, ruling)| Ok((seq as Seq, serde_json::from_str(&ruling)?)))
            .collect::<Result<_>>()?;
        Ok(PendingSignals {
            attention,
            cancel,
            taken_over_by,
            rulings,
        })
    }

    /// The runs of `owner` that have been signalled.
    pub async fn signalled(&self, owner: &Owner) -> Result<Vec<RunId>> {
        sql("SELECT id FROM runs WHERE owner = $1 AND attention > 0")
            .bind(owner.id())
            .column(&mut self.pool.get().await?)
            .await
            .map(ids)
    }

    /// Has `follower` signalled whenever a write of `first` moves on.
    pub async fn follow(&self, follower: Lease, first: &RunId) -> Result<()> {
        // The lock waits out a commit of `first` that would not see this row.
        let follow = sql(
            "INSERT INTO joins SELECT n, $1 FROM (SELECT n FROM runs WHERE id = $2 FOR UPDATE) locked WHERE TRUE ON CONFLICT DO NOTHING",
        );
        follow
            .bind(follower.n)
            .bind(first.as_str())
            .run(&mut self.pool.get().await?)
            .await
            .map(drop)
    }

    /// The waiting runs that `run` may have signalled: its followers, and those of its conversation.
    pub async fn signalled_by(&self, run: &RunId) -> Result<Vec<RunId>> {
        let find = "SELECT other.id FROM runs me, runs other WHERE me.id = $1 AND other.attention > 0 AND other.owner IS NULL AND other.n != me.n
            AND (other.conversation = me.conversation OR other.n IN (SELECT follower FROM joins WHERE first = me.n)) ORDER BY other.n";
        sql(find)
            .bind(run.as_str())
            .column(&mut self.pool.get().await?)
            .await
            .map(ids)
    }
}
