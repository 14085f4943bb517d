//! Notifications that have yet to arrive.

use crate::db::{Pool, sql};
use crate::error::Result;
use reach_shared::id::{RunId, Seq};
use reach_shared::time::Millis;

#[derive(Debug, Clone)]
pub struct Delivery {
    n: i64,
    pub run: RunId,
    /// The event that it tells of.
    pub seq: Seq,
    /// This one included.
    pub attempts: u32,
}

/// The notifications that have yet to arrive.
#[derive(Debug, Clone)]
pub struct Deliveries {
    pub(crate) pool: Pool,
}

impl Deliveries {
    /// Takes a target's next due notification. Nobody else gets it until `until`.
    pub async fn take_delivery(
        &self,
        target: &str,
        now: Millis,
        until: Millis,
    ) -> Result<Option<Delivery>> {
        let mut db = self.pool.get().await?;
        let find = "SELECT run, id, deliveries.seq, attempts FROM deliveries JOIN runs ON n = run
            WHERE target = $1 AND due_at <= $2 ORDER BY due_at, run, deliveries.seq LIMIT 1";
        while let Some((n, id, seq, attempts)) = sql(find)
            .bind(target)
            .bind(now)
            .one::<(i64, String, i64, i64)>(&mut db)
            .await?
        {
            let take = sql(
                "UPDATE deliveries SET attempts = attempts + 1, due_at = $1 WHERE run = $2 AND seq = $3 AND target = $4 AND attempts = $5",
            );
            if take
                .bind(until)
                .bind(n)
                .bind(seq)
                .bind(target)
                .bind(attempts)
                .run(&mut db)
                .await?
                == 1
            {
                return Ok(Some(Delivery {
                    n,
                    run: id.as_str().into(),
                    seq: seq as Seq,
                    attempts: attempts as u32 + 1,
                }));
            }
        }
        Ok(None)
    }

    /// Drops a notification, unless it is to be sent `again` at some time.
    pub async fn end_delivery(
        &self,
        target: &str,
        delivery: &Delivery,
        again: Option<Millis>,
    ) -> Result<()> {
        let change = match again {
            Some(at) => sql("UPDATE deliveries SET due_at = $1").bind(at),
            None => sql("DELETE FROM deliveries"),
        };
        let change = change
            .and(" WHERE run = ?", Some(delivery.n))
            .and(" AND seq = ?", Some(delivery.seq))
            .and(" AND target = ?", Some(target));
        change.run(&mut self.pool.get().await?).await.map(drop)
    }
}
