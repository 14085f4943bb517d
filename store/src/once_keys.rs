//! The `once` keys, which keep a write from being made twice across all runs.
//!
//! A row only says which call took a key last. Whether that call still counts is read from its
//! journal by whoever wants the key next. Once that journal is erased, the row itself says how long
//! the key holds: for `within_ms` after its run's last change.

use reach_shared::id::{CallId, CallRef, TaskId};
use reach_shared::journal::state::RunState;
use reach_shared::time::Millis;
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
        // A store of format 1 has a key that is a number under the digest of that number, and not
        // of its text. Both are looked for, so that no key is freed by an upgrade.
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

    /// Whether this call's run was erased, and its key is still in force.
    pub async fn is_held_by_erased(&self, call: &CallRef, now: Millis) -> Result<bool> {
        let find = "
            SELECT n FROM once JOIN runs ON n = run
            WHERE id = $1 AND task = $2 AND call = $3
                AND status = 'erased' AND within_ms > $4 - updated_at";
        let run: Option<i64> = sql(find)
            .bind(call.run.as_str())
            .bind(call.task)
            .bind(call.call)
            .bind(now)
            .value(&mut self.pool.get().await?)
            .await?;
        Ok(run.is_some())
    }
}

/// Readies the keys of the run numbered `n` for the loss of its journal. Those of writes that were
/// made keep the time that they have left. The others are freed, as their writes never will be.
pub(crate) async fn outlive(db: &mut Db, n: i64, run: &RunState) -> Result<()> {
    let find = "SELECT id, task, call FROM once JOIN runs ON n = run WHERE n = $1";
    let keep = "
        UPDATE once SET within_ms = within_ms - (SELECT updated_at - $4 FROM runs WHERE n = $1)
        WHERE run = $1 AND task = $2 AND call = $3";
    let free = "DELETE FROM once WHERE run = $1 AND task = $2 AND call = $3";
    let held: Vec<HolderRow> = sql(find).bind(n).all(db).await?;
    for row in held {
        let of_row = |statement: &'static str| sql(statement).bind(n).bind(row.task).bind(row.call);
        if let Some(call) = run.call(row.task as TaskId, row.call as CallId)
            && call.succeeded()
        {
            of_row(keep).bind(call.settled_at).run(db).await?;
        } else {
            of_row(free).run(db).await?;
        }
    }
    Ok(())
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
