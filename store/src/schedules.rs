//! Notes how far each schedule has got, so that a restart neither repeats nor invents a tick.

use reach_shared::time::Millis;

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::row::row;

/// How far a schedule has got.
#[derive(Debug, Clone, Copy)]
pub struct ScheduleState {
    /// The last tick that was dealt with.
    pub last_tick: Millis,
    /// Whether the last run that it began is still under way.
    pub is_under_way: bool,
}

row! {
    struct ScheduleRow {
        tick: Millis,
        is_under_way: bool,
    }
}

/// How far each schedule has got.
#[derive(Debug, Clone)]
pub struct Schedules {
    pub(crate) pool: Pool,
}

impl Schedules {
    /// Notes when a schedule is to tick. If that has changed, it begins `now`, since the ticks that
    /// the new timing has in the past were never missed.
    pub async fn set_timing(&self, name: &str, timing: &str, now: Millis) -> Result<()> {
        // A row of a release that kept no timing is taken to have had this one.
        let set = "
            INSERT INTO schedules (name, timing, tick) VALUES ($1, $2, $3)
            ON CONFLICT (name) DO UPDATE SET
                timing = $2,
                tick = CASE WHEN schedules.timing != $2 AND schedules.tick < $3 THEN $3
                            ELSE schedules.tick END";
        sql(set)
            .bind(name)
            .bind(timing)
            .bind(now)
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(())
    }

    /// How far a schedule has got. One that the store has not seen before begins `now`.
    pub async fn state(&self, name: &str, now: Millis) -> Result<ScheduleState> {
        let find = "
            SELECT tick, EXISTS (
                SELECT 1 FROM runs WHERE id = run AND status IN ('queued', 'running')
            ) AS is_under_way
            FROM schedules WHERE name = $1";
        let mut db = self.pool.get().await?;
        if let Some(known) = sql(find).bind(name).one::<ScheduleRow>(&mut db).await? {
            return Ok(ScheduleState {
                last_tick: known.tick,
                is_under_way: known.is_under_way,
            });
        }
        sql("INSERT INTO schedules (name, tick) VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(name)
            .bind(now)
            .run(&mut db)
            .await?;
        Ok(ScheduleState {
            last_tick: now,
            is_under_way: false,
        })
    }

    /// Notes that a tick has been dealt with, and the run that it began unless it was skipped.
    pub async fn ticked(&self, name: &str, tick: Millis, run: Option<&str>) -> Result<()> {
        // Another node may have got further already.
        let update = "UPDATE schedules SET tick = $2, run = coalesce($3, run)
                      WHERE name = $1 AND tick <= $2";
        sql(update)
            .bind(name)
            .bind(tick)
            .bind(run)
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(())
    }
}
