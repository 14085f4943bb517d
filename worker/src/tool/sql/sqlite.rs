//! Queries on SQLite.

use indexmap::IndexSet;
use reach_shared::json;
use reach_shared::topology::Statement;
use serde_json::Value;
use sqlx::error::DatabaseError;
use sqlx::sqlite::{SqliteArguments, SqlitePoolOptions, SqliteQueryResult, SqliteRow};
use sqlx::{
    AssertSqlSafe, Execute, Executor, Row, Sqlite, SqlitePool, Transaction, TypeInfo, ValueRef,
};
use tokio::time::Instant;

use super::database::{Database, read_output, row_to_json, text_or_hex};
use super::file::DatabaseFile;
use super::query::Query;
use super::rows::Rows;
use crate::tool::attempt::{Attempt, Fault};

/// How many reads may run at once.
const READERS: u32 = 4;

/// SQLite looks at the deadline each time it has run this many of its instructions.
pub(super) const INSTRUCTIONS_PER_CHECK: i32 = 10_000;

/// One SQLite database.
pub(super) struct SqliteDatabase {
    pub file: DatabaseFile,
    /// These are opened read-only, so that the database itself stops a read tool from writing.
    readers: SqlitePool,
    /// This has one connection, since SQLite takes one write at a time.
    writer: SqlitePool,
}

impl SqliteDatabase {
    pub(super) fn new(file: DatabaseFile) -> Self {
        let read_only = file
            .connect_options()
            .read_only(true)
            .pragma("query_only", "ON");
        let readers = SqlitePoolOptions::new()
            .max_connections(READERS)
            .connect_lazy_with(read_only);
        let writer = SqlitePoolOptions::new()
            .max_connections(1)
            .connect_lazy_with(file.connect_options());
        Self {
            file,
            readers,
            writer,
        }
    }

    /// Begins a transaction whose statements are stopped at `deadline`.
    async fn begin(
        &self,
        query: &Query,
        deadline: Instant,
    ) -> sqlx::Result<Transaction<'static, Sqlite>> {
        let mut transaction = if query.is_write {
            self.writer.begin_with("BEGIN IMMEDIATE").await?
        } else {
            self.readers.begin().await?
        };
        transaction
            .lock_handle()
            .await?
            .set_progress_handler(INSTRUCTIONS_PER_CHECK, stop_once_at(deadline.into_std()));
        Ok(transaction)
    }
}

impl Database for SqliteDatabase {
    type Driver = Sqlite;

    async fn run(
        &self,
        query: &Query,
        args: &Value,
        rows: &mut Rows,
        deadline: Instant,
    ) -> Result<Transaction<'static, Sqlite>, Attempt> {
        if let Err(cause) = self.file.ensure_exists().await {
            return Err(Attempt::failed(Fault::Broken, cause));
        }
        let mut transaction = self.begin(query, deadline).await.map_err(Self::failure)?;
        for statement in &query.statements {
            let output = transaction.fetch_many(bind(statement, args));
            read_output::<Self, _, _>(output, rows, SqliteQueryResult::rows_affected, to_json)
                .await?;
            rows.end_statement(statement)?;
        }
        Ok(transaction)
    }

    async fn prepare(&self, statement: &Statement, args: &Value) -> Result<(), Attempt> {
        if let Err(cause) = self.file.ensure_exists().await {
            return Err(Attempt::failed(Fault::Broken, cause));
        }
        let prepared = self.readers.prepare(bind(statement, args).sql()).await;
        prepared.map_err(Self::failure)?;
        Ok(())
    }

    fn fault(error: &dyn DatabaseError) -> Fault {
        const BUSY: u32 = 5;
        const LOCKED: u32 = 6;
        const INTERRUPT: u32 = 9;
        const TOO_BIG: u32 = 18;
        const CONSTRAINT: u32 = 19;
        const MISMATCH: u32 = 20;
        match primary_code(error) {
            Some(BUSY | LOCKED | INTERRUPT) => Fault::NotApplied,
            Some(CONSTRAINT | MISMATCH | TOO_BIG) => Fault::Rejected,
            _ => Fault::Broken,
        }
    }
}

/// Returns SQLite's primary result code, which is the low byte of the extended one.
pub(super) fn primary_code(error: &dyn DatabaseError) -> Option<u32> {
    let extended: u32 = error.code()?.parse().ok()?;
    Some(extended & 0xff)
}

/// Returns a progress handler, which tells SQLite whether to go on with a statement.
///
/// Dropping a query's future would leave it running on SQLite's thread, so this stops it. It does
/// so only once, so that the statements which follow on that connection are not stopped too.
pub(super) fn stop_once_at(deadline: std::time::Instant) -> impl FnMut() -> bool {
    let mut has_stopped = false;
    move || {
        if has_stopped || std::time::Instant::now() < deadline {
            return true;
        }
        has_stopped = true;
        false
    }
}

/// Numbers a statement's placeholders, and binds each argument once however often it is named.
fn bind(
    statement: &Statement,
    args: &Value,
) -> sqlx::query::Query<'static, Sqlite, SqliteArguments> {
    let names: IndexSet<&str> = statement.arguments().collect();
    let text = statement.text(|name| {
        let index = names.get_index_of(name).unwrap_or_default();
        format!("?{}", index + 1)
    });
    let mut sql = sqlx::query(AssertSqlSafe(text));
    for name in names {
        sql = match &args[name] {
            Value::Null => sql.bind(None::<i64>),
            Value::Bool(flag) => sql.bind(flag),
            Value::Number(number) if number.is_i64() => sql.bind(number.as_i64()),
            Value::Number(number) if number.is_f64() => sql.bind(number.as_f64()),
            // A whole number beyond SQLite's own goes as text, because a float would round it.
            other => sql.bind(json::text(other)),
        };
    }
    sql
}

pub(super) fn to_json(row: &SqliteRow) -> sqlx::Result<Value> {
    row_to_json(row, field)
}

/// Reads a value by its own type, which in SQLite need not be that of its column.
fn field(row: &SqliteRow, index: usize) -> sqlx::Result<Value> {
    let raw = row.try_get_raw(index)?;
    if raw.is_null() {
        return Ok(Value::Null);
    }
    Ok(match raw.type_info().name() {
        "INTEGER" => row.try_get_unchecked::<i64, _>(index)?.into(),
        "REAL" => row.try_get_unchecked::<f64, _>(index)?.into(),
        _ => text_or_hex(row.try_get_unchecked(index)?),
    })
}
