//! Reads and adds to the rows of the table `figures`.

use std::collections::BTreeMap;

use reach_shared::time::Millis;

use super::span::Span;
use crate::db::{Db, sql};
use crate::error::Result;
use crate::row::row;
use crate::sums::Sums;

row! {
    pub(super) struct FigureRow {
        pub start: Millis,
        pub sums: String,
    }
}

/// Names one row of the figures.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Bucket {
    span: Span,
    start: Millis,
}

/// Sums on their way into the rows, gathered so that each row is written once.
#[derive(Default)]
pub(super) struct Additions(BTreeMap<Bucket, Sums>);

impl Additions {
    /// Adds sums to the day, the hour and the quarter hour of a moment.
    pub(super) fn add(&mut self, at: Millis, sums: &Sums) {
        for span in Span::LONGEST_FIRST {
            let start = span.around(at).start;
            let total = self.0.entry(Bucket { span, start }).or_default();
            total.add(sums, 1.0);
        }
    }

    pub(super) async fn save(self, db: &mut Db) -> Result<()> {
        let save = "INSERT INTO figures VALUES ($1, $2, $3)
                    ON CONFLICT (span, start) DO UPDATE SET sums = excluded.sums";
        for (bucket, mut sums) in self.0 {
            for (_start, known) in read(db, bucket.span, vec![bucket.start]).await? {
                sums.add(&known, 1.0);
            }
            sql(save)
                .bind(bucket.span.as_str())
                .bind(bucket.start)
                .bind(serde_json::to_string(&sums)?)
                .run(db)
                .await?;
        }
        Ok(())
    }
}

/// The sums of the rows with these starts, each after its start.
pub(super) async fn read(
    db: &mut Db,
    span: Span,
    starts: Vec<Millis>,
) -> Result<Vec<(Millis, Sums)>> {
    let find = "SELECT start, sums FROM figures WHERE span = $1 AND start = ANY($2)";
    let rows: Vec<FigureRow> = sql(find).bind(span.as_str()).bind(starts).all(db).await?;
    let mut all = Vec::new();
    for row in rows {
        all.push((row.start, serde_json::from_str(&row.sums)?));
    }
    Ok(all)
}
