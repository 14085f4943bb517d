//! Has PostgreSQL itself hold a model's statement to a tool's tables.
//!
//! In a read-only transaction that is never committed, the catalog says whether any name in the
//! statement is a function that must not be called, and the plan says which relations it reads.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use futures::future::BoxFuture;
use reach_shared::topology::Zone;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Executor, PgConnection, Row};
use tokio::time::Instant;

use super::allowed::Dialect;
use super::statement::Checked;
use super::warehouse::{Column, TOO_SLOW, Warehouse, quoted_table, reads_too_much};
use crate::tool::attempt::{Attempt, Fault, MAX_RESULT_BYTES};
use crate::tool::sql::database::Database;
use crate::tool::sql::postgres::{PostgresDatabase, read_json_row};
use crate::tool::sql::rows::Rows;

/// With this, a backslash means to the server what it meant to the parser: nothing.
const STANDARD_STRINGS: &str = "SET LOCAL standard_conforming_strings = on";

/// How long the server may take to list a table's columns.
const CATALOG_TIMEOUT: Duration = Duration::from_secs(10);

const COLUMNS: &str = "
    SELECT attname::text,
        format_type(atttypid, NULL) || coalesce(' /* ' || col_description(attrelid, attnum) || ' */', '')
    FROM pg_catalog.pg_attribute
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum";

/// Finds a function among the names `$1` that must not be called. One may be called if it comes with
/// the server or an extension, and is either among the allowed `$2` or depends only on its arguments.
/// So a function that a user has given an allowed name is found too. The name of a type also works as
/// a function, and the values of some types are looked up in the catalog.
const FORBIDDEN_FUNCTION: &str = "
    SELECT proname::text FROM pg_catalog.pg_proc AS function
    WHERE proname = ANY($1::name[]) AND pg_catalog.pg_function_is_visible(oid) AND NOT (
        (proname = ANY($2::name[]) OR provolatile = 'i') AND (
            pronamespace = 'pg_catalog'::regnamespace OR EXISTS (
                SELECT FROM pg_catalog.pg_depend
                WHERE classid = 'pg_catalog.pg_proc'::regclass AND objid = function.oid
                    AND deptype = 'e'
            )
        )
    )
    UNION ALL
    SELECT typname::text FROM pg_catalog.pg_type
    WHERE typname = ANY($1::name[]) AND (
        typcategory = 'A' OR (typnamespace = 'pg_catalog'::regnamespace AND typname ~ '^(reg|acl)')
    )
    LIMIT 1";

/// One database on a PostgreSQL server.
pub(in crate::tool::sql) struct PostgresWarehouse {
    database: Arc<PostgresDatabase>,
}

impl PostgresWarehouse {
    pub(in crate::tool::sql) fn new(database: Arc<PostgresDatabase>) -> Self {
        Self { database }
    }

    async fn read_columns(&self, table: &str) -> Result<Vec<Column>, Attempt> {
        let mut transaction = self.database.begin_reading(CATALOG_TIMEOUT, None).await?;
        let listed: Vec<(String, String)> = sqlx::query_as(COLUMNS)
            .bind(quoted_table(table))
            .persistent(false)
            .fetch_all(&mut *transaction)
            .await
            .map_err(PostgresDatabase::failure)?;
        let columns = listed
            .into_iter()
            .map(|(name, about)| Column { name, about });
        Ok(columns.collect())
    }

    async fn check_and_run(
        &self,
        statement: &Checked,
        tables: &[String],
        rows: &mut Rows,
        deadline: Instant,
        zone: Option<Zone>,
    ) -> Result<(), Attempt> {
        let time_left = deadline.saturating_duration_since(Instant::now());
        let mut transaction = self.database.begin_reading(time_left, zone).await?;
        let set = transaction.execute(STANDARD_STRINGS).await;
        set.map_err(PostgresDatabase::failure)?;
        check_functions(&mut transaction, statement).await?;
        check_relations(&mut transaction, statement, tables).await?;

        // One row more than is kept shows that the result was cut. A row that is too large to keep
        // is not sent either.
        let text = format!(
            "SELECT CASE WHEN octet_length(line) <= {MAX_RESULT_BYTES} THEN line END FROM ( \
             SELECT to_json(reach_rows.*)::text AS line FROM ({}) AS reach_rows LIMIT {}) AS lines",
            statement.text(),
            rows.max_rows().saturating_add(1).min(i32::MAX as usize)
        );
        let query = sqlx::query(AssertSqlSafe(text)).persistent(false);
        let mut output = query.fetch(&mut *transaction);
        while let Some(row) = output.try_next().await.map_err(failure)? {
            if row
                .try_get::<Option<&str>, _>(0)
                .map_err(failure)?
                .is_none()
            {
                return Err(Attempt::failed(
                    Fault::Rejected,
                    "A row is larger than 8 MiB.",
                ));
            }
            let unreadable =
                |error: sqlx::Error| Attempt::failed(Fault::Rejected, error.to_string());
            rows.add(read_json_row(&row).map_err(unreadable)?)?;
        }
        Ok(())
    }
}

