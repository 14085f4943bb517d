//! Stores what a customer is told, and queues it for their service in the same transaction.

use reach_shared::time::Millis;

use super::handle::Chats;
use super::log::by_key;
use super::message::Said;
use super::spending;
use crate::db::{Db, sql};
use crate::deliveries::channel_target;
use crate::error::Result;
use crate::row::row;

/// What the ending of a channel's run means for its chat.
#[derive(Debug)]
pub struct ChatUpdate {
    /// The run's conversation.
    pub chat: String,
    /// The run's id.
    pub run: String,
    /// When it ended or began to wait.
    pub at: Millis,
    /// The tokens that it has used so far.
    pub tokens: u64,
    /// What it tells the customer, if anything.
    pub said: Option<Said>,
}

row! {
    struct ChatRow {
        channel: String,
        last_seq: i64,
        has_service: bool,
    }
}

/// Where a message comes from.
struct Origin<'a> {
    key: &'a str,
    run: Option<&'a str>,
    at: Millis,
}

/// Writes a run's ending to its chat. The writer calls this in the transaction of that event.
pub(crate) async fn apply(db: &mut Db, update: &ChatUpdate) -> Result<()> {
    let Some(chat) = touch(db, &update.chat, update.at).await? else {
        return Ok(());
    };
    let tokens = i64::try_from(update.tokens).unwrap_or(i64::from(u32::MAX));
    spending::charge(db, &update.chat, &update.run, tokens, 0, update.at).await?;
    let Some(said) = &update.said else {
        return Ok(());
    };
    // A run that is taken up again may come to the same answer, which the customer has had.
    let drafts = said.question.as_ref().map(|question| &question.drafts);
    let content = serde_json::json!([update.run, said.text, said.staff, drafts]);
    let origin = Origin {
        key: &reach_shared::json::digest(&content),
        run: Some(&update.run),
        at: update.at,
    };
    add(db, &update.chat, &chat, said, origin).await
}

impl Chats {
    /// Tells a chat's customer something that no run has said, once for each `key`.
    pub async fn say(&self, id: &str, key: &str, text: &str, now: Millis) -> Result<()> {
        let said = Said {
            text: text.into(),
            ..Said::default()
        };
        let origin = Origin {
            key,
            run: None,
            at: now,
        };
        let mut db = self.pool.begin().await?;
        if let Some(chat) = touch(&mut db, id, now).await? {
            add(&mut db, id, &chat, &said, origin).await?;
        }
        db.commit().await
    }

    /// Notes that a service's own agents have been given a chat.
    pub async fn hand_over(&self, chat: &str) -> Result<()> {
        sql("UPDATE chats SET handed_over = TRUE WHERE id = $1 AND NOT handed_over")
            .bind(chat)
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(())
    }

    /// Whether a service's own agents have a chat.
    pub async fn is_handed_over(&self, chat: &str) -> Result<bool> {
        let found: Option<String> = sql("SELECT id FROM chats WHERE id = $1 AND handed_over")
            .bind(chat)
            .value(&mut self.pool.get().await?)
            .await?;
        Ok(found.is_some())
    }
}

/// Locks a chat's row, and has those who watch the chat look at it again.
async fn touch(db: &mut Db, chat: &str, now: Millis) -> Result<Option<ChatRow>> {
    let touch = "UPDATE chats SET version = version + 1, changed_at = $1 WHERE id = $2
        RETURNING channel, last_seq, address IS NOT NULL AS has_service";
    sql(touch).bind(now).bind(chat).one(db).await
}

async fn add(db: &mut Db, id: &str, chat: &ChatRow, said: &Said, origin: Origin<'_>) -> Result<()> {
    if by_key(db, id, origin.key).await?.is_some() {
        return Ok(());
    }
    let seq = chat.last_seq + 1;
    let advance = "UPDATE chats
        SET last_seq = $1, last_asked = CASE WHEN $2 THEN $1 ELSE last_asked END WHERE id = $3";
    sql(advance)
        .bind(seq)
        .bind(said.question.is_some())
        .bind(id)
        .run(db)
        .await?;
    let insert = "INSERT INTO messages (chat, seq, key, sender, at, run, body)
        VALUES ($1, $2, $3, 'shop', $4, $5, $6)";
    sql(insert)
        .bind(id)
        .bind(seq)
        .bind(origin.key)
        .bind(origin.at)
        .bind(origin.run)
        .bind(serde_json::to_string(said)?)
        .run(db)
        .await?;
    if chat.has_service {
        let queue = "INSERT INTO outbox (target, lane, chat, seq, run)
            VALUES ($1, $2, $2, $3, (SELECT n FROM runs WHERE id = $4))";
        sql(queue)
            .bind(channel_target(&chat.channel))
            .bind(id)
            .bind(seq)
            .bind(origin.run)
            .run(db)
            .await?;
    }
    Ok(())
}
