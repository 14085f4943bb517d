//! Reads a run's journal, as events or folded into the run's state.

use reach_shared::id::{RunId, Seq};
use reach_shared::journal::event::Event;
use reach_shared::journal::state::RunState;

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::record::{self, EventRow};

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

    async fn rows(&self, run: &RunId, after: Seq) -> Result<Vec<EventRow>> {
        let find = "SELECT seq, v, at, type AS kind, task, payload FROM events
                    WHERE run = (SELECT n FROM runs WHERE id = $1) AND seq > $2
                    ORDER BY seq";
        sql(find)
            .bind(run.as_str())
            .bind(after)
            .all(&mut self.pool.get().await?)
            .await
    }
}
