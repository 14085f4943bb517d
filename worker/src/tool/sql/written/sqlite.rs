//! Has SQLite itself hold a model's statement to a tool's tables.
//!
//! The statement is first compiled in a stand-in: an empty database that has only those tables, with
//! their columns. Any other name fails there, as does a column that a view leaves out. What every
//! database has, such as its schema and the pragmas' tables, shows in the compiled program.

use std::sync::Arc;

use futures::TryStreamExt;
use futures::future::BoxFuture;
use reach_shared::topology::Zone;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Row, SqliteConnection, SqlitePool};
use tokio::time::Instant;

use super::allowed::{Dialect, ROW_FUNCTIONS_OF_SQLITE};
use super::spelling::quoted_name;
use super::statement::Checked;
use super::warehouse::{Column, TOO_SLOW, Warehouse, no_such_table, reads_too_much};
use crate::tool::attempt::{Attempt, Fault};
use crate::tool::sql::database::Database;
use crate::tool::sql::rows::Rows;
use crate::tool::sql::sqlite::{self, SqliteDatabase};

/// How many statements may run at once.
const READERS: u32 = 4;

/// The longest text or row. SQLite works in this process, and by default a short statement can
/// have it build texts of a gigabyte.
const MAX_VALUE_BYTES: i32 = 1 << 20;

/// The page at which every database keeps its schema.
const SCHEMA_PAGE: i64 = 1;

/// One SQLite database.
pub(in crate::tool::sql) struct SqliteWarehouse {
    database: Arc<SqliteDatabase>,
    /// These are read-only, and have lower limits than those of the topology's own queries.
    readers: SqlitePool,
}

impl SqliteWarehouse {
    pub(in crate::tool::sql) fn new(database: Arc<SqliteDatabase>) -> Self {
        let options = database.file.connect_options();
        let read_only = options.read_only(true).pragma("query_only", "ON");
        let readers = SqlitePoolOptions::new()
            .max_connections(READERS)
            .connect_lazy_with(read_only.statement_cache_capacity(0));
        Self { database, readers }
    }

    async fn read_columns(&self, table: &str) -> Result<Vec<Column>, Attempt> {
        let exists = self.database.file.ensure_exists().await;
        exists.map_err(|cause| Attempt::failed(Fault::Broken, cause))?;
        // The value 1 marks the hidden columns of a virtual table.
        let listed: Vec<(String, String)> =
            sqlx::query_as("SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden != 1")
                .bind(table)
                .fetch_all(&self.readers)
                .await
                .map_err(SqliteDatabase::failure)?;
        let columns = listed
            .into_iter()
            .map(|(name, about)| Column { name, about });
        Ok(columns.collect())
    }

    async fn stand_in(&self, tables: &[String]) -> Result<SqliteConnection, Attempt> {
        let options = SqliteConnectOptions::new().disable_statement_logging();
        let mut stand_in = options.connect().await.map_err(SqliteDatabase::failure)?;
        for table in tables {
            let columns = self.read_columns(table).await?;
            if columns.is_empty() {
                return Err(no_such_table(table));
            }
            let names: Vec<String> = columns.iter().map(|own| quoted_name(&own.name)).collect();
            let create = format!(
                "CREATE TABLE IF NOT EXISTS {} ({})",
                quoted_name(table),
                names.join(", ")
            );
            let created = sqlx::query(AssertSqlSafe(create))
                .execute(&mut stand_in)
                .await;
            created.map_err(SqliteDatabase::failure)?;
        }
        Ok(stand_in)
    }

    async fn check_and_run(
        &self,
        statement: &Checked,
        tables: &[String],
        rows: &mut Rows,
        deadline: Instant,
    ) -> Result<(), Attempt> {
        let mut stand_in = self.stand_in(tables).await?;
        limit(&mut stand_in, deadline).await.map_err(failure)?;
        if !keeps_to_tables(&mut stand_in, statement.text())
            .await
            .map_err(failure)?
        {
            return Err(reads_too_much(tables));
        }

        let mut connection = self.readers.acquire().await.map_err(failure)?;
        limit(&mut connection, deadline).await.map_err(failure)?;
        let query = sqlx::query(AssertSqlSafe(statement.text().to_owned()));
        let mut output = query.fetch(&mut *connection);
        while rows.wants_more()
            && let Some(row) = output.try_next().await.map_err(failure)?
        {
            rows.add(sqlite::to_json(&row).map_err(failure)?)?;
        }
        Ok(())
    }
}

