//! Reads the runs that have sent or drafted a write, which are what the audit is made from.

use reach_shared::journal::state::RunState;
use reach_shared::time::Millis;

use crate::db::{Sql, sql};
use crate::error::Result;
use crate::events::{Events, NumberedRun, RUNS_AT_ONCE};
use crate::marks::mark;
use crate::row::row;

/// Which of those runs to read. A run must meet every condition that is given.
#[derive(Debug, Clone, Copy, Default)]
pub struct WriteQuery<'a> {
    /// Only the run with this id.
    pub run: Option<&'a str>,
    /// Only the run with this id and those that arrived after it.
    pub from_run: Option<&'a str>,
    /// Only those whose context has all these keys and values.
    pub context: &'a [(String, String)],
    /// Only those that have changed since this moment.
    pub since: Option<Millis>,
    /// Only those that had arrived by this moment.
    pub until: Option<Millis>,
}

row! {
    struct RunRow {
        n: i64,
        id: String,
    }
}

/// Gives the runs of a [`WriteQuery`] a few at a time, in order of their arrival.
pub struct RunsWithWrites {
    events: Events,
    find: Sql,
    /// The number of the last run that was given.
    after: i64,
}

impl RunsWithWrites {
    pub(crate) fn new(events: Events, query: &WriteQuery<'_>) -> Self {
        let mut find = sql("SELECT n, id FROM runs WHERE has_writes")
            .and(" AND id = ?", query.run)
            .and(
                " AND n >= (SELECT n FROM runs WHERE id = ?)",
                query.from_run,
            )
            .and(" AND updated_at >= ?", query.since)
            .and(" AND created_at <= ?", query.until);
        for (key, value) in query.context {
            let is_marked = " AND n IN (SELECT run FROM marks WHERE mark = ?)";
            find = find.and(is_marked, Some(mark(key, Some(value))));
        }
        Self {
            events,
            find,
            after: 0,
        }
    }

    /// The next few runs, or `None` after the last.
    pub async fn next_runs(&mut self) -> Result<Option<Vec<RunState>>> {
        let rows: Vec<RunRow> = self
            .find
            .clone()
            .and(" AND n > ?", Some(self.after))
            .and(" ORDER BY n LIMIT ?", Some(RUNS_AT_ONCE as i64))
            .all(&mut self.events.pool.get().await?.patient())
            .await?;
        let Some(last) = rows.last() else {
            return Ok(None);
        };
        self.after = last.n;

        let mut runs = Vec::new();
        for RunRow { n, id } in rows {
            let id = id.as_str().into();
            runs.push(NumberedRun { n, id });
        }
        let wanted: Vec<&NumberedRun> = runs.iter().collect();
        let mut folded = self.events.load_all(&wanted, Millis::MAX).await?;
        let in_order = runs.iter().filter_map(|run| folded.remove(&run.n));
        Ok(Some(in_order.map(|run| run.state).collect()))
    }
}
