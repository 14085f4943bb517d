//! Reads a chat, and finds the chats that have changed.

use std::collections::HashMap;

use reach_shared::id::{ItemId, RunId};
use reach_shared::time::Millis;

use super::handle::Chats;
use super::message::{COLUMNS, ChatMessage, MessageRow};
use crate::db::{Db, sql};
use crate::error::Result;
use crate::row::row;

/// Whether a chat's customer is waiting for the workers.
#[derive(Debug, Clone, Default)]
pub struct Activity {
    /// Some of their messages have yet to reach a run.
    pub has_waiting_messages: bool,
    /// The run that is under way.
    pub run: Option<RunId>,
}

row! {
    struct ActivityRow {
        has_waiting_messages: bool,
        run: Option<String>,
    }
}

row! {
    struct NumberRow {
        id: String,
        number: i64,
    }
}

pub(super) async fn by_key(db: &mut Db, chat: &str, key: &str) -> Result<Option<ChatMessage>> {
    let find = format!("SELECT {COLUMNS} FROM messages WHERE chat = $1 AND key = $2");
    let row: Option<MessageRow> = sql(find).bind(chat).bind(key).one(db).await?;
    row.map(MessageRow::into_message).transpose()
}

impl Chats {
    /// The message with this key.
    pub async fn by_key(&self, chat: &str, key: &str) -> Result<Option<ChatMessage>> {
        by_key(&mut self.pool.get().await?, chat, key).await
    }

    /// The message with this number.
    pub async fn message(&self, chat: &str, seq: i64) -> Result<Option<ChatMessage>> {
        let mut next = self.after(chat, seq.saturating_sub(1), 1).await?;
        Ok(next.pop_if(|message| message.seq == seq))
    }

    /// The first `limit` messages after the one with this number.
    pub async fn after(&self, chat: &str, seq: i64, limit: u32) -> Result<Vec<ChatMessage>> {
        self.read("seq > $2 ORDER BY seq", chat, seq, limit).await
    }

    /// The last `limit` messages before the one with this number, newest first.
    pub async fn before(&self, chat: &str, seq: i64, limit: u32) -> Result<Vec<ChatMessage>> {
        self.read("seq < $2 ORDER BY seq DESC", chat, seq, limit)
            .await
    }

    async fn read(
        &self,
        range: &str,
        chat: &str,
        seq: i64,
        limit: u32,
    ) -> Result<Vec<ChatMessage>> {
        let find = format!("SELECT {COLUMNS} FROM messages WHERE chat = $1 AND {range} LIMIT $3");
        let rows: Vec<MessageRow> = sql(find)
            .bind(chat)
            .bind(seq)
            .bind(limit)
            .all(&mut self.pool.get().await?)
            .await?;
        rows.into_iter().map(MessageRow::into_message).collect()
    }

    /// The JSON by which a service reaches a chat's customer.
    pub async fn address(&self, chat: &str) -> Result<Option<String>> {
        sql("SELECT address FROM chats WHERE id = $1 AND address IS NOT NULL")
            .bind(chat)
            .value(&mut self.pool.get().await?)
            .await
    }

    /// The ids of a chat's inbox items that can still be decided at `now`.
    pub async fn open_items(&self, chat: &str, now: Millis) -> Result<Vec<String>> {
        let find = "
            SELECT id, inbox.seq AS number FROM runs JOIN inbox ON run = n
            WHERE conversation = $1 AND ruling IS NULL AND NOT cancel
                AND coalesce(expires_at > $2, TRUE)";
        let mut db = self.pool.get().await?;
        let rows: Vec<NumberRow> = sql(find).bind(chat).bind(now).all(&mut db).await?;
        let ids = rows.iter().map(|row| ItemId {
            run: row.id.as_str().into(),
            seq: row.number as u32,
        });
        Ok(ids.map(|id| id.to_string()).collect())
    }

    /// What the workers are doing for a chat. They do nothing while a person has it.
    pub async fn activity(&self, chat: &str) -> Result<Activity> {
        // Sorting by a sum keeps the database from walking the whole conversation in order.
        let find = "
            SELECT due_at IS NOT NULL AS has_waiting_messages, (
                SELECT id FROM runs WHERE conversation = $1 AND status IN ('queued', 'running')
                ORDER BY n + 0 LIMIT 1
            ) AS run
            FROM chats
            WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM takeovers WHERE conversation = $1)";
        let row: Option<ActivityRow> = sql(find)
            .bind(chat)
            .one(&mut self.pool.get().await?)
            .await?;
        let Some(row) = row else {
            return Ok(Activity::default());
        };
        Ok(Activity {
            has_waiting_messages: row.has_waiting_messages,
            run: row.run.as_deref().map(RunId::from),
        })
    }

    /// A number for each chat that has changed after `since` or has a run under way. It is another
    /// number whenever the chat has changed again, or that run has moved on.
    pub async fn stirring(&self, since: Millis) -> Result<HashMap<String, i64>> {
        // A run has far fewer events than the factor, so that the sum tells the two apart.
        let find = "
            SELECT id, version * 1000000 AS number FROM chats WHERE changed_at > $1
            UNION ALL
            SELECT chats.id, runs.seq FROM runs JOIN chats ON chats.id = conversation
            WHERE status IN ('queued', 'running')";
        let rows: Vec<NumberRow> = sql(find)
            .bind(since)
            .all(&mut self.pool.get().await?)
            .await?;
        let mut numbers = HashMap::new();
        for row in rows {
            *numbers.entry(row.id).or_default() += row.number;
        }
        Ok(numbers)
    }
}
