//! Keeps [`Sums`] by time, so that statistics cost the same however many runs there are.
//!
//! A run counts towards the day, hour and quarter hour in which it arrived. Its row notes the last
//! event that has been counted, so a run that carries on later adds only the difference.

mod recount;
mod rows;
mod span;

use std::mem;
use std::ops::Range;

use reach_shared::id::Seq;
use reach_shared::journal::state::RunState;
use reach_shared::time::Millis;

use self::rows::Additions;
use self::span::Span;
use crate::db::{Pool, sql};
use crate::error::Result;
use crate::events::Events;
use crate::row::row;
use crate::sums::Sums;
use crate::turn_notes::TurnNote;

/// How many runs are counted in one transaction.
const RUNS_AT_ONCE: u32 = 200;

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
        recount::take_over(&self.pool).await?;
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
        let events = self.events.all(&state.id).await?;
        for event in &events {
            state.apply(event);
            if i64::from(event.seq) == run.counted {
                difference.add(&Sums::of(&state), -1.0);
            }
        }
        let sums = Sums::of(&state);
        difference.add(&sums, 1.0);
        Ok(Change {
            run,
            up_to: state.seq,
            note: TurnNote::of(&events, &state, &sums),
            difference,
        })
    }

    async fn apply(&self, changes: Vec<Change>) -> Result<()> {
        let mut db = self.pool.begin_alone("figures").await?;
        let mut additions = Additions::default();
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
            additions.add(change.run.created_at, &change.difference);
            change.note.save(&mut db, change.run.n).await?;
        }
        additions.save(&mut db).await?;
        db.commit().await
    }

    /// The sums of the runs that arrived within a time, in parts, each after its start.
    ///
    /// The parts are as long as they can be. One is longer than a quarter hour only if
    /// `may_be_one` says so of its stretch of time.
    pub async fn within(
        &self,
        time: Range<Millis>,
        may_be_one: impl Fn(Range<Millis>) -> bool,
    ) -> Result<Vec<(Millis, Sums)>> {
        self.count().await?;
        let mut db = self.pool.get().await?.patient();
        let find_days = "SELECT start FROM figures WHERE span = $1 AND start >= $2 AND start < $3";
        let days: Vec<Millis> = sql(find_days)
            .bind(Span::Day.as_str())
            .bind(Span::Day.around(time.start).start)
            .bind(time.end)
            .column(&mut db)
            .await?;

        let mut all = Vec::new();
        let mut unread: Vec<_> = days.into_iter().map(|day| Span::Day.around(day)).collect();
        for span in Span::LONGEST_FIRST {
            let mut starts = Vec::new();
            for stretch in mem::take(&mut unread) {
                for start in stretch.step_by(span.length() as usize) {
                    let part = span.around(start);
                    if part.end <= time.start || time.end <= part.start {
                        continue;
                    }
                    let is_inside = time.start <= part.start && part.end <= time.end;
                    if span == Span::QuarterHour || (is_inside && may_be_one(part.clone())) {
                        starts.push(start);
                    } else {
                        unread.push(part);
                    }
                }
            }
            all.extend(rows::read(&mut db, span, starts).await?);
        }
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
    note: TurnNote,
}
