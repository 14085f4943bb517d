//! The moving averages of how tools and workers have fared.

use reach_shared::time::Millis;
use reach_worker::learning::records::{RECENT_SAMPLES, Sample, TrackRecord};

use crate::db::{Db, Pool, sql};
use crate::error::Result;
use crate::row::row;

row! {
    struct RecordRow {
        samples: i64,
        success: f64,
        latency_ms: f64,
        updated_at: Millis,
    }
}

/// The track record of this name, if it has any samples.
pub(crate) async fn find(pool: &Pool, name: &str) -> Result<Option<TrackRecord>> {
    let find = "SELECT samples, success, latency_ms, updated_at FROM track_records WHERE name = $1";
    let row: Option<RecordRow> = sql(find).bind(name).one(&mut pool.get().await?).await?;
    Ok(row.map(|row| TrackRecord {
        samples: row.samples as u32,
        success: row.success,
        latency_ms: row.latency_ms,
        updated_at: row.updated_at,
    }))
}

/// Moves a track record towards a sample.
///
/// The count of samples stops at [`RECENT_SAMPLES`], so that older ones fade.
pub(crate) async fn add(db: &mut Db, sample: &Sample, now: Millis) -> Result<()> {
    let add = "INSERT INTO track_records AS old VALUES ($1, 1, $2, $3, $4)
               ON CONFLICT (name) DO UPDATE SET
                   success = old.success + ($2 - old.success) / (old.samples + 1),
                   latency_ms = old.latency_ms + ($3 - old.latency_ms) / (old.samples + 1),
                   samples = CASE WHEN old.samples < $5 THEN old.samples + 1 ELSE $5 END,
                   updated_at = $4";
    sql(add)
        .bind(sample.name.as_str())
        .bind(sample.success)
        .bind(sample.latency_ms as f64)
        .bind(now)
        .bind(RECENT_SAMPLES)
        .run(db)
        .await?;
    Ok(())
}