impl Warehouse for PostgresWarehouse {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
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
        zone: Option<Zone>,
    ) -> BoxFuture<'a, Result<(), Attempt>> {
        Box::pin(self.check_and_run(statement, tables, rows, deadline, zone))
    }
}

/// This comes before the plan is asked for, since planning already calls some functions.
async fn check_functions(
    connection: &mut PgConnection,
    statement: &Checked,
) -> Result<(), Attempt> {
    let names = statement.possible_functions();
    let mut allowed = names.to_vec();
    allowed.retain(|name| Dialect::Postgres.has_function(name));
    let forbidden: Option<String> = sqlx::query_scalar(FORBIDDEN_FUNCTION)
        .bind(names)
        .bind(allowed)
        .persistent(false)
        .fetch_optional(connection)
        .await
        .map_err(failure)?;
    let Some(name) = forbidden else {
        return Ok(());
    };
    let cause = format!(
        "The function {name} is not available. If a column is meant, write it without its table."
    );
    Err(Attempt::failed(Fault::Rejected, cause))
}

/// A view or a partitioned table is planned as the relations behind it. So the statement may read
/// what selecting from the tool's own tables reads.
async fn check_relations(
    connection: &mut PgConnection,
    statement: &Checked,
    tables: &[String],
) -> Result<(), Attempt> {
    let mut read = relations_of(connection, statement.text())
        .await
        .map_err(failure)?;
    for table in tables {
        if !read.is_empty() {
            let all = format!("SELECT * FROM {}", quoted_table(table));
            let allowed = relations_of(connection, &all).await;
            read = &read - &allowed.map_err(PostgresDatabase::failure)?;
        }
    }
    if read.is_empty() {
        Ok(())
    } else {
        Err(reads_too_much(tables))
    }
}

/// Each relation that a statement's plan reads, as the JSON of its schema and name.
async fn relations_of(connection: &mut PgConnection, text: &str) -> sqlx::Result<BTreeSet<String>> {
    let explain = format!("EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) {text}");
    let query = sqlx::query(AssertSqlSafe(explain)).persistent(false);
    let row = query.fetch_one(connection).await?;
    let plan: Value = serde_json::from_str(row.try_get_unchecked(0)?)
        .map_err(|error| sqlx::Error::Decode(error.into()))?;

    let mut relations = BTreeSet::new();
    let mut parts = vec![&plan];
    while let Some(part) = parts.pop() {
        if let Some(name) = part.get("Relation Name") {
            relations.insert(format!("{}.{name}", part["Schema"]));
        }
        match part {
            Value::Array(items) => parts.extend(items),
            Value::Object(fields) => parts.extend(fields.values()),
            _ => {}
        }
    }
    Ok(relations)
}

/// An error that the server reports is the statement's fault, unless it concerns the connection or
/// the server itself.
fn failure(error: sqlx::Error) -> Attempt {
    const TIMED_OUT: &str = "57014";
    let state = error.as_database_error().and_then(|said| said.code());
    let is_the_statements = match state.as_deref() {
        Some(TIMED_OUT) => return Attempt::failed(Fault::Rejected, TOO_SLOW),
        Some(state) => !matches!(state.get(..2), Some("08" | "40" | "57")),
        // A plan can nest more deeply than JSON is read.
        None => matches!(error, sqlx::Error::Decode(_)),
    };
    let failed = PostgresDatabase::failure(error);
    if is_the_statements {
        failed.with_fault(Fault::Rejected)
    } else {
        failed
    }
}
