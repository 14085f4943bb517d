//! Queries on SQLite.

use futures::TryStreamExt;
use indexmap::IndexSet;
use reach_shared::json;
use serde_json::Value;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Column, Either, Executor, Row, Sqlite, Transaction, TypeInfo, ValueRef};
use tokio::time::Instant;

use super::file::File;
use super::{Attempt, Database, Fault, Query, Rows};

impl Database for File {
    type Driver = Sqlite;

    async fn run(
        &self,
        query: &Query,
        args: &Value,
        rows: &mut Rows,
        deadline: Instant,
    ) -> Result<Transaction<'static, Sqlite>, Attempt> {
        self.ensure()
            .await
            .map_err(|cause| Attempt::failed(Fault::Broken, cause))?;
        let begun = if query.write {
            self.writer.begin_with("BEGIN IMMEDIATE").await
        } else {
            self.readers.begin().await
        };
        let mut transaction = begun.map_err(Self::failure)?;
        // Dropping the future would leave the query running on SQLite's thread. This stops it, once, so that the
        // statements that follow on this connection are not stopped too.
        let (mut stopped, deadline) = (false, deadline.into_std());
        let go_on =
            move || std::time::Instant::now() < deadline || std::mem::replace(&mut stopped, true);
        transaction
            .lock_handle()
            .await
            .map_err(Self::failure)?
            .set_progress_handler(10_000, go_on);

        for statement in &query.statements {
            let names = IndexSet::<&str>::from_iter(statement.arguments());
            let text = statement
                .text(|name| format!("?{}", names.get_index_of(name).unwrap_or_default() + 1));
            let bound =
                names
                    .iter()
                    .fold(sqlx::query(AssertSqlSafe(text)), |sql, name| {
                        match &args[name] {
                            Value::Null => sql.bind(None::<i64>),
                            Value::Bool(flag) => sql.bind(flag),
                            Value::Number(number) if number.is_i64() => sql.bind(number.as_i64()),
                            Value::Number(number) => sql.bind(number.as_f64()),
                            other => sql.bind(json::text(other)),
                        }
                    });
            let mut steps = transaction.fetch_many(bound);
            while let Some(step) = steps.try_next().await.map_err(Self::failure)? {
                match step {
                    Either::Left(done) => rows.affected += done.rows_affected(),
                    Either::Right(row)
                        if rows.add(to_json(&row).map_err(Self::failure)?, query)? => {}
                    Either::Right(_) => break,
                }
            }
        }
        Ok(transaction)
    }

    /// By SQLite's primary result code.
    fn fault(error: &dyn sqlx::error::DatabaseError) -> Fault {
        const BUSY: u32 = 5;
        const LOCKED: u32 = 6;
        const INTERRUPT: u32 = 9;
        const TOO_BIG: u32 = 18;
        const CONSTRAINT: u32 = 19;
        const MISMATCH: u32 = 20;
        match error
            .code()
            .and_then(|code| code.parse::<u32>().ok())
            .map(|code| code & 0xff)
        {
            Some(BUSY | LOCKED | INTERRUPT) => Fault::NotApplied,
            Some(CONSTRAINT | MISMATCH | TOO_BIG) => Fault::Rejected,
            _ => Fault::Broken,
        }
    }
}

fn to_json(row: &SqliteRow) -> sqlx::Result<Value> {
    super::record(row.columns().iter().map(|column| {
        let (index, raw) = (column.ordinal(), row.try_get_raw(column.ordinal())?);
        let value = match raw.type_info().name() {
            _ if raw.is_null() => Value::Null,
            "INTEGER" => row.try_get_unchecked::<i64, _>(index)?.into(),
            "REAL" => row.try_get_unchecked::<f64, _>(index)?.into(),
            _ => String::from_utf8_lossy(row.try_get_unchecked(index)?).into(),
        };
        Ok((column.name(), value))
    }))
}
