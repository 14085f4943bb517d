//! What forgetting a customer and pruning old runs do to chats and photos.
//!
//! A chat's messages, photos and deliveries go with its row.

use reach_shared::time::{self, Millis};

use crate::db::{Db, sql};
use crate::error::Result;
use crate::marks::mark_pattern;

/// A photo is stored just before its run. One that has none by now came with a refused request.
const UNCLAIMED_AFTER: Millis = 60_000;
/// A budget looks at one day, in any time zone.
const SPENDING_KEPT: Millis = 2 * 86_400_000;

/// Erases the chats of these runs, and those whose sender has this context value. It returns
/// their number, and must come before the runs lose their conversation.
pub(crate) async fn forget(db: &mut Db, runs: &[i64], key: &str, value: &str) -> Result<u64> {
    let chats = "DELETE FROM chats
        WHERE marks LIKE $1 OR id IN (SELECT conversation FROM runs WHERE n = ANY($2))";
    let erased = sql(chats)
        .bind(mark_pattern(key, Some(value)))
        .bind(runs.to_vec())
        .run(db)
        .await?;
    sql("DELETE FROM photos WHERE run = ANY($1)")
        .bind(runs.to_vec())
        .run(db)
        .await?;
    delete_unclaimed_photos(db, time::now()).await?;
    Ok(erased)
}

/// Deletes the chats that have been silent since `before`, and whose runs have all been pruned.
pub(crate) async fn prune(db: &mut Db, before: Millis, now: Millis) -> Result<()> {
    let chats = "DELETE FROM chats WHERE changed_at <= $1 AND due_at IS NULL
        AND NOT EXISTS (SELECT 1 FROM runs WHERE conversation = chats.id)";
    sql(chats).bind(before).run(db).await?;
    sql("DELETE FROM spending WHERE at < $1")
        .bind(now - SPENDING_KEPT)
        .run(db)
        .await?;
    delete_unclaimed_photos(db, now).await
}

/// Deletes the messages and photos from before `before` that no run has any more, also in a chat
/// that goes on, and returns their number. Those on their way to a run or a service stay.
pub(crate) async fn expire(db: &mut Db, before: Millis) -> Result<u64> {
    let is_at_rest = "chat IN (SELECT id FROM chats WHERE due_at IS NULL AND NOT is_open)";
    let messages = format!(
        "DELETE FROM messages WHERE at < $1 AND {is_at_rest}
         AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = messages.run)
         AND NOT EXISTS (
             SELECT 1 FROM outbox WHERE outbox.chat = messages.chat AND outbox.seq = messages.seq
         )"
    );
    let photos = format!("DELETE FROM photos WHERE at < $1 AND run IS NULL AND {is_at_rest}");
    Ok(sql(messages).bind(before).run(db).await? + sql(photos).bind(before).run(db).await?)
}

async fn delete_unclaimed_photos(db: &mut Db, now: Millis) -> Result<()> {
    sql("DELETE FROM photos WHERE run IS NULL AND chat IS NULL AND at < $1")
        .bind(now - UNCLAIMED_AFTER)
        .run(db)
        .await?;
    Ok(())
}
