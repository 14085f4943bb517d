//! Reading runs from the journal.

use crate::db::sql;
use crate::record::{self, Row};
use crate::{Result, Store};
use reach_shared::id::{RunId, Seq};
use reach_shared::journal::event::Event;
use reach_shared::journal::state::RunState;
use reach_shared::time::Millis;

impl Store {
    async fn rows(&self, run: &RunId, after: Seq) -> Result<Vec<Row>> {
        let find = "SELECT seq, v, at, type, task, payload FROM events WHERE run = (SELECT n FROM runs WHERE id = $1) AND seq > $2 ORDER BY seq";
        sql(find)
            .bind(run.as_str())
            .bind(after)
            .all(&mut self.db().await?)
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
    async fn load_while(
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

    async fn around(
        &self,
        runs: Vec<(String, bool)>,
        at: Millis,
    ) -> Result<(Vec<RunState>, Vec<RunState>)> {
        let (mut earlier, mut later) = (Vec::new(), Vec::new());
        for (id, is_earlier) in runs.into_iter().rev() {
            let state = self
                .load_while(&id.as_str().into(), |event| event.at <= at)
                .await?;
            if is_earlier {
                earlier.extend(state)
            } else {
                later.extend(state)
            }
        }
        Ok((earlier, later))
    }

    /// The latest `most` other runs of a conversation as they stood at a past moment, before and after `run`.
    pub async fn conversation_as_of(
        &self,
        run: &RunId,
        most: u32,
        at: Millis,
    ) -> Result<(Vec<RunState>, Vec<RunState>)> {
        let find =
            "SELECT other.id, other.n < me.n FROM runs me JOIN runs other ON other.conversation = me.conversation
            JOIN events turn ON turn.run = other.n AND turn.seq = 2
            WHERE me.id = $1 AND other.n != me.n AND (turn.at < $2 OR other.n < me.n) ORDER BY other.n DESC LIMIT $3";
        let runs = sql(find)
            .bind(run.as_str())
            .bind(at)
            .bind(most)
            .all(&mut self.db().await?)
            .await?;
        self.around(runs, at).await
    }

    /// The other runs of a conversation that have had a turn, before and after `run`: the latest `most`, the one
    /// just before it, and any that wait.
    pub async fn conversation(
        &self,
        run: &RunId,
        most: u32,
    ) -> Result<(Vec<RunState>, Vec<RunState>)> {
        let find = "WITH others AS (
                SELECT other.id, other.n, other.n < me.n AS earlier, other.status IN ('waiting', 'queued') OR other.attention > 0 AS waits
                FROM runs me JOIN runs other ON other.conversation = me.conversation
                WHERE me.id = $1 AND other.n != me.n AND other.seq > 1)
            SELECT id, earlier FROM others
            WHERE waits OR n IN (SELECT n FROM others ORDER BY n DESC LIMIT $2) OR n = (SELECT max(n) FROM others WHERE earlier)
            ORDER BY n DESC";
        let runs = sql(find)
            .bind(run.as_str())
            .bind(most)
            .all(&mut self.db().await?)
            .await?;
        self.around(runs, Millis::MAX).await
    }
}
