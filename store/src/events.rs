//! Reads a run's journal, as events or folded into the run's state.

use std::collections::HashMap;

use reach_shared::id::{RunId, Seq};
use reach_shared::journal::event::Event;
use reach_shared::journal::state::RunState;
use reach_shared::time::Millis;

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::record::{self, EventRow};

/// How many runs' journals one statement reads.
pub(crate) const RUNS_AT_ONCE: usize = 100;

/// A run as the tables know it.
pub(crate) struct NumberedRun {
    pub n: i64,
    pub id: RunId,
}

/// A run's state, with the size of the events that it was folded from.
#[derive(Debug, Clone)]
pub(crate) struct Folded {
    pub state: RunState,
    pub bytes: usize,
}

/// Reads the events of runs.
#[derive(Debug, Clone)]
pub struct Events {
    pub(crate) pool: Pool,
}

impl Events {
    /// A run's events after the one numbered `after`, as callers see them.
    pub async fn records(&self, run: &RunId, after: Seq) -> Result<Vec<record::Event>> {
        let rows = self.rows(run, after).await?;
        rows.into_iter().map(EventRow::into_public).collect()
    }

    /// All of a run's events, for folding. There are none if there is no such run.
    pub async fn all(&self, run: &RunId) -> Result<Vec<Event>> {
        let rows = self.rows(run, 0).await?;
        rows.into_iter().map(EventRow::into_typed).collect()
    }

    /// Folds a run's journal, if there is such a run.
    pub async fn load(&self, run: &RunId) -> Result<Option<RunState>> {
        self.load_while(run, |_| true).await
    }

    /// A run as it stood before the first event that is not `is_in`, if it had begun by then.
    pub(crate) async fn load_while(
        &self,
        run: &RunId,
        is_in: impl Fn(&Event) -> bool,
    ) -> Result<Option<RunState>> {
        let events = self.all(run).await?;
        let state = RunState::after(run.clone(), events.iter().take_while(|event| is_in(event)));
        Ok(if state.seq > 0 { Some(state) } else { None })
    }

    /// Folds several runs as they stood at a moment, by their numbers. A run that had not begun by
    /// then, or is gone, is left out.
    pub(crate) async fn load_all(
        &self,
        runs: &[&NumberedRun],
        at: Millis,
    ) -> Result<HashMap<i64, Folded>> {
        let mut folded = HashMap::new();
        for some in runs.chunks(RUNS_AT_ONCE) {
            let ids: HashMap<i64, &RunId> = some.iter().map(|run| (run.n, &run.id)).collect();
            let numbers: Vec<i64> = ids.keys().copied().collect();
            let rows: Vec<EventRow> = sql(EventRow::SELECT)
                .push(" WHERE run = ANY($1) ORDER BY run, seq")
                .bind(numbers)
                .all(&mut self.pool.get().await?)
                .await?;
            for row in rows {
                let n = row.run();
                let run = folded.entry(n).or_insert_with(|| Folded {
                    state: RunState::new(ids[&n].clone()),
                    bytes: 0,
                });
                run.bytes += row.bytes();
                let event = row.into_typed()?;
                // Once an event has been left out, so are all after it, even if a clock went back.
                if event.at <= at && event.seq == run.state.seq + 1 {
                    run.state.apply(&event);
                }
            }
        }
        folded.retain(|_, run| run.state.seq > 0);
        Ok(folded)
    }

    async fn rows(&self, run: &RunId, after: Seq) -> Result<Vec<EventRow>> {
        sql(EventRow::SELECT)
            .push(" WHERE run = (SELECT n FROM runs WHERE id = $1) AND seq > $2 ORDER BY seq")
            .bind(run.as_str())
            .bind(after)
            .all(&mut self.pool.get().await?)
            .await
    }
}
