//! The queue of notifications that have yet to arrive.
//!
//! The writer queues each with the event that it tells of. A sender takes one for a while, and then
//! ends the attempt. If the sender dies, the notification falls due again.

use reach_shared::id::{RunId, Seq};
use reach_shared::time::Millis;

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::row::row;

/// A notification that a sender has taken.
#[derive(Debug, Clone)]
pub struct Delivery {
    /// The number of its run.
    n: i64,
    /// The run that it tells of.
    pub run: RunId,
    /// The event that it tells of.
    pub seq: Seq,
    /// How often it has been taken, this time included.
    pub attempts: u32,
}

row! {
    struct DueRow {
        n: i64,
        id: String,
        seq: i64,
        attempts: i64,
    }
}

/// The notifications that have yet to arrive.
#[derive(Debug, Clone)]
pub struct Deliveries {
    pub(crate) pool: Pool,
}

impl Deliveries {
    /// Takes a target's next due notification. Nobody else gets it until `until`.
    ///
    /// Those of one conversation leave in order, so each waits while an earlier one is being tried.
    pub async fn take(&self, target: &str, now: Millis, until: Millis) -> Result<Option<Delivery>> {
        let find = "SELECT n, id, deliveries.seq AS seq, attempts
                    FROM deliveries JOIN runs ON n = run
                    WHERE target = $1 AND due_at <= $2
                        AND NOT EXISTS (
                            SELECT 1 FROM runs turn CROSS JOIN deliveries earlier
                            WHERE turn.conversation = runs.conversation AND earlier.run = turn.n
                                AND earlier.target = $1
                                AND (earlier.run, earlier.seq) < (deliveries.run, deliveries.seq)
                        )
                    ORDER BY due_at, run, deliveries.seq LIMIT 1";
        // This changes no row if another node has counted an attempt in the meantime.
        let take = "UPDATE deliveries SET attempts = attempts + 1, due_at = $1
                    WHERE run = $2 AND seq = $3 AND target = $4 AND attempts = $5";
        let mut db = self.pool.get().await?;
        loop {
            let due: Option<DueRow> = sql(find).bind(target).bind(now).one(&mut db).await?;
            let Some(due) = due else {
                return Ok(None);
            };
            let taken = sql(take)
                .bind(until)
                .bind(due.n)
                .bind(due.seq)
                .bind(target)
                .bind(due.attempts)
                .run(&mut db)
                .await?;
            if taken == 1 {
                return Ok(Some(Delivery {
                    n: due.n,
                    run: due.id.as_str().into(),
                    seq: due.seq as Seq,
                    attempts: due.attempts as u32 + 1,
                }));
            }
        }
    }

    /// Ends an attempt. The notification is dropped, unless it is to be sent `again` at some time.
    pub async fn end(
        &self,
        target: &str,
        delivery: &Delivery,
        again: Option<Millis>,
    ) -> Result<()> {
        let change = match again {
            Some(at) => sql("UPDATE deliveries SET due_at = $1").bind(at),
            None => sql("DELETE FROM deliveries"),
        };
        change
            .and(" WHERE run = ?", Some(delivery.n))
            .and(" AND seq = ?", Some(delivery.seq))
            .and(" AND target = ?", Some(target))
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(())
    }
}
