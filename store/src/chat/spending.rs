//! Counts what a channel's senders use, so that they can be held to its daily limits.

use reach_shared::time::Millis;

use super::handle::Chats;
use crate::db::{Db, sql};
use crate::error::Result;
use crate::row::row;

/// What a channel's anonymous senders have used.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spent {
    /// The tokens of their runs that have ended or wait.
    pub tokens: u64,
    /// The size of their photos.
    pub photo_bytes: u64,
    /// How many of their batches are under way, and so have not been counted yet.
    pub under_way: u64,
}

row! {
    #[derive(Default)]
    struct SpentRow {
        tokens: i64,
        photo_bytes: i64,
        under_way: i64,
    }
}

/// Notes all that a run or a photo has used so far, if its chat is anonymous.
pub(super) async fn charge(
    db: &mut Db,
    chat: &str,
    source: &str,
    tokens: i64,
    photo_bytes: i64,
    now: Millis,
) -> Result<()> {
    let charge = "
        INSERT INTO spending (source, channel, at, tokens, photo_bytes)
        SELECT $1, channel, $2, $3, $4 FROM chats WHERE id = $5 AND is_anonymous
        ON CONFLICT (source) DO UPDATE SET at = excluded.at, tokens = excluded.tokens";
    sql(charge)
        .bind(source)
        .bind(now)
        .bind(tokens)
        .bind(photo_bytes)
        .bind(chat)
        .run(db)
        .await?;
    Ok(())
}

/// Adds what a run's reflections have used after its end. Only an anonymous sender's has a row.
pub(crate) async fn add_reflections(db: &mut Db, run: &str, tokens: u64) -> Result<()> {
    sql("UPDATE spending SET tokens = tokens + $1 WHERE source = $2")
        .bind(i64::from(u32::try_from(tokens).unwrap_or(u32::MAX)))
        .bind(run)
        .run(db)
        .await?;
    Ok(())
}

impl Chats {
    /// How many photos a chat has been sent since a moment.
    pub async fn photos_since(&self, chat: &str, since: Millis) -> Result<u64> {
        let count: Option<i64> = sql("SELECT count(*) FROM photos WHERE chat = $1 AND at >= $2")
            .bind(chat)
            .bind(since)
            .value(&mut self.pool.get().await?)
            .await?;
        Ok(count.unwrap_or(0).unsigned_abs())
    }

    /// What a channel's anonymous senders have used since a moment.
    pub async fn spent(&self, channel: &str, since: Millis) -> Result<Spent> {
        let find = "
            SELECT CAST(coalesce(sum(tokens), 0) AS BIGINT) AS tokens,
                CAST(coalesce(sum(photo_bytes), 0) AS BIGINT) AS photo_bytes,
                (SELECT count(*) FROM (
                    SELECT id FROM chats
                    WHERE channel = $1 AND due_at IS NOT NULL AND is_open AND is_anonymous
                    UNION
                    SELECT chats.id FROM runs CROSS JOIN chats
                    WHERE status IN ('queued', 'running') AND chats.id = conversation
                        AND channel = $1 AND is_anonymous
                ) busy) AS under_way
            FROM spending WHERE channel = $1 AND at >= $2";
        let mut db = self.pool.get().await?;
        let row: Option<SpentRow> = sql(find).bind(channel).bind(since).one(&mut db).await?;
        let row = row.unwrap_or_default();
        Ok(Spent {
            tokens: row.tokens.unsigned_abs(),
            photo_bytes: row.photo_bytes.unsigned_abs(),
            under_way: row.under_way.unsigned_abs(),
        })
    }
}
