//! The `once` keys, which keep a write from being made twice across all runs.
//!
//! A row only says which call took a key last. Whether that call still counts is read from its
//! journal by whoever wants the key next.

use reach_shared::id::{CallId, CallRef, TaskId};
use reach_worker::OnceKey;

use crate::db::{Db, Pool, sql};
use crate::error::Result;
use crate::row::row;

/// The call that holds each `once` key.
#[derive(Debug, Clone)]
pub struct OnceKeys {
    pub(crate) pool: Pool,
}

impl OnceKeys {
    /// Gives a key to `call` if it is free, or still held by `lapsed`, which no longer counts. It
    /// returns the call that holds the key afterwards.
    pub async fn hold(
        &self,
        key: &OnceKey,
        call: &CallRef,
        lapsed: Option<&CallRef>,
    ) -> Result<CallRef> {
        // A store of format 1 has a key that is a number under the digest of that number, and not of
        // its text. Both are looked for, so that no key is freed by an upgrade.
        let digests = vec![key.key.clone(), key.key_as_given.clone()];
        let mut db = self.pool.begin_alone(&format!("once {}", key.key)).await?;
        let holder = holder(&mut db, &digests).await?;

        // An approver's edit can give a call another key, and must then free the one before.
        let free_other_keys = "
            DELETE FROM once
            WHERE run = (SELECT n FROM runs WHERE id = $1) AND task = $2 AND call = $3
                AND NOT (key = ANY($4))";
        sql(free_other_keys)
            .bind(call.run.as_str())
            .bind(call.task)
            .bind(call.call)
            .bind(digests.clone())
            .run(&mut db)
            .await?;

        if let Some(holder) = holder
            && Some(&holder) != lapsed
        {
            db.commit().await?;
            return Ok(holder);
        }
        sql("DELETE FROM once WHERE key = ANY($1)")
            .bind(digests)
            .run(&mut db)
            .await?;
        sql("INSERT INTO once SELECT $1, n, $2, $3, $4 FROM runs WHERE id = $5")
            .bind(key.key.as_str())
            .bind(call.task)
            .bind(call.call)
            .bind(key.within_ms)
            .bind(call.run.as_str())
            .run(&mut db)
            .await?;
        db.commit().await?;
        Ok(call.clone())
    }
}

row! {
    /// The call that holds a key.
    struct HolderRow {
        /// The id of its run.
        id: String,
        task: i64,
        call: i64,
    }
}

/// The newest call that holds a key under any of these digests.
async fn holder(db: &mut Db, digests: &[String]) -> Result<Option<CallRef>> {
    let find = "
        SELECT id, task, call FROM once JOIN runs ON n = run
        WHERE key = ANY($1) ORDER BY n DESC LIMIT 1";
    let row: Option<HolderRow> = sql(find).bind(digests.to_vec()).one(db).await?;
    Ok(row.map(|row| CallRef {
        run: row.id.as_str().into(),
        task: row.task as TaskId,
        call: row.call as CallId,
    }))
}
