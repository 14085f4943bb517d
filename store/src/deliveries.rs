//! The outbox: the notifications, and the messages for a channel's service, that have yet to arrive.
//!
//! Each is queued in the transaction of its event. A sender takes the first of a lane, and then
//! ends the attempt. If the sender dies, another takes it. One that fails for good stays until a
//! person has dealt with it, and lets the rest of its lane go on.

use reach_shared::id::RunId;
use reach_shared::time::Millis;

use crate::db::{Db, Pool, sql};
use crate::error::Result;
use crate::owners::{Owner, Owners};
use crate::row::row;

/// A delivery that a sender has taken.
#[derive(Debug, Clone)]
pub struct Delivery {
    /// Its place in the outbox.
    pub id: i64,
    /// Its conversation, or its run if that is in none.
    pub lane: String,
    /// The run that it tells of. What a channel says by itself has none.
    pub run: Option<RunId>,
    /// The number of the run's event, or of the chat's message.
    pub seq: i64,
    /// How many of its parts have arrived, if it takes several requests.
    pub parts_sent: usize,
    /// How often it has been taken, this time included.
    pub attempts: u32,
}

/// How an attempt has ended.
#[derive(Debug, Clone)]
pub enum Attempted {
    /// It has arrived.
    Arrived,
    /// It is due again at this time.
    AgainAt(Millis),
    /// It will not be tried again, unless a person asks for that.
    Failed {
        /// When it was given up.
        at: Millis,
        /// What the receiver said last.
        cause: String,
    },
}

/// A delivery that has failed for good.
#[derive(Debug, Clone)]
pub struct FailedDelivery {
    /// Its place in the outbox.
    pub id: i64,
    /// The table of its target in the topology.
    pub target: String,
    /// The run that it tells of.
    pub run: RunId,
    /// That run's conversation.
    pub conversation: Option<String>,
    /// The number of the chat's message, unless it is a notification.
    pub message: Option<i64>,
    /// When it was given up.
    pub at: Millis,
    /// What the receiver said last.
    pub cause: String,
}

row! {
    struct DueRow {
        id: i64,
        lane: String,
        run: Option<String>,
        seq: i64,
        parts_sent: i64,
        attempts: i64,
    }
}

row! {
    struct FailedRow {
        id: i64,
        target: String,
        run: String,
        conversation: Option<String>,
        message: Option<i64>,
        failed_at: Millis,
        cause: String,
    }
}

/// The target of a channel's messages.
pub fn channel_target(name: &str) -> String {
    format!("channels.{name}")
}

/// The target of the notifications of a `[notify]` table.
pub fn notify_target(name: &str) -> String {
    format!("notify.{name}")
}

/// Queues the notification of a run's event.
pub(crate) async fn queue_notification(db: &mut Db, run: i64, seq: i64, name: &str) -> Result<()> {
    let queue = "INSERT INTO outbox (target, lane, run, seq)
        SELECT $1, coalesce(conversation, id), n, $2 FROM runs WHERE n = $3";
    sql(queue)
        .bind(notify_target(name))
        .bind(seq)
        .bind(run)
        .run(db)
        .await?;
    Ok(())
}

/// The deliveries that have yet to arrive.
#[derive(Debug, Clone)]
pub struct Deliveries {
    pub(crate) pool: Pool,
    pub(crate) owners: Owners,
}

impl Deliveries {
    /// Takes up to `most` due deliveries of a target, each the first of its lane. Nobody else gets
    /// them before `until`, as long as `me` lives.
    pub async fn take(
        &self,
        target: &str,
        me: &Owner,
        now: Millis,
        until: Millis,
        most: u32,
    ) -> Result<Vec<Delivery>> {
        self.free_those_of_the_dead(me).await?;
        let find = "
            SELECT outbox.id AS id, lane, runs.id AS run, outbox.seq AS seq, parts_sent, attempts
            FROM outbox LEFT JOIN runs ON n = outbox.run
            WHERE target = $1 AND failed_at IS NULL AND due_at <= $2 AND NOT EXISTS (
                SELECT 1 FROM outbox earlier
                WHERE earlier.target = $1 AND earlier.lane = outbox.lane
                    AND earlier.id < outbox.id AND earlier.failed_at IS NULL
            )
            ORDER BY due_at, outbox.id LIMIT $3";
        // This changes no row if another node has counted an attempt in the meantime.
        let take = "UPDATE outbox SET attempts = attempts + 1, due_at = $1, holder = $2
            WHERE id = $3 AND attempts = $4";
        let mut db = self.pool.get().await?;
        let due: Vec<DueRow> = sql(find)
            .bind(target)
            .bind(now)
            .bind(most)
            .all(&mut db)
            .await?;
        let mut taken = Vec::new();
        for row in due {
            let take = sql(take)
                .bind(until)
                .bind(me.id())
                .bind(row.id)
                .bind(row.attempts);
            if take.run(&mut db).await? == 1 {
                taken.push(Delivery {
                    id: row.id,
                    lane: row.lane,
                    run: row.run.as_deref().map(RunId::from),
                    seq: row.seq,
                    parts_sent: row.parts_sent as usize,
                    attempts: row.attempts as u32 + 1,
                });
            }
        }
        Ok(taken)
    }

