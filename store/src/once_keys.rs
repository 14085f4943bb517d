//! The keys that keep a write from being made twice.

use reach_shared::id::{CallId, CallRef, TaskId};
use reach_shared::time::Millis;

use crate::db::{Pool, sql};
use crate::error::Result;

/// The call that holds each `once` key.
#[derive(Debug, Clone)]
pub struct OnceKeys {
    pub(crate) pool: Pool,
}

impl OnceKeys {
    /// Gives a `once` key to `call` if it is free or still held by `replacing`. Returns the call that holds it now.
    pub async fn hold_once(
        &self,
        key: &str,
        within_ms: Millis,
        call: &CallRef,
        replacing: Option<&CallRef>,
    ) -> Result<CallRef> {
        let mut db = self.pool.begin_alone(&format!("once {key}")).await?;
        let holder: Option<(String, i64, i64)> =
            sql("SELECT id, task, call FROM once JOIN runs ON n = run WHERE key = $1")
                .bind(key)
                .one(&mut db)
                .await?;
        let holder = holder.map(|(run, task, call)| CallRef {
            run: run.as_str().into(),
            task: task as TaskId,
            call: call as CallId,
        });
        let holder = holder.filter(|holder| Some(holder) != replacing);
        // An approver's edit can change a call's key.
        let free = sql(
            "DELETE FROM once WHERE run = (SELECT n FROM runs WHERE id = $1) AND task = $2 AND call = $3 AND key != $4",
        );
        free.bind(call.run.as_str())
            .bind(call.task)
            .bind(call.call)
            .bind(key)
            .run(&mut db)
            .await?;
        if holder.is_none() {
            sql("DELETE FROM once WHERE key = $1")
                .bind(key)
                .run(&mut db)
                .await?;
            let take = sql("INSERT INTO once SELECT $1, n, $2, $3, $4 FROM runs WHERE id = $5");
            take.bind(key)
                .bind(call.task)
                .bind(call.call)
                .bind(within_ms)
                .bind(call.run.as_str())
                .run(&mut db)
                .await?;
        }
        db.commit().await?;
        Ok(holder.unwrap_or_else(|| call.clone()))
    }
}
