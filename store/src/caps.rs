//! What writes have used of their tools' caps.
//!
//! A write has a row for each cap from just before it leaves. The writer deletes the rows together
//! with the event which shows that the write was not applied. A row names its count by a digest and
//! does not hang on its run, so neither forgetting nor pruning gives a customer their cap back.

use indexmap::IndexMap;
use reach_shared::amount::Amount;
use reach_shared::clock::Clock;
use reach_shared::id::{CallId, TaskId};
use reach_shared::journal::controls::CapUse;
use reach_shared::journal::event::{Event, Payload};
use reach_shared::journal::state::RunState;
use reach_shared::time::Millis;
use reach_shared::topology::Tool;

use crate::db::{Db, Pool, Sql, sql};
use crate::error::{Result, StoreError};
use crate::lease::Lease;
use crate::row::row;

/// A call of a run that the caller owns.
#[derive(Debug, Clone, Copy)]
pub struct CountedCall {
    /// Its run.
    pub lease: Lease,
    /// Its task.
    pub task: TaskId,
    /// Its number in that task.
    pub call: CallId,
}

impl CountedCall {
    /// A statement whose first three arguments are the run, the task and the call.
    fn in_statement(self, text: &'static str) -> Sql {
        sql(text).bind(self.lease.n).bind(self.task).bind(self.call)
    }
}

row! {
    /// A total in two parts, because one sum of millionths could overflow.
    struct TotalRow {
        whole: i64,
        millionths: i64,
    }
}

/// The counts of all caps.
#[derive(Debug, Clone)]
pub struct Caps {
    pub(crate) pool: Pool,
    pub(crate) clock: Clock,
}

impl Caps {
    /// Fills in how much of each cap is used, by all writes but this call.
    pub async fn read(
        &self,
        caps: &mut [CapUse],
        but: Option<CountedCall>,
        now: Millis,
    ) -> Result<()> {
        if caps.is_empty() {
            return Ok(());
        }
        read(&mut self.pool.get().await?, caps, but, now).await
    }

    /// Reads the counts as [`Caps::read`] does, and keeps everyone else from them until the
    /// [`Counting`] ends.
    pub async fn begin(&self, call: CountedCall, caps: &mut [CapUse]) -> Result<Counting> {
        // The write leaves only after a later commit, which takes this one to the disk.
        let mut db = self.pool.begin_unsynced().await?;
        // An owner that was taken for dead must not count a call which its successor has given up.
        let owned: Option<i64> = sql("SELECT n FROM runs WHERE n = $1 AND epoch = $2 FOR UPDATE")
            .bind(call.lease.n)
            .bind(call.lease.epoch)
            .value(&mut db)
            .await?;
        if owned.is_none() {
            db.roll_back().await?;
            return Err(StoreError::Fenced);
        }

        // Everyone takes the locks in one order, so that no two can wait for each other.
        let mut locks: Vec<String> = caps.iter().map(|cap| format!("cap {}", cap.key)).collect();
        locks.sort();
        for lock in &locks {
            db.lock(lock).await?;
        }

        // The clock is read after the wait for the locks, which must not shorten a write's time.
        let now = self.clock.millis();
        read(&mut db, caps, Some(call), now).await?;
        Ok(Counting { db, call, now })
    }

    /// Has a write that counts already count from now on, as it is about to be sent again.
    pub async fn renew(&self, call: CountedCall, caps: &[CapUse], now: Millis) -> Result<()> {
        if caps.is_empty() {
            return Ok(());
        }
        count(&mut self.pool.get().await?, call, caps, now).await
    }
}

/// The transaction in which one write is checked against its caps and counted.
pub struct Counting {
    db: Db,
    call: CountedCall,
    now: Millis,
}

impl Counting {
    /// Counts the write if it `leaves`, and lets the next one at the counts.
    pub async fn end(mut self, caps: &[CapUse], leaves: bool) -> Result<()> {
        if !leaves {
            return self.db.roll_back().await;
        }
        count(&mut self.db, self.call, caps, self.now).await?;
        self.db.commit().await
    }
}

async fn read(
    db: &mut Db,
    caps: &mut [CapUse],
    but: Option<CountedCall>,
    now: Millis,
) -> Result<()> {
    let add_up = "
        SELECT CAST(coalesce(sum(millionths / 1000000), 0) AS BIGINT) AS whole,
               CAST(coalesce(sum(millionths % 1000000), 0) AS BIGINT) AS millionths
        FROM cap_counts
        WHERE NOT (run = $1 AND task = $2 AND call = $3) AND cap = $4 AND at > $5";
    for cap in caps {
        let find = match but {
            Some(call) => call.in_statement(add_up),
            // No run has the number 0.
            None => sql(add_up).bind(0_i64).bind(0_i64).bind(0_i64),
        };
        let total: Option<TotalRow> = find
            .bind(cap.key.as_str())
            .bind(now - cap.within_ms())
            .one(db)
            .await?;
        if let Some(total) = total {
            cap.set_used(Amount::of_parts(total.whole, total.millionths));
        }
    }
    Ok(())
}

async fn count(db: &mut Db, call: CountedCall, caps: &[CapUse], now: Millis) -> Result<()> {
    let count = "
        INSERT INTO cap_counts (run, task, call, cap, millionths, at, lapses_at)
        VALUES ($1, $2, $3, $4, $5, $6, $7)
        ON CONFLICT (run, task, call, cap) DO UPDATE
        SET millionths = excluded.millionths, at = excluded.at, lapses_at = excluded.lapses_at";
    for cap in caps {
        call.in_statement(count)
            .bind(cap.key.as_str())
            .bind(cap.adds.millionths())
            .bind(now)
            .bind(now + cap.within_ms())
            .run(db)
            .await?;
    }
    Ok(())
}

/// The calls with caps that these events may have shown not to be applied. `state` is the run after
/// them.
pub(crate) fn to_uncount(
    events: &[Event],
    state: &RunState,
    tools: &IndexMap<String, Tool>,
) -> Vec<(TaskId, CallId)> {
    let may_stop_a_call = |event: &Event| {
        matches!(
            event.payload,
            Payload::CallChecked { .. }
                | Payload::CallFinished { .. }
                | Payload::TaskFinished(_)
                | Payload::PlanRevised { .. }
        )
    };
    let mut calls = Vec::new();
    if !events.iter().any(may_stop_a_call) {
        return calls;
    }
    for (task, call) in state.calls() {
        let has_stopped = call.is_draft() || call.failure().is_some();
        if call.is_write()
            && has_stopped
            && !call.is_doubtful()
            && !call.round.uncertain
            && tools
                .get(&call.tool)
                .is_some_and(|tool| !tool.caps.is_empty())
        {
            calls.push((task.node.id, call.id));
        }
    }
    calls
}

/// Gives back what these calls of the run numbered `run` have used.
pub(crate) async fn uncount(db: &mut Db, run: i64, calls: &[(TaskId, CallId)]) -> Result<()> {
    for &(task, call) in calls {
        sql("DELETE FROM cap_counts WHERE run = $1 AND task = $2 AND call = $3")
            .bind(run)
            .bind(task)
            .bind(call)
            .run(db)
            .await?;
    }
    Ok(())
}

/// Deletes the rows that count no more.
pub(crate) async fn delete_lapsed(db: &mut Db, now: Millis) -> Result<()> {
    sql("DELETE FROM cap_counts WHERE lapses_at <= $1")
        .bind(now)
        .run(db)
        .await?;
    Ok(())
}
