//! Finds and lists runs by their rows, without folding their journals.

use std::collections::HashMap;
use std::time::SystemTime;

use reach_shared::customer::Customer;
use reach_shared::id::RunId;
use reach_shared::journal::event::{Arrival, Ending};
use reach_shared::journal::outcome::Status;
use reach_shared::text;
use reach_shared::time::{self, Millis};
use serde::Serialize;

use crate::db::{Pool, Sql, sql};
use crate::error::Result;
use crate::marks::mark;
use crate::row::row;
use crate::search::{READ_AT_ONCE, Search, Searched};

/// How much of a message is looked for in the stored requests. SQLite limits a pattern's length.
const SOUGHT_CHARS: usize = 200;

/// The payload of the event with which a run has ended or waits. It is null while it is under way.
const ENDING: &str = "(
    SELECT settled.payload FROM events settled
    WHERE settled.run = n AND settled.type = 'run_settled' AND status NOT IN ('queued', 'running')
    ORDER BY settled.seq DESC LIMIT 1
)";

/// One line of the list of runs.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct RunSummary {
    /// The run's id.
    pub run: String,
    /// Where it stands.
    pub status: Status,
    /// Why it has that status, such as `tool_failed`, as its outcome gives it.
    pub reason: Option<String>,
    /// When it arrived.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub at: SystemTime,
    /// The request, unless it was erased.
    pub input: Option<String>,
    /// The context that it came with.
    pub context: serde_json::Map<String, serde_json::Value>,
    /// Its conversation.
    pub conversation: Option<String>,
    /// Who sent it, such as the name of a key.
    pub client: Option<String>,
}

/// Which runs to list. A run must meet every condition that is given.
#[derive(Debug, Clone, Default)]
pub struct RunQuery {
    /// Only the run with this id.
    pub run: Option<String>,
    /// Only those with this status.
    pub status: Option<Status>,
    /// Only those that ended, or wait, for this reason.
    pub reason: Option<String>,
    /// Only those of this conversation.
    pub conversation: Option<String>,
    /// Only those that this client sent.
    pub client: Option<String>,
    /// Only those whose context has all these keys and values.
    pub context: Vec<(String, String)>,
    /// Only those that this finds.
    pub search: Option<Search>,
    /// Only the latest run of each conversation.
    pub latest_turns: bool,
    /// Only those that arrived before the run with this id, for the next page.
    pub before: Option<String>,
    /// At most so many.
    pub limit: u32,
}

/// The run that an idempotency key began or decided.
#[derive(Debug, Clone)]
pub struct KeyedRun {
    /// The run.
    pub run: RunId,
    /// The digest of the request that came with the key.
    pub request: String,
}

/// Finds runs.
#[derive(Debug, Clone)]
pub struct Runs {
    pub(crate) pool: Pool,
}

impl Runs {
    /// Lists runs, newest first.
    pub async fn list(&self, query: &RunQuery) -> Result<Vec<RunSummary>> {
        let mut db = self.pool.get().await?.patient();
        let at_once = match query.search {
            Some(_) => READ_AT_ONCE,
            None => query.limit,
        };
        let mut found = Vec::new();
        let mut below = None;
        while found.len() < query.limit as usize {
            let find = select_summaries(query, below, at_once);
            let rows: Vec<SummaryRow> = find.all(&mut db).await?;
            let is_last_page = rows.len() < at_once as usize;
            for row in rows {
                below = Some(row.n);
                found.extend(row.summary_if_found(query.search.as_ref())?);
            }
            if is_last_page {
                break;
            }
        }
        found.truncate(query.limit as usize);
        Ok(found)
    }

    /// The runs outside any conversation that one client sent for a customer, and whose request has
    /// the start of `message` in it. They are newest first, back to the oldest that still waits.
    pub async fn since_waiting(
        &self,
        client: Option<&str>,
        customer: &Customer,
        message: &str,
    ) -> Result<Vec<RunId>> {
        let mut find = Sql::default();
        let pattern = find.placeholder(text_pattern(text::head(message, SOUGHT_CHARS)));
        let mut theirs = format!(
            "FROM runs JOIN events ON run = n AND events.seq = 1
             WHERE conversation IS NULL AND payload LIKE {pattern} ESCAPE '!'"
        );
        theirs += &match client {
            Some(client) => format!(" AND client = {}", find.placeholder(client)),
            None => " AND client IS NULL".into(),
        };
        for (key, id) in customer.ids() {
            let mark = find.placeholder(mark(key, Some(id)));
            theirs += &format!(" AND n IN (SELECT run FROM marks WHERE mark = {mark})");
        }
        let find = find.push(&format!(
            "SELECT id {theirs} AND n >= (SELECT min(n) {theirs} AND status = 'waiting')
             ORDER BY n DESC"
        ));
        let mut db = self.pool.get().await?.patient();
        Ok(run_ids(find.column(&mut db).await?))
    }

    /// Where a run stands, if it exists.
    pub async fn status(&self, run: &RunId) -> Result<Option<Status>> {
        let name = sql("SELECT status FROM runs WHERE id = $1")
            .bind(run.as_str())
            .value(&mut self.pool.get().await?)
            .await?;
        name.map(parse_status).transpose()
    }

    /// Every run that was not erased, oldest first.
    pub async fn all_runs(&self) -> Result<Vec<String>> {
        sql("SELECT id FROM runs WHERE status != 'erased' ORDER BY n")
            .column(&mut self.pool.get().await?.patient())
            .await
    }

