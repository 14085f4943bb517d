//! Gathers a customer's messages for their run.
//!
//! A batch is first sealed, which fixes its messages, and is finished once a run has it. In between
//! any node may submit it, any number of times, because its numbers are its idempotency key.
//! So neither step waits for the disk: the commit of the run takes the seal along, and a finish that
//! is lost is made again.

use reach_shared::time::Millis;

use super::handle::Chats;
use super::message::{COLUMNS, ChatMessage, MessageRow};
use crate::db::sql;
use crate::error::Result;
use crate::row::row;

/// The most messages in one batch.
pub const MAX_BATCH: usize = 10;

/// A chat whose customer has messages that no run has taken.
#[derive(Debug, Clone)]
pub struct DueChat {
    /// Its conversation.
    pub id: String,
    /// Whether its runs count against the channel's budget.
    pub is_anonymous: bool,
    /// The number of the customer's last message.
    pub last_heard: i64,
    /// The number of the last question that a yes would answer.
    pub last_asked: i64,
    /// The first message of its latest batch.
    pub batch_from: i64,
    /// The last message of that batch.
    pub batch_to: i64,
    /// Whether that batch has yet to reach its run.
    pub is_open: bool,
    /// The batch's run, if it was cancelled and a newer message may have been the reason.
    pub overtaken_run: Option<String>,
}

row! {
    struct DueRow {
        id: String,
        is_anonymous: bool,
        last_heard: i64,
        last_asked: i64,
        batch_from: i64,
        batch_to: i64,
        is_open: bool,
        overtaken_run: Option<String>,
    }
}

impl Chats {
    /// Up to `most` chats of a channel whose messages have settled, and in which no run is under
    /// way. The next batch depends on how that run ends.
    pub async fn due(&self, channel: &str, now: Millis, most: u32) -> Result<Vec<DueChat>> {
        let find = "
            SELECT id, is_anonymous, last_heard, last_asked, batch_from, batch_to, is_open,
                (SELECT runs.id FROM runs WHERE runs.id = batch_run AND status = 'cancelled'
                    AND has_grown) AS overtaken_run
            FROM chats
            WHERE channel = $1 AND due_at <= $2 AND held_until <= $2 AND NOT EXISTS (
                SELECT 1 FROM runs
                WHERE conversation = chats.id AND status IN ('queued', 'running')
            )
            ORDER BY due_at LIMIT $3";
        let rows: Vec<DueRow> = sql(find)
            .bind(channel)
            .bind(now)
            .bind(most)
            .all(&mut self.pool.get().await?)
            .await?;
        let chats = rows.into_iter().map(|row| DueChat {
            id: row.id,
            is_anonymous: row.is_anonymous,
            last_heard: row.last_heard,
            last_asked: row.last_asked,
            batch_from: row.batch_from,
            batch_to: row.batch_to,
            is_open: row.is_open,
            overtaken_run: row.overtaken_run,
        });
        Ok(chats.collect())
    }

    /// The customer's messages with numbers from `from` to `to`, as many as a batch can have.
    pub async fn heard(&self, chat: &str, from: i64, to: i64) -> Result<Vec<ChatMessage>> {
        let find = format!(
            "SELECT {COLUMNS} FROM messages
            WHERE chat = $1 AND sender = 'customer' AND seq BETWEEN $2 AND $3
            ORDER BY seq LIMIT {MAX_BATCH}"
        );
        let rows: Vec<MessageRow> = sql(find)
            .bind(chat)
            .bind(from)
            .bind(to)
            .all(&mut self.pool.get().await?)
            .await?;
        rows.into_iter().map(MessageRow::into_message).collect()
    }

    /// Makes these messages the chat's batch, which others leave alone until `held_until`. It says
    /// whether the chat was still as it had been read.
    pub async fn seal(
        &self,
        chat: &DueChat,
        from: i64,
        to: i64,
        may_grow: bool,
        held_until: Millis,
    ) -> Result<bool> {
        let seal = "
            UPDATE chats SET batch_from = $1, batch_to = $2, may_grow = $3, held_until = $4,
                batch_run = NULL, is_open = TRUE, has_grown = FALSE
            WHERE id = $5 AND batch_to = $6 AND last_heard = $7 AND NOT is_open";
        let mut db = self.pool.begin_unsynced().await?;
        let sealed = sql(seal)
            .bind(from)
            .bind(to)
            .bind(may_grow)
            .bind(held_until)
            .bind(chat.id.as_str())
            .bind(chat.batch_to)
            .bind(chat.last_heard)
            .run(&mut db)
            .await?;
        db.commit().await?;
        Ok(sealed == 1)
    }

    /// Has a chat left alone for a while.
    pub async fn hold(&self, chat: &str, until: Millis) -> Result<()> {
        sql("UPDATE chats SET held_until = $1 WHERE id = $2")
            .bind(until)
            .bind(chat)
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(())
    }

    /// Notes that the batch which ends at `to` has been dealt with, and by which run if by any.
    pub async fn finish(&self, chat: &str, to: i64, run: Option<&str>, now: Millis) -> Result<()> {
        let finish = "
            UPDATE chats SET is_open = FALSE, batch_run = $1, held_until = 0,
                due_at = CASE WHEN last_heard > batch_to THEN due_at END,
                version = version + 1, changed_at = $2
            WHERE id = $3 AND batch_to = $4 AND is_open RETURNING batch_from";
        let mut db = self.pool.begin_unsynced().await?;
        let finish = sql(finish).bind(run).bind(now).bind(chat).bind(to);
        if let Some(from) = finish.value::<i64>(&mut db).await? {
            let taken = "UPDATE messages SET run = $1
                WHERE chat = $2 AND sender = 'customer' AND seq BETWEEN $3 AND $4";
            sql(taken)
                .bind(run)
                .bind(chat)
                .bind(from)
                .bind(to)
                .run(&mut db)
                .await?;
        }
        db.commit().await
    }
}
