//! Sums by hour and day, so that statistics cost the same however many runs there are.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::{Local, NaiveTime, Timelike};

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::events::Events;
use crate::sums::Sums;
use reach_shared::journal::state::RunState;
use reach_shared::time;
use reach_shared::time::Millis;

const AT_ONCE: u32 = 200;
const HOUR: Millis = 60 * 60 * 1000;

fn hour(at: Millis) -> Millis {
    let local = time::utc(at).with_timezone(&Local);
    at - at.rem_euclid(1000) - Millis::from(local.minute() * 60 + local.second()) * 1000
}

fn day(at: Millis) -> Millis {
    let midnight = time::utc(at)
        .with_timezone(&Local)
        .date_naive()
        .and_time(NaiveTime::MIN);
    // Where the clocks skip midnight, the day begins at one.
    let mut starts = [0, 1].into_iter().filter_map(|hours| {
        (midnight + chrono::Duration::hours(hours))
            .and_local_timezone(Local)
            .earliest()
    });
    starts.next().map_or(at, |start| start.timestamp_millis())
}

/// The sums that statistics are made from.
#[derive(Debug, Clone)]
pub struct Figures {
    pub(crate) pool: Pool,
    pub(crate) events: Events,
}

impl Figures {
    /// Takes in what runs have done since they were last counted. One that is under way waits until it settles.
    pub async fn count(&self) -> Result<()> {
        let find = "SELECT n, id, counted, created_at FROM runs WHERE owner IS NULL AND counted < seq AND n > $1 ORDER BY n LIMIT $2";
        let mut after = 0;
        loop {
            let runs: Vec<(i64, String, i64, Millis)> = sql(find)
                .bind(after)
                .bind(AT_ONCE)
                .all(&mut self.pool.get().await?)
                .await?;
            let Some((last, ..)) = runs.last() else {
                return Ok(());
            };
            after = *last;
            let mut changes = Vec::new();
            for (n, id, counted, at) in runs {
                let (mut run, mut change) = (RunState::new(id.as_str().into()), Sums::default());
                for event in self.events.events(&run.id).await? {
                    run.apply(&event);
                    if i64::from(event.seq) == counted {
                        change.add(&Sums::of(&run), -1.0);
                    }
                }
                change.add(&Sums::of(&run), 1.0);
                changes.push((n, counted, run.seq, at, change));
            }
            let (mut db, mut totals) = (
                self.pool.begin_alone("figures").await?,
                BTreeMap::<_, Sums>::new(),
            );
            for (n, counted, seq, at, change) in changes {
                if sql("UPDATE runs SET counted = $1 WHERE n = $2 AND counted = $3")
                    .bind(seq)
                    .bind(n)
                    .bind(counted)
                    .run(&mut db)
                    .await?
                    == 1
                {
                    [("hour", hour(at)), ("day", day(at))]
                        .into_iter()
                        .for_each(|place| totals.entry(place).or_default().add(&change, 1.0));
                }
            }
            for ((span, start), mut sums) in totals {
                let known: Option<String> =
                    sql("SELECT sums FROM figures WHERE span = $1 AND start = $2")
                        .bind(span)
                        .bind(start)
                        .value(&mut db)
                        .await?;
                sums.add(
                    &known
                        .as_deref()
                        .map(serde_json::from_str)
                        .transpose()?
                        .unwrap_or_default(),
                    1.0,
                );
                let save = sql(
                    "INSERT INTO figures VALUES ($1, $2, $3) ON CONFLICT (span, start) DO UPDATE SET sums = excluded.sums",
                );
                save.bind(span)
                    .bind(start)
                    .bind(serde_json::to_string(&sums)?)
                    .run(&mut db)
                    .await?;
            }
            db.commit().await?;
        }
    }

    /// The sums of the hours that a period touches, each with its start. Whole days come as one unless `by_hour`.
    pub async fn figures(
        &self,
        period: Range<Millis>,
        by_hour: bool,
    ) -> Result<Vec<(Millis, Sums)>> {
        self.count().await?;
        let (from, to) = (hour(period.start), period.end.min(time::now() + 48 * HOUR));
        let first_day = if day(from) == from {
            from
        } else {
            day(day(from) + 36 * HOUR)
        };
        let days = if by_hour {
            to..to
        } else {
            first_day.min(to)..day(to).max(first_day).min(to)
        };
        let (mut db, mut all) = (self.pool.get().await?, Vec::new());
        for (span, within) in [
            ("hour", from..days.start),
            ("day", days.clone()),
            ("hour", days.end..to),
        ] {
            let find = sql(
                "SELECT start, sums FROM figures WHERE span = $1 AND start >= $2 AND start < $3",
            );
            for (start, sums) in find
                .bind(span)
                .bind(within.start)
                .bind(within.end)
                .all::<(Millis, String)>(&mut db)
                .await?
            {
                all.push((start, serde_json::from_str(&sums)?));
            }
        }
        Ok(all)
    }
}