    /// The run that has the idempotency key with this digest.
    pub async fn keyed(&self, key: &str) -> Result<Option<KeyedRun>> {
        let row: Option<KeyRow> = sql("SELECT run, request FROM request_keys WHERE key = $1")
            .bind(key)
            .one(&mut self.pool.get().await?)
            .await?;
        Ok(row.map(|row| KeyedRun {
            run: row.run.as_str().into(),
            request: row.request,
        }))
    }

    /// The run of each of these digests of idempotency keys that has one.
    pub async fn all_keyed(&self, keys: Vec<String>) -> Result<HashMap<String, String>> {
        let rows: Vec<TakenKeyRow> = sql("SELECT key, run FROM request_keys WHERE key = ANY($1)")
            .bind(keys)
            .all(&mut self.pool.get().await?.patient())
            .await?;
        Ok(rows.into_iter().map(|row| (row.key, row.run)).collect())
    }

    /// Frees the idempotency keys with these digests. Their runs stay.
    pub async fn free_keys(&self, keys: Vec<String>) -> Result<()> {
        let mut db = self.pool.begin().await?.patient();
        sql("DELETE FROM request_keys WHERE key = ANY($1)")
            .bind(keys)
            .run(&mut db)
            .await?;
        db.commit().await
    }
}

row! {
    struct TakenKeyRow {
        key: String,
        run: String,
    }
}

row! {
    struct KeyRow {
        run: String,
        request: String,
    }
}

row! {
    struct SummaryRow {
        n: i64,
        id: String,
        status: String,
        created_at: Millis,
        /// The payload of the run's first event, unless it was erased.
        arrival: Option<String>,
        /// The payload of the event with which it ended or began to wait, if it has.
        ending: Option<String>,
        conversation: Option<String>,
        client: Option<String>,
    }
}

impl SummaryRow {
    fn summary_if_found(self, search: Option<&Search>) -> Result<Option<RunSummary>> {
        let arrival: Arrival = match &self.arrival {
            Some(arrival) => serde_json::from_str(arrival)?,
            None => Arrival::default(),
        };
        let searched = Searched {
            run: &self.id,
            conversation: self.conversation.as_deref(),
            text: match &arrival.reply {
                Some((text, _by)) => text,
                None => &arrival.input,
            },
            context: &arrival.context,
        };
        if search.is_some_and(|search| !search.matches(&searched)) {
            return Ok(None);
        }
        let mut reason = None;
        if let Some(ending) = &self.ending {
            reason = serde_json::from_str::<Ending>(ending)?.reason;
        }
        Ok(Some(RunSummary {
            reason,
            run: self.id,
            status: parse_status(self.status)?,
            at: time::to_system(self.created_at),
            input: self.arrival.is_some().then_some(arrival.input),
            context: arrival.context,
            conversation: self.conversation,
            client: self.client,
        }))
    }
}

/// Selects up to `limit` of the runs that a query may list, from those whose `n` is `below` one.
fn select_summaries(query: &RunQuery, below: Option<i64>, limit: u32) -> Sql {
    let mut find = sql(format!(
        "SELECT n, id, status, created_at, payload AS arrival, {ENDING} AS ending,
             conversation, client
         FROM runs JOIN events ON run = n AND events.seq = 1
         WHERE TRUE"
    ));
    if let Some(reason) = &query.reason {
        // Inside a text of the JSON a quote is escaped, so only the key itself can match.
        let field = format!(r#""reason":{}"#, serde_json::Value::from(reason.as_str()));
        let has_it = format!(" AND {ENDING} LIKE ? ESCAPE '!'");
        find = find.and(&has_it, Some(like_pattern(&field)));
    }
    if query.latest_turns {
        // A client's latest turn is listed even if another client has added to the conversation.
        let of_same_client = match query.client {
            Some(_) => "AND later.client = runs.client",
            None => "",
        };
        find = find.push(&format!(
            " AND conversation IS NOT NULL
              AND NOT EXISTS (
                  SELECT 1 FROM runs later
                  WHERE later.conversation = runs.conversation AND later.n > runs.n {of_same_client}
              )"
        ));
    }
    for (key, value) in &query.context {
        let is_marked = " AND n IN (SELECT run FROM marks WHERE mark = ?)";
        find = find.and(is_marked, Some(mark(key, Some(value))));
    }
    // Outside ASCII a text may spell the clue with accents or in full width.
    let may_have_clue = " AND (id LIKE ? OR lower(payload) LIKE ?
                               OR length(payload) < octet_length(payload))";
    let clue = query.search.as_ref().and_then(Search::clue);
    let is_before = " AND n < (SELECT n FROM runs WHERE id = ?)";
    find.and(" AND id = ?", query.run.as_deref())
        .and(" AND status = ?", query.status.map(Status::as_str))
        .and(" AND conversation = ?", query.conversation.as_deref())
        .and(" AND client = ?", query.client.as_deref())
        .and(may_have_clue, clue.map(|clue| format!("%{clue}%")))
        .and(" AND n < ?", below)
        .and(is_before, query.before.as_deref())
        .and(" ORDER BY n DESC LIMIT ?", Some(limit))
}

/// A `LIKE` pattern, with `!` as its escape, for a text anywhere in some JSON.
fn text_pattern(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    like_pattern(&quoted[1..quoted.len() - 1])
}

/// A `LIKE` pattern, with `!` as its escape, for these very characters anywhere in a text.
fn like_pattern(text: &str) -> String {
    let escaped = text
        .replace('!', "!!")
        .replace('%', "!%")
        .replace('_', "!_");
    format!("%{escaped}%")
}

fn parse_status(name: String) -> Result<Status> {
    Ok(serde_json::from_value(name.into())?)
}

/// Gives a column of run ids its type.
pub(crate) fn run_ids(ids: Vec<String>) -> Vec<RunId> {
    ids.iter().map(|id| id.as_str().into()).collect()
}
