//! Runs one call's statements in a PostgreSQL transaction.

use std::time::Duration;

use reach_shared::topology::{Statement, Zone};
use serde_json::Value;
use sqlx::error::DatabaseError;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgQueryResult, PgRow};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Executor, PgConnection, PgPool, Postgres, SqlSafeStr,
    Transaction,
};
use tokio::time::Instant;

use super::rewrite::{Rewritten, rewrite};
use super::row::{read_json_row, read_plain_row};
use super::timezone::OwnZone;
use super::types::{Types, prepare};
use crate::tool::attempt::{Attempt, Fault};
use crate::tool::sql::database::{Database, read_output};
use crate::tool::sql::query::Query;
use crate::tool::sql::rows::{Rows, no_row_matches};
use crate::tool::sql::server::{fault_by_sqlstate, pool_options};

/// Counts the rows that this session has updated or deleted. The count grows throughout a
/// transaction, and is null on a server that keeps no statistics.
const EDITED_ROWS: &str = "SELECT sum(n_tup_upd + n_tup_del)::bigint \
    FROM pg_stat_xact_user_tables WHERE current_setting('track_counts')::boolean";

/// One database on a PostgreSQL server.
pub(in crate::tool::sql) struct PostgresDatabase {
    pool: PgPool,
    own_zone: OwnZone,
    types: Types,
}

impl PostgresDatabase {
    pub(in crate::tool::sql) fn new(url: &str) -> Result<Self, String> {
        let options: PgConnectOptions =
            url.parse().map_err(|error| format!("`sql.url`: {error}"))?;
        // PgBouncer refuses a connection that sets `extra_float_digits`. Since version 12 the
        // server's default loses no digit either.
        let options = options
            .extra_float_digits(None)
            .statement_cache_capacity(0)
            .disable_statement_logging();
        Ok(Self {
            own_zone: OwnZone::new(&options),
            types: Types::default(),
            pool: pool_options().connect_lazy_with(options),
        })
    }

    /// Begins a read-only transaction in a `zone`, or else in the database's own. The server stops
    /// any of its statements after `timeout`.
    pub(in crate::tool::sql) async fn begin_reading(
        &self,
        timeout: Duration,
        zone: Option<Zone>,
    ) -> Result<Transaction<'static, Postgres>, Attempt> {
        let connection = self.pool.acquire().await.map_err(Self::failure)?;
        self.begin(connection, false, timeout, zone).await
    }

    async fn begin(
        &self,
        mut connection: PoolConnection<Postgres>,
        is_write: bool,
        timeout: Duration,
        zone: Option<Zone>,
    ) -> Result<Transaction<'static, Postgres>, Attempt> {
        let zone = match zone {
            Some(zone) => Ok(Some(zone.name())),
            None => self.own_zone.get(&mut connection).await,
        };
        let begin = begin_statement(is_write, timeout, zone.map_err(Self::failure)?);
        let begin = AssertSqlSafe(begin).into_sql_str();
        let begun = Transaction::begin(connection, Some(begin)).await;
        begun.map_err(Self::failure)
    }

    async fn run_statements(
        &self,
        query: &Query,
        args: &Value,
        rows: &mut Rows,
    ) -> Result<Transaction<'static, Postgres>, Attempt> {
        let mut connection = self.pool.acquire().await.map_err(Self::failure)?;
        // Rewriting asks the server things that may fail, which would spoil an open transaction.
        let mut statements = Vec::new();
        for statement in &query.statements {
            statements.push(rewrite(&mut connection, &self.types, statement, args).await);
        }
        let mut transaction = self
            .begin(connection, query.is_write, query.timeout, query.timezone)
            .await?;
        for (statement, rewritten) in query.statements.iter().zip(statements) {
            let edits = statement.changes().unreported_edits;
            if query.must_change && edits > 0 {
                execute_edits(&mut transaction, rewritten, edits, query, rows).await?;
            } else {
                execute(&mut transaction, rewritten, query, rows).await?;
            }
            rows.end_statement(statement)?;
        }
        Ok(transaction)
    }
}

impl Database for PostgresDatabase {
    type Driver = Postgres;

    async fn run(
        &self,
        query: &Query,
        args: &Value,
        rows: &mut Rows,
        _deadline: Instant,
    ) -> Result<Transaction<'static, Postgres>, Attempt> {
        let result = self.run_statements(query, args, rows).await;
        if let Err(failed) = &result
            && failed.fault == Some(Fault::Broken)
        {
            self.types.forget();
        }
        result
    }

    async fn prepare(&self, statement: &Statement, args: &Value) -> Result<(), Attempt> {
        let mut connection = self.pool.acquire().await.map_err(Self::failure)?;
        let rewritten = rewrite(&mut connection, &self.types, statement, args).await;
        let prepared = prepare(&mut connection, rewritten.text).await;
        prepared.map_err(Self::failure)?;
        Ok(())
    }

    fn fault(error: &dyn DatabaseError) -> Fault {
        fault_by_sqlstate(error)
    }
}

/// Returns the SQL that begins a transaction, in which the server stops a query that has timed out.
fn begin_statement(is_write: bool, timeout: Duration, zone: Option<&str>) -> String {
    let access = if is_write { "" } else { " READ ONLY" };
    // To the server, 0 means no limit.
    let millis = timeout.as_millis().clamp(1, i32::MAX as u128);
    let mut begin = format!("BEGIN{access}; SET LOCAL statement_timeout = {millis}");
    if let Some(zone) = zone {
        begin += &format!("; SET LOCAL TIME ZONE '{}'", zone.replace('\'', "''"));
    }
    begin
}

/// Runs a statement whose `WITH` updates or deletes, and fails if it changes fewer rows than it has
/// `edits`. Only the server's statistics tell of those rows.
async fn execute_edits(
    connection: &mut PgConnection,
    statement: Rewritten,
    edits: u32,
    query: &Query,
    rows: &mut Rows,
) -> Result<(), Attempt> {
    let before = edited_rows(connection).await?;
    execute(connection, statement, query, rows).await?;
    let after = edited_rows(connection).await?;
    match (before, after) {
        (Some(before), Some(after)) if after - before < i64::from(edits) => Err(no_row_matches()),
        _ => Ok(()),
    }
}

async fn edited_rows(connection: &mut PgConnection) -> Result<Option<i64>, Attempt> {
    let count = sqlx::query_scalar(EDITED_ROWS).persistent(false);
    let count = count.fetch_one(connection).await;
    count.map_err(PostgresDatabase::failure)
}

/// Runs one statement, and adds what it returns to `rows`.
async fn execute(
    connection: &mut PgConnection,
    statement: Rewritten,
    query: &Query,
    rows: &mut Rows,
) -> Result<(), Attempt> {
    let mut text = statement.text;
    if statement.returns_json && !query.is_write {
        // One row more than is kept shows that the result was cut.
        let limit = query.max_rows.saturating_add(1).min(i32::MAX as usize);
        text += &format!(" LIMIT {limit}");
    }
    let mut sql = sqlx::query(AssertSqlSafe(text)).persistent(false);
    for value in statement.values {
        sql = sql.bind(value);
    }
    // The server also counts the rows that a `SELECT` has returned as affected.
    let affected = |summary: &PgQueryResult| {
        if statement.is_select {
            0
        } else {
            summary.rows_affected()
        }
    };
    let to_json = |row: &PgRow| {
        if statement.returns_json {
            read_json_row(row)
        } else {
            read_plain_row(row)
        }
    };
    read_output::<PostgresDatabase, _, _>(connection.fetch_many(sql), rows, affected, to_json).await
}
