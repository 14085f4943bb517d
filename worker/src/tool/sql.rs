//! SQL tools on SQLite. Arguments are always bound, never spliced in.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use reach_shared::json::Object;
use reach_shared::outcome::Permission;
use reach_shared::topology::{Sql, SqlBackend};
use serde_json::{Value, json};
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{Arguments, AssertSqlSafe, Column, Either, Executor, Row, SqliteConnection, TypeInfo, ValueRef};

use super::database::Database;
use super::{Attempt, Databases, Fault, MAX_RESULT_BYTES};
use crate::gate::Permit;

pub(super) struct SqlTool {
    database: Arc<Database>,
    query: Sql,
    write: bool,
    timeout: Duration,
}

impl SqlTool {
    pub(super) fn new(settings: &SqlBackend, permission: Permission, timeout: Duration, databases: &Databases) -> Self {
        Self {
            database: databases.of(settings),
            query: settings.query.clone(),
            write: permission > Permission::Read,
            timeout,
        }
    }

    pub(super) async fn call(&self, permit: &Permit) -> Attempt {
        // Ends before the caller's timeout: what is given up here is known not to be committed.
        let deadline = Instant::now() + self.timeout.mul_f64(0.9);
        let pool = if self.write { &self.database.writer } else { &self.database.readers };
        let uncommitted = async {
            self.database.ensure().await.map_err(|cause| Attempt::failed(Fault::Broken, cause))?;
            let mut transaction =
                pool.begin_with(if self.write { "BEGIN IMMEDIATE" } else { "BEGIN" }).await.map_err(failure)?;
            let result = self.run(&mut transaction, permit.args(), deadline).await;
            Ok((transaction, result?))
        };
        match tokio::time::timeout_at(deadline.into(), uncommitted).await {
            Ok(Ok((transaction, result))) => match transaction.commit().await.map_err(failure) {
                Ok(()) => Attempt::answered(result),
                Err(failed) if failed.fault == Some(Fault::Broken) => {
                    Attempt { fault: Some(Fault::Uncertain), ..failed }
                }
                Err(failed) => failed,
            },
            Ok(Err(failed)) => failed,
            Err(_) => Attempt::failed(Fault::NotApplied, format!("the query did not finish within {:?}", self.timeout)),
        }
    }

    async fn run(&self, connection: &mut SqliteConnection, args: &Value, deadline: Instant) -> Result<Value, Attempt> {
        // Dropping the future would leave the query running on SQLite's thread. This stops it, once, so that the
        // statements that follow on this connection are not stopped too.
        let mut stopped = false;
        let go_on = move || Instant::now() < deadline || std::mem::replace(&mut stopped, true);
        connection.lock_handle().await.map_err(failure)?.set_progress_handler(10_000, go_on);

        let mut arguments = SqliteArguments::default();
        for name in &self.query.names {
            let bound = match &args[name] {
                Value::Null => arguments.add(None::<i64>),
                Value::Bool(flag) => arguments.add(flag),
                Value::Number(number) if number.is_i64() => arguments.add(number.as_i64()),
                Value::Number(number) => arguments.add(number.as_f64()),
                other => arguments.add(reach_shared::json::text(other)),
            };
            bound.map_err(|cause| Attempt::failed(Fault::Rejected, cause.to_string()))?;
        }
        let mut steps = connection.fetch_many(sqlx::query_with(AssertSqlSafe(self.query.text.as_str()), arguments));
        let (mut rows, mut rows_affected, mut bytes) = (Vec::new(), 0, 0);
        while let Some(step) = steps.try_next().await.map_err(failure)? {
            match step {
                Either::Left(done) => rows_affected += done.rows_affected(),
                Either::Right(row) => {
                    let row = to_json(&row).map_err(failure)?;
                    bytes += row.to_string().len();
                    if bytes > MAX_RESULT_BYTES {
                        return Err(Attempt::failed(
                            Fault::Rejected,
                            "the result is larger than 8 MiB; ask for fewer rows",
                        ));
                    }
                    rows.push(row);
                }
            }
        }
        Ok(if self.write { json!({"rows_affected": rows_affected, "rows": rows}) } else { rows.into() })
    }
}

fn to_json(row: &SqliteRow) -> sqlx::Result<Value> {
    let mut fields = Object::new();
    for column in row.columns() {
        let (index, raw) = (column.ordinal(), row.try_get_raw(column.ordinal())?);
        let value = match raw.type_info().name() {
            _ if raw.is_null() => Value::Null,
            "INTEGER" => row.try_get_unchecked::<i64, _>(index)?.into(),
            "REAL" => row.try_get_unchecked::<f64, _>(index)?.into(),
            _ => String::from_utf8_lossy(row.try_get_unchecked(index)?).into(),
        };
        fields.insert(column.name().into(), value);
    }
    Ok(fields.into())
}

/// Sorts an error by SQLite's primary result code.
fn failure(error: sqlx::Error) -> Attempt {
    const BUSY: u32 = 5;
    const LOCKED: u32 = 6;
    const INTERRUPT: u32 = 9;
    const TOO_BIG: u32 = 18;
    const CONSTRAINT: u32 = 19;
    const MISMATCH: u32 = 20;
    let Some(error) = error.as_database_error() else {
        let fault = if matches!(error, sqlx::Error::PoolTimedOut) { Fault::NotApplied } else { Fault::Broken };
        return Attempt::failed(fault, error.to_string());
    };
    let fault = match error.code().and_then(|code| code.parse::<u32>().ok()).map(|code| code & 0xff) {
        Some(BUSY | LOCKED | INTERRUPT) => Fault::NotApplied,
        Some(CONSTRAINT | MISMATCH | TOO_BIG) => Fault::Rejected,
        _ => Fault::Broken,
    };
    Attempt::failed(fault, error.message())
}
