//! Finding runs.

use std::time::SystemTime;

use serde::Serialize;

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::marks::mark;
use reach_shared::id::RunId;
use reach_shared::journal::event::Arrival;
use reach_shared::journal::outcome::Status;
use reach_shared::time;
use reach_shared::time::Millis;

/// One line of the list of runs.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct RunSummary {
    /// The run's id.
    pub run: String,
    /// Where it stands.
    pub status: Status,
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

/// Which runs to list, newest first.
#[derive(Debug, Clone, Default)]
pub struct RunQuery {
    pub run: Option<String>,
    pub status: Option<Status>,
    pub conversation: Option<String>,
    pub client: Option<String>,
    pub context: Vec<(String, String)>,
    pub search: Option<String>,
    /// Only the latest run of each conversation.
    pub latest_turns: bool,
    pub before: Option<String>,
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

/// A `LIKE` pattern for a text anywhere in some JSON.
fn pattern(text: &str) -> String {
    let written = serde_json::Value::from(text).to_string();
    format!(
        "%{}%",
        written[1..written.len() - 1]
            .replace('!', "!!")
            .replace('%', "!%")
            .replace('_', "!_")
    )
}

/// Finds runs.
#[derive(Debug, Clone)]
pub struct Runs {
    pub(crate) pool: Pool,
}

impl Runs {
    pub async fn runs(&self, query: &RunQuery) -> Result<Vec<RunSummary>> {
        const LATEST: &str = " AND conversation IS NOT NULL AND NOT EXISTS (SELECT 1 FROM runs later WHERE later.conversation = runs.conversation AND later.n > runs.n";
        let all = "SELECT id, status, created_at, payload, conversation, client FROM runs JOIN events ON run = n AND events.seq = 1 WHERE TRUE";
        let of_client = if query.client.is_some() {
            " AND later.client = runs.client"
        } else {
            ""
        };
        let find = sql(if query.latest_turns {
            format!("{all}{LATEST}{of_client})")
        } else {
            all.into()
        })
        .and(" AND id = ?", query.run.as_deref())
        .and(" AND status = ?", query.status.map(Status::as_str))
        .and(" AND conversation = ?", query.conversation.as_deref())
        .and(" AND client = ?", query.client.as_deref())
        .and(
            " AND (id LIKE ? ESCAPE '!' OR lower(payload) LIKE lower(?) ESCAPE '!')",
            query.search.as_deref().map(pattern),
        )
        .and(
            " AND n < (SELECT n FROM runs WHERE id = ?)",
            query.before.as_deref(),
        );
        let marks = query
            .context
            .iter()
            .map(|(key, value)| mark(key, Some(value)));
        let find = marks.fold(find, |find, mark| {
            find.and(
                " AND n IN (SELECT run FROM marks WHERE mark = ?)",
                Some(mark),
            )
        });
        let rows = find
            .and(" ORDER BY n DESC LIMIT ?", Some(query.limit))
            .all(&mut self.pool.get().await?.patient())
            .await?;
        let summary = |(run, status, at, payload, conversation, client): (
            String,
            String,
            Millis,
            Option<String>,
            _,
            _,
        )| {
            let (input, context) = payload
                .as_deref()
                .map(serde_json::from_str::<Arrival>)
                .transpose()?
                .map(|arrival| (arrival.input, arrival.context))
                .unzip();
            let status = serde_json::from_value(status.into())?;
            Ok(RunSummary {
                run,
                status,
                at: time::to_system(at),
                input,
                context: context.unwrap_or_default(),
                conversation,
                client,
            })
        };
        rows.into_iter().map(summary).collect()
    }

    pub async fn status(&self, run: &RunId) -> Result<Option<Status>> {
        let name: Option<String> = sql("SELECT status FROM runs WHERE id = $1")
            .bind(run.as_str())
            .value(&mut self.pool.get().await?)
            .await?;
        Ok(name
            .map(|name| serde_json::from_value(name.into()))
            .transpose()?)
    }

    /// Every run that was not erased, oldest first.
    pub async fn all_runs(&self) -> Result<Vec<String>> {
        sql("SELECT id FROM runs WHERE status != 'erased' ORDER BY n")
            .column(&mut self.pool.get().await?.patient())
            .await
    }

    /// The runs that sent or drafted a write, and have changed since a moment.
    pub async fn with_writes(&self, since: Millis, run: Option<&str>) -> Result<Vec<String>> {
        let find = sql(
            "SELECT id FROM runs WHERE has_writes AND updated_at >= $1 AND ($2 IS NULL OR id = $2) ORDER BY n",
        );
        find.bind(since)
            .bind(run)
            .column(&mut self.pool.get().await?.patient())
            .await
    }

    /// The run that has a key, and the digest of the request that came with it.
    pub async fn keyed(&self, key: &str) -> Result<Option<KeyedRun>> {
        let row: Option<(String, String)> =
            sql("SELECT run, request FROM request_keys WHERE key = $1")
                .bind(key)
                .one(&mut self.pool.get().await?)
                .await?;
        Ok(row.map(|(run, request)| KeyedRun {
            run: run.as_str().into(),
            request,
        }))
    }
}