    async fn free_those_of_the_dead(&self, me: &Owner) -> Result<()> {
        let find = "SELECT DISTINCT holder FROM outbox WHERE holder IS NOT NULL AND holder != $1";
        let holders = sql(find)
            .bind(me.id())
            .column(&mut self.pool.get().await?)
            .await?;
        let dead = self.owners.dead(holders, Some(me)).await?;
        if !dead.is_empty() {
            sql("UPDATE outbox SET holder = NULL, due_at = 0 WHERE holder = ANY($1)")
                .bind(dead)
                .run(&mut self.pool.get().await?)
                .await?;
        }
        Ok(())
    }

    /// Notes that so many parts have arrived, and keeps the delivery until `until`. It says whether
    /// the delivery is still the caller's.
    pub async fn note_parts(
        &self,
        delivery: &Delivery,
        sent: usize,
        until: Millis,
    ) -> Result<bool> {
        let note = "UPDATE outbox SET parts_sent = $1, due_at = $2 WHERE id = $3 AND attempts = $4";
        let noted = sql(note)
            .bind(sent as i64)
            .bind(until)
            .bind(delivery.id)
            .bind(delivery.attempts)
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(noted == 1)
    }

    /// Ends an attempt, unless another has begun since.
    pub async fn end(&self, delivery: &Delivery, attempted: Attempted) -> Result<()> {
        let change = match attempted {
            Attempted::AgainAt(at) => sql("UPDATE outbox SET holder = NULL, due_at = $1").bind(at),
            Attempted::Failed { at, cause } if delivery.run.is_some() => {
                sql("UPDATE outbox SET holder = NULL, failed_at = $1, cause = $2")
                    .bind(at)
                    .bind(cause)
            }
            // Without a run it is only a courtesy, which nobody needs to follow up.
            Attempted::Arrived | Attempted::Failed { .. } => sql("DELETE FROM outbox"),
        };
        change
            .and(" WHERE id = ?", Some(delivery.id))
            .and(" AND attempts = ?", Some(delivery.attempts))
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(())
    }

    /// Notes that a message which its service had accepted has failed after all.
    pub async fn fail_late(
        &self,
        channel: &str,
        chat: &str,
        seq: i64,
        cause: &str,
        now: Millis,
    ) -> Result<()> {
        let fail = "
            INSERT INTO outbox (target, lane, chat, run, seq, attempts, failed_at, cause)
            SELECT $1, chat, chat, n, messages.seq, 1, $2, $3
            FROM messages JOIN runs ON runs.id = messages.run
            WHERE chat = $4 AND messages.seq = $5 AND NOT EXISTS (
                SELECT 1 FROM outbox WHERE chat = $4 AND seq = $5 AND failed_at IS NOT NULL
            )";
        sql(fail)
            .bind(channel_target(channel))
            .bind(now)
            .bind(cause)
            .bind(chat)
            .bind(seq)
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(())
    }

    /// Up to `limit` of those that have failed for good and come after `after`, oldest first.
    pub async fn failed(
        &self,
        conversation: Option<&str>,
        after: i64,
        limit: u32,
    ) -> Result<Vec<FailedDelivery>> {
        let find = "
            SELECT outbox.id AS id, target, runs.id AS run, conversation, failed_at, cause,
                CASE WHEN chat IS NOT NULL THEN outbox.seq END AS message
            FROM outbox CROSS JOIN runs
            WHERE n = outbox.run AND failed_at IS NOT NULL AND outbox.id > $1";
        let rows: Vec<FailedRow> = sql(find)
            .bind(after)
            .and(" AND conversation = ?", conversation)
            .and(" ORDER BY outbox.id LIMIT ?", Some(limit))
            .all(&mut self.pool.get().await?)
            .await?;
        let failed = rows.into_iter().map(|row| FailedDelivery {
            id: row.id,
            target: row.target,
            run: row.run.as_str().into(),
            conversation: row.conversation,
            message: row.message,
            at: row.failed_at,
            cause: row.cause,
        });
        Ok(failed.collect())
    }

    /// Has a failed delivery tried afresh, and says whether there was one.
    pub async fn send_again(&self, id: i64) -> Result<bool> {
        let again = "UPDATE outbox SET failed_at = NULL, cause = NULL, attempts = 0, due_at = 0
            WHERE id = $1 AND failed_at IS NOT NULL";
        Ok(sql(again).bind(id).run(&mut self.pool.get().await?).await? == 1)
    }

    /// Gives a failed delivery up, and says whether there was one.
    pub async fn dismiss(&self, id: i64) -> Result<bool> {
        let dismiss = "DELETE FROM outbox WHERE id = $1 AND failed_at IS NOT NULL";
        Ok(sql(dismiss)
            .bind(id)
            .run(&mut self.pool.get().await?)
            .await?
            == 1)
    }
}
