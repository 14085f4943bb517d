//! Keeps [`Sums`] by hour and by day, so that statistics cost the same however many runs there are.
//!
//! A run counts towards the local hour and day in which it arrived. Its row notes the last event
//! that has been counted, so a run that carries on later adds only the difference.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::{Local, NaiveTime, TimeDelta, Timelike};
use reach_shared::id::Seq;
use reach_shared::journal::state::RunState;
use reach_shared::time::{self, Millis};

use crate::db::{Db, Pool, sql};
use crate::error::Result;
use crate::events::Events;
use crate::row::row;
use crate::sums::Sums;

/// How many runs are counted in one transaction.
const RUNS_AT_ONCE: u32 = 200;
const SECOND: Millis = 1000;
const HOUR: Millis = 60 * 60 * SECOND;
/// This long after a day begins it is the next day, however the clocks change.
const INTO_NEXT_DAY: Millis = 36 * HOUR;
/// A period is cut off this far in the future, which keeps an open end a valid date.
const HORIZON: Millis = 48 * HOUR;

/// The sums that statistics are made from.
#[derive(Debug, Clone)]
pub struct Figures {
    pub(crate) pool: Pool,
    pub(crate) events: Events,
}

impl Figures {
    /// Takes in what runs have done since they were last counted.
    ///
    /// A run that is under way is left until it settles.
    pub async fn count(&self) -> Result<()> {
        let find = "SELECT n, id, counted, created_at FROM runs
                    WHERE owner IS NULL AND counted < seq AND n > $1
                    ORDER BY n LIMIT $2";
        let mut after = 0;
        loop {
            let runs: Vec<UncountedRow> = sql(find)
                .bind(after)
                .bind(RUNS_AT_ONCE)
                .all(&mut self.pool.get().await?)
                .await?;
            let Some(last) = runs.last() else {
                return Ok(());
            };
            after = last.n;
            let mut changes = Vec::new();
            for run in runs {
                changes.push(self.change_of(run).await?);
            }
            self.apply(changes).await?;
        }
    }

    /// Works out a run's sums as it stands, less those at the event that was last counted.
    async fn change_of(&self, run: UncountedRow) -> Result<Change> {
        let mut state = RunState::new(run.id.as_str().into());
        let mut difference = Sums::default();
        for event in self.events.all(&state.id).await? {
            state.apply(&event);
            if i64::from(event.seq) == run.counted {
                difference.add(&Sums::of(&state), -1.0);
            }
        }
        difference.add(&Sums::of(&state), 1.0);
        Ok(Change {
            run,
            up_to: state.seq,
            difference,
        })
    }

    async fn apply(&self, changes: Vec<Change>) -> Result<()> {
        let mut db = self.pool.begin_alone("figures").await?;
        let mut totals: BTreeMap<Bucket, Sums> = BTreeMap::new();
        for change in changes {
            let marked = sql("UPDATE runs SET counted = $1 WHERE n = $2 AND counted = $3")
                .bind(change.up_to)
                .bind(change.run.n)
                .bind(change.run.counted)
                .run(&mut db)
                .await?;
            // Another process has counted the run in the meantime.
            if marked == 0 {
                continue;
            }
            for span in [Span::Hour, Span::Day] {
                let start = span.start(change.run.created_at);
                let total = totals.entry(Bucket { span, start }).or_default();
                total.add(&change.difference, 1.0);
            }
        }
        for (bucket, sums) in totals {
            add_to_bucket(&mut db, bucket, sums).await?;
        }
        db.commit().await
    }

    /// The sums of the hours that a period touches, each after the moment at which it starts.
    ///
    /// The hours of a whole day come as one, unless `by_hour` is set.
    pub async fn within(
        &self,
        period: Range<Millis>,
        by_hour: bool,
    ) -> Result<Vec<(Millis, Sums)>> {
        self.count().await?;
        let from = Span::Hour.start(period.start);
        let to = period.end.min(time::now() + HORIZON);
        let days = if by_hour {
            to..to
        } else {
            whole_days(from..to)
        };

        let mut db = self.pool.get().await?;
        let mut all = read(&mut db, Span::Hour, from..days.start).await?;
        all.extend(read(&mut db, Span::Day, days.clone()).await?);
        all.extend(read(&mut db, Span::Hour, days.end..to).await?);
        Ok(all)
    }
}

row! {
    struct UncountedRow {
        n: i64,
        id: String,
        /// The last of its events that the figures take in.
        counted: i64,
        created_at: Millis,
    }
}

/// What one run adds to the figures.
struct Change {
    run: UncountedRow,
    /// The last event that this takes in.
    up_to: Seq,
    difference: Sums,
}

/// The length of time that one row of the figures covers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Span {
    Day,
    Hour,
}

impl Span {
    fn as_str(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Hour => "hour",
        }
    }

    /// When the local day or hour that has this moment begins.
    fn start(self, at: Millis) -> Millis {
        let local = time::utc(at).with_timezone(&Local);
        match self {
            Self::Hour => {
                let seconds = Millis::from(local.minute() * 60 + local.second());
                at - at.rem_euclid(SECOND) - seconds * SECOND
            }
            Self::Day => {
                let midnight = local.date_naive().and_time(NaiveTime::MIN);
                // Where the clocks skip midnight, the day begins at one.
                [midnight, midnight + TimeDelta::hours(1)]
                    .into_iter()
                    .find_map(|start| start.and_local_timezone(Local).earliest())
                    .map_or(at, |start| start.timestamp_millis())
            }
        }
    }
}

/// Names one row of the figures.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Bucket {
    span: Span,
    start: Millis,
}

/// The part of a period that consists of whole days. It is empty if there are none.
fn whole_days(period: Range<Millis>) -> Range<Millis> {
    let mut start = Span::Day.start(period.start);
    if start != period.start {
        start = Span::Day.start(start + INTO_NEXT_DAY);
    }
    let end = Span::Day.start(period.end).max(start);
    start.min(period.end)..end.min(period.end)
}

async fn add_to_bucket(db: &mut Db, bucket: Bucket, mut sums: Sums) -> Result<()> {
    let known: Option<String> = sql("SELECT sums FROM figures WHERE span = $1 AND start = $2")
        .bind(bucket.span.as_str())
        .bind(bucket.start)
        .value(db)
        .await?;
    let known = match known {
        Some(known) => serde_json::from_str(&known)?,
        None => Sums::default(),
    };
    sums.add(&known, 1.0);
    let save = "INSERT INTO figures VALUES ($1, $2, $3)
                ON CONFLICT (span, start) DO UPDATE SET sums = excluded.sums";
    sql(save)
        .bind(bucket.span.as_str())
        .bind(bucket.start)
        .bind(serde_json::to_string(&sums)?)
        .run(db)
        .await?;
    Ok(())
}

row! {
    struct FigureRow {
        start: Millis,
        sums: String,
    }
}

/// The sums of the hours or days that start within a period, each after its start.
async fn read(db: &mut Db, span: Span, within: Range<Millis>) -> Result<Vec<(Millis, Sums)>> {
    let find = "SELECT start, sums FROM figures WHERE span = $1 AND start >= $2 AND start < $3";
    let rows: Vec<FigureRow> = sql(find)
        .bind(span.as_str())
        .bind(within.start)
        .bind(within.end)
        .all(db)
        .await?;
    let mut all = Vec::new();
    for row in rows {
        all.push((row.start, serde_json::from_str(&row.sums)?));
    }
    Ok(all)
}
