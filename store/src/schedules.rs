//! How far each schedule has got.

use crate::db::sql;
use crate::{Result, Store};
use reach_shared::time::Millis;

impl Store {
    /// The last tick that was dealt with, and whether the last run is still under way. A new schedule begins `now`.
    pub async fn schedule(&self, name: &str, now: Millis) -> Result<(Millis, bool)> {
        let mut db = self.db().await?;
        let find = "SELECT tick, EXISTS (SELECT 1 FROM runs WHERE id = run AND status IN ('queued', 'running')) FROM schedules WHERE name = $1";
        if let Some(known) = sql(find).bind(name).one(&mut db).await? {
            return Ok(known);
        }
        sql("INSERT INTO schedules (name, tick) VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(name)
            .bind(now)
            .run(&mut db)
            .await?;
        Ok((now, false))
    }

    pub async fn ticked(&self, name: &str, tick: Millis, run: Option<&str>) -> Result<()> {
        let update = sql(
            "UPDATE schedules SET tick = $2, run = coalesce($3, run) WHERE name = $1 AND tick <= $2",
        );
        update
            .bind(name)
            .bind(tick)
            .bind(run)
            .run(&mut self.db().await?)
            .await
            .map(drop)
    }
}