impl Warehouse for SqliteWarehouse {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn columns<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<Vec<Column>, Attempt>> {
        Box::pin(self.read_columns(table))
    }

    fn select<'a>(
        &'a self,
        statement: &'a Checked,
        tables: &'a [String],
        rows: &'a mut Rows,
        deadline: Instant,
        _zone: Option<Zone>,
    ) -> BoxFuture<'a, Result<(), Attempt>> {
        Box::pin(self.check_and_run(statement, tables, rows, deadline))
    }
}

/// Bounds the time and the memory of a connection's next statement.
async fn limit(connection: &mut SqliteConnection, deadline: Instant) -> sqlx::Result<()> {
    let mut handle = connection.lock_handle().await?;
    let stop = sqlite::stop_once_at(deadline.into_std());
    handle.set_progress_handler(sqlite::INSTRUCTIONS_PER_CHECK, stop);
    let raw = handle.as_raw_handle().as_ptr();
    #[expect(unsafe_code, reason = "sqlx has no call for SQLite's limits")]
    // SAFETY: while `handle` lives, the connection is open and no other thread uses it.
    unsafe {
        libsqlite3_sys::sqlite3_limit(raw, libsqlite3_sys::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    }
    Ok(())
}

/// What a compiled statement opens, besides the stand-in's own tables.
#[derive(PartialEq)]
enum Opened {
    /// The schema, another database, or anything for writing.
    Forbidden,
    /// A virtual table, by an address that is the same throughout one connection.
    Virtual(String),
}

async fn keeps_to_tables(stand_in: &mut SqliteConnection, text: &str) -> sqlx::Result<bool> {
    let opened = opened_by(stand_in, text).await?;
    if opened.is_empty() {
        return Ok(true);
    }
    let mut allowed = Vec::new();
    for function in ROW_FUNCTIONS_OF_SQLITE {
        allowed.extend(opened_by(stand_in, &format!("SELECT * FROM {function}('[]')")).await?);
    }
    let is_allowed = |one: &Opened| *one != Opened::Forbidden && allowed.contains(one);
    Ok(opened.iter().all(is_allowed))
}

async fn opened_by(stand_in: &mut SqliteConnection, text: &str) -> sqlx::Result<Vec<Opened>> {
    let explain = sqlx::query(AssertSqlSafe(format!("EXPLAIN {text}")));
    let mut opened = Vec::new();
    for instruction in explain.fetch_all(stand_in).await? {
        let opcode: String = instruction.try_get("opcode")?;
        let page: i64 = instruction.try_get("p2")?;
        let database: i64 = instruction.try_get("p3")?;
        match opcode.as_str() {
            "OpenRead" | "ReopenIdx" if page != SCHEMA_PAGE && database == 0 => {}
            "OpenRead" | "ReopenIdx" | "OpenWrite" => opened.push(Opened::Forbidden),
            "VOpen" => opened.push(Opened::Virtual(instruction.try_get("p4")?)),
            _ => {}
        }
    }
    Ok(opened)
}

/// An error that SQLite reports is the statement's fault, unless the database is locked or damaged.
fn failure(error: sqlx::Error) -> Attempt {
    const ERROR: u32 = 1;
    const INTERRUPT: u32 = 9;
    match error.as_database_error().and_then(sqlite::primary_code) {
        Some(INTERRUPT) => Attempt::failed(Fault::Rejected, TOO_SLOW),
        Some(ERROR) => SqliteDatabase::failure(error).with_fault(Fault::Rejected),
        _ => SqliteDatabase::failure(error),
    }
}
