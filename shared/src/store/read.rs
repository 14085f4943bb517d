//! Reading the journal.

use std::time::SystemTime;

use serde::Serialize;

use super::record::{self, Row};
use super::{Record, Result, Store};
use crate::event::{Ending, Event, Payload};
use crate::id::{RunId, Seq};
use crate::outcome::Status;
use crate::state::RunState;
use crate::time::{self, Millis};

/// One line of the list of runs.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunSummary {
    /// The run's id.
    pub run: String,
    /// Where it stands.
    pub status: Status,
    /// When it arrived.
    #[serde(serialize_with = "time::rfc3339")]
    pub at: SystemTime,
    /// The request, unless it was erased.
    pub input: Option<String>,
    /// Its conversation.
    pub conversation: Option<String>,
}

/// Which runs to list, newest first.
#[derive(Debug, Clone, Default)]
pub struct RunQuery {
    pub status: Option<Status>,
    pub conversation: Option<String>,
    pub before: Option<String>,
    pub limit: u32,
}

fn status(name: String) -> Result<Status> {
    Ok(serde_json::from_value(name.into())?)
}

impl Store {
    async fn rows(&self, run: &RunId, after: Seq) -> Result<Vec<Row>> {
        let find = "SELECT seq, v, at, type, task, payload FROM events WHERE run = (SELECT n FROM runs WHERE id = ?) AND seq > ? ORDER BY seq";
        Ok(sqlx::query_as(find).bind(run.as_str()).bind(after).fetch_all(&self.pool).await?)
    }

    pub async fn records(&self, run: &RunId, after: Seq) -> Result<Vec<Record>> {
        self.rows(run, after).await?.into_iter().map(record::record).collect()
    }

    pub async fn events(&self, run: &RunId) -> Result<Vec<Event>> {
        let event = |row: Row| {
            let erased =
                Event { seq: row.0, at: row.2, task: None, payload: Payload::RunSettled(Ending::new(Status::Erased)) };
            Ok(record::decode(row)?.unwrap_or(erased))
        };
        self.rows(run, 0).await?.into_iter().map(event).collect()
    }

    /// Folds a run's journal. `None` if there is no such run.
    pub async fn load(&self, run: &RunId) -> Result<Option<RunState>> {
        self.load_as_of(run, Millis::MAX).await
    }

    async fn load_as_of(&self, run: &RunId, at: Millis) -> Result<Option<RunState>> {
        let mut state = RunState::new(run.clone());
        self.events(run).await?.iter().take_while(|event| event.at <= at).for_each(|event| state.apply(event));
        Ok((state.seq > 0).then_some(state))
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
            WHERE me.id = ?1 AND other.n != me.n AND (turn.at < ?2 OR other.n < me.n) ORDER BY other.n DESC LIMIT ?3";
        let runs: Vec<(String, bool)> =
            sqlx::query_as(find).bind(run.as_str()).bind(at).bind(most).fetch_all(&self.pool).await?;
        let (mut earlier, mut later) = (Vec::new(), Vec::new());
        for (id, is_earlier) in runs.into_iter().rev() {
            let state = self.load_as_of(&id.as_str().into(), at).await?;
            if is_earlier { earlier.extend(state) } else { later.extend(state) }
        }
        Ok((earlier, later))
    }

    /// The runs that arrived within a period and were not erased, oldest first, with their times.
    pub async fn arrived(&self, period: std::ops::Range<Millis>) -> Result<Vec<(String, Millis)>> {
        let find = "SELECT id, created_at FROM runs WHERE created_at >= ? AND created_at < ? AND status != 'erased' ORDER BY created_at, n";
        Ok(sqlx::query_as(find).bind(period.start).bind(period.end).fetch_all(&self.pool).await?)
    }

    pub async fn load_all(&self, runs: impl IntoIterator<Item = String>) -> Result<Vec<RunState>> {
        let mut states = Vec::new();
        for run in runs {
            states.extend(self.load(&run.as_str().into()).await?);
        }
        Ok(states)
    }

