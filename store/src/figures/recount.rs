//! Takes over the figures of the first release, which go by its server's hours and days.
//!
//! An hour whose runs are all still in the journal is counted again, and so is right in every time
//! zone and by today's definitions. The sums of any other hour are all that is left of its erased or
//! pruned runs, so they are kept as they are.

use reach_shared::time::Millis;

use super::rows::{Additions, FigureRow};
use super::span::Span;
use crate::db::{Db, Pool, sql};
use crate::error::Result;
use crate::row::row;
use crate::sums::Sums;

/// As many hours as are taken over in one transaction.
const SOME_HOURS: &str =
    "SELECT start, sums FROM figures WHERE span = 'hour' ORDER BY start LIMIT 200";

row! {
    struct CountedRow {
        n: i64,
        created_at: Millis,
    }
}

/// Takes over every such hour. Most stores have none, and then this only reads.
pub(super) async fn take_over(pool: &Pool) -> Result<()> {
    loop {
        let left: Vec<FigureRow> = sql(SOME_HOURS).all(&mut pool.get().await?).await?;
        if left.is_empty() {
            return Ok(());
        }
        let mut db = pool.begin_alone("figures").await?.patient();
        take_over_some(&mut db).await?;
        db.commit().await?;
    }
}

async fn take_over_some(db: &mut Db) -> Result<()> {
    // They are read again under the lock, since another process may have been first.
    let hours: Vec<FigureRow> = sql(SOME_HOURS).all(db).await?;
    let (Some(first), Some(last)) = (hours.first(), hours.last()) else {
        return Ok(());
    };
    let length = Span::Hour.length();
    let find = "SELECT n, created_at FROM runs
                WHERE counted > 0 AND status != 'erased' AND created_at >= $1 AND created_at < $2
                ORDER BY created_at";
    let runs: Vec<CountedRow> = sql(find)
        .bind(first.start)
        .bind(last.start + length)
        .all(db)
        .await?;

    let mut to_count_again = Vec::new();
    let mut kept = Additions::default();
    for hour in &hours {
        let sums: Sums = serde_json::from_str(&hour.sums)?;
        let from = runs.partition_point(|run| run.created_at < hour.start);
        let to = runs.partition_point(|run| run.created_at < hour.start + length);
        if to > from && sums.runs.get("count") as usize == to - from {
            to_count_again.extend(runs[from..to].iter().map(|run| run.n));
        } else {
            kept.add(hour.start, &sums);
        }
    }
    kept.save(db).await?;
    sql("UPDATE runs SET counted = 0 WHERE n = ANY($1)")
        .bind(to_count_again)
        .run(db)
        .await?;
    sql("DELETE FROM figures WHERE span = 'day' OR (span = 'hour' AND start <= $1)")
        .bind(last.start)
        .run(db)
        .await?;
    Ok(())
}
