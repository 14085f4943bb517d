//! Reading runs from the journal.

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::record::{self, Row};
use reach_shared::id::{RunId, Seq};
use reach_shared::journal::event::Event;
use reach_shared::journal::state::RunState;

/// Reads the events of runs.
#[derive(Debug, Clone)]
pub struct Events {
    pub(crate) pool: Pool,
}

impl Events {
    async fn rows(&self, run: &RunId, after: Seq) -> Result<Vec<Row>> {
        let find = "SELECT seq, v, at, type, task, payload FROM events WHERE run = (SELECT n FROM runs WHERE id = $1) AND seq > $2 ORDER BY seq";
        sql(find)
            .bind(run.as_str())
            .bind(after)
            .all(&mut self.pool.get().await?)
            .await
    }

    pub async fn records(&self, run: &RunId, after: Seq) -> Result<Vec<record::Event>> {
        self.rows(run, after)
            .await?
            .into_iter()
            .map(record::record)
            .collect()
    }

    pub async fn events(&self, run: &RunId) -> Result<Vec<Event>> {
        self.rows(run, 0)
            .await?
            .into_iter()
            .map(record::event)
            .collect()
    }

    /// Folds a run's journal. `None` if there is no such run.
    pub async fn load(&self, run: &RunId) -> Result<Option<RunState>> {
        self.load_while(run, |_| true).await
    }

    /// A run as it stood at some earlier point.
    pub(crate) async fn load_while(
        &self,
        run: &RunId,
        is_in: impl Fn(&Event) -> bool,
    ) -> Result<Option<RunState>> {
        let mut state = RunState::new(run.clone());
        self.events(run)
            .await?
            .iter()
            .take_while(|event| is_in(event))
            .for_each(|event| state.apply(event));
        Ok((state.seq > 0).then_some(state))
    }
}
