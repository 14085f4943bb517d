//! How far each schedule has got.

use crate::db::{Pool, sql};
use crate::error::Result;
use reach_shared::time::Millis;

/// How far a schedule has got.
#[derive(Debug, Clone, Copy)]
pub struct ScheduleState {
    /// The last tick that was dealt with.
    pub last_tick: Millis,
    /// Whether the last run that it began is still under way.
    pub is_under_way: bool,
}

/// How far each schedule has got.
#[derive(Debug, Clone)]
pub struct Schedules {
    pub(crate) pool: Pool,
}

impl Schedules {
    /// The last tick that was dealt with, and whether the last run is still under way. A new schedule begins `now`.
    pub async fn schedule(&self, name: &str, now: Millis) -> Result<ScheduleState> {
        let mut db = self.pool.get().await?;
        let find = "SELECT tick, EXISTS (SELECT 1 FROM runs WHERE id = run AND status IN ('queued', 'running')) FROM schedules WHERE name = $1";
        if let Some((last_tick, is_under_way)) = sql(find).bind(name).one(&mut db).await? {
            return Ok(ScheduleState {
                last_tick,
                is_under_way,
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

    pub async fn ticked(&self, name: &str, tick: Millis, run: Option<&str>) -> Result<()> {
        let update = sql(
            "UPDATE schedules SET tick = $2, run = coalesce($3, run) WHERE name = $1 AND tick <= $2",
        );
        update
            .bind(name)
            .bind(tick)
            .bind(run)
            .run(&mut self.pool.get().await?)
            .await
            .map(drop)
    }
}