    pub async fn status(&self, run: &RunId) -> Result<Option<Status>> {
        let find = sqlx::query_scalar("SELECT status FROM runs WHERE id = ?");
        find.bind(run.as_str()).fetch_optional(&self.pool).await?.map(status).transpose()
    }

    /// Whether a live owner is carrying a run on.
    pub async fn is_attended(&self, run: &RunId) -> Result<bool> {
        let find = sqlx::query_scalar::<_, Option<String>>("SELECT owner FROM runs WHERE id = ?");
        Ok(self.is_alive(find.bind(run.as_str()).fetch_optional(&self.pool).await?.flatten().as_deref()))
    }

    /// The other runs of a conversation that have had a turn, before and after `run`: the latest `most`, the one
    /// just before it, and any that wait.
    pub async fn conversation(&self, run: &RunId, most: u32) -> Result<(Vec<RunState>, Vec<RunState>)> {
        let find = "WITH others AS (
                SELECT other.id, other.n, other.n < me.n AS earlier, other.status IN ('waiting', 'queued') OR other.attention > 0 AS waits
                FROM runs me JOIN runs other ON other.conversation = me.conversation
                WHERE me.id = ?1 AND other.n != me.n AND other.seq > 1)
            SELECT id, earlier FROM others
            WHERE waits OR n IN (SELECT n FROM others ORDER BY n DESC LIMIT ?2) OR n = (SELECT max(n) FROM others WHERE earlier)
            ORDER BY n";
        let runs: Vec<(String, bool)> =
            sqlx::query_as(find).bind(run.as_str()).bind(most).fetch_all(&self.pool).await?;
        let (earlier, later): (Vec<_>, Vec<_>) = runs.into_iter().partition(|(_, earlier)| *earlier);
        let ids = |runs: Vec<(String, bool)>| runs.into_iter().map(|(id, _)| id).collect::<Vec<_>>();
        Ok((self.load_all(ids(earlier)).await?, self.load_all(ids(later)).await?))
    }

    pub async fn runs(&self, query: &RunQuery) -> Result<Vec<RunSummary>> {
        let mut find = sqlx::QueryBuilder::new(
            "SELECT id, status, created_at, payload ->> 'input', conversation FROM runs JOIN events ON run = n AND events.seq = 1 WHERE TRUE",
        );
        if let Some(status) = query.status {
            find.push(" AND status = ").push_bind(status.as_str());
        }
        if let Some(conversation) = &query.conversation {
            find.push(" AND conversation = ").push_bind(conversation);
        }
        if let Some(before) = &query.before {
            find.push(" AND n < (SELECT n FROM runs WHERE id = ").push_bind(before).push(")");
        }
        find.push(" ORDER BY n DESC LIMIT ").push_bind(query.limit);
        let rows: Vec<(String, String, Millis, _, _)> = find.build_query_as().fetch_all(&self.pool).await?;
        let summary = |(run, name, at, input, conversation)| {
            Ok(RunSummary { run, status: status(name)?, at: time::to_system(at), input, conversation })
        };
        rows.into_iter().map(summary).collect()
    }

    /// The undecided inbox items, by run.
    pub async fn undecided(&self) -> Result<Vec<(String, Seq)>> {
        let find = "SELECT id, inbox.seq FROM inbox JOIN runs ON n = run WHERE ruling IS NULL ORDER BY run, inbox.seq";
        Ok(sqlx::query_as(find).fetch_all(&self.pool).await?)
    }

    /// The runs that sent or drafted a write, and have changed since a moment.
    pub async fn with_writes(&self, since: Millis, run: Option<&str>) -> Result<Vec<String>> {
        let find = "SELECT id FROM runs WHERE has_writes AND updated_at >= ?1 AND (?2 IS NULL OR id = ?2) ORDER BY n";
        Ok(sqlx::query_scalar(find).bind(since).bind(run).fetch_all(&self.pool).await?)
    }
}
