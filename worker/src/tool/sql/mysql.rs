//! Queries on MySQL and MariaDB.

use futures::TryStreamExt;
use reach_shared::json;
use serde_json::Value;
use sqlx::mysql::types::MySqlTime;
use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError, MySqlPoolOptions, MySqlRow};
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Either, Executor, MySql, MySqlPool, Row, Transaction,
    TypeInfo, ValueRef,
};
use tokio::time::Instant;

use super::{Attempt, Database, Fault, Query, Rows, by_state};

pub(super) struct Server(MySqlPool);

impl Server {
    pub(super) fn new(url: &str) -> Result<Self, String> {
        let options = url
            .parse::<MySqlConnectOptions>()
            .map_err(|error| format!("`sql.url`: {error}"))?;
        let pool = MySqlPoolOptions::new()
            .max_connections(8)
            .acquire_timeout(std::time::Duration::from_secs(4));
        // A query should mean here what it means in the server's own client.
        let options = options
            .pipes_as_concat(false)
            .timezone(None)
            .disable_statement_logging();
        Ok(Self(pool.connect_lazy_with(options)))
    }
}

fn field(row: &MySqlRow, index: usize) -> sqlx::Result<Value> {
    let raw = row.try_get_raw(index)?;
    let text = || {
        row.try_get_unchecked(index)
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    };
    Ok(match raw.type_info().name() {
        _ if raw.is_null() => Value::Null,
        name if name.ends_with("UNSIGNED") || ["BIT", "YEAR"].contains(&name) => {
            row.try_get_unchecked::<u64, _>(index)?.into()
        }
        name if name.ends_with("INT") || name == "BOOLEAN" => {
            row.try_get_unchecked::<i64, _>(index)?.into()
        }
        // By way of its text, so that 0.1 does not become 0.10000000149.
        "FLOAT" => row
            .try_get_unchecked::<f32, _>(index)?
            .to_string()
            .parse::<f64>()
            .ok()
            .into(),
        "DOUBLE" => row.try_get_unchecked::<f64, _>(index)?.into(),
        "DATE" => row
            .try_get_unchecked::<chrono::NaiveDate, _>(index)?
            .to_string()
            .into(),
        "DATETIME" | "TIMESTAMP" => row
            .try_get_unchecked::<chrono::NaiveDateTime, _>(index)?
            .to_string()
            .into(),
        "TIME" => row
            .try_get_unchecked::<MySqlTime, _>(index)?
            .to_string()
            .into(),
        "DECIMAL" | "JSON" => text().map(|text| json::parse(&text).unwrap_or(text.into()))?,
        _ => text()?.into(),
    })
}

fn to_json(row: &MySqlRow) -> sqlx::Result<Value> {
    let fields = row
        .columns()
        .iter()
        .map(|column| Ok((column.name(), field(row, column.ordinal())?)));
    super::record(fields)
}

impl Database for Server {
    type Driver = MySql;

    async fn run(
        &self,
        query: &Query,
        args: &Value,
        rows: &mut Rows,
        _: Instant,
    ) -> Result<Transaction<'static, MySql>, Attempt> {
        let mut connection = self.0.acquire().await.map_err(Self::failure)?;
        // For the session, since a statement such as DROP ends a transaction first. MariaDB reads the first comment, and MySQL the second.
        let settings = format!(
            "SET /*M! max_statement_time = {}, */ /*!50708 max_execution_time = {}, */ autocommit = 1; SET SESSION TRANSACTION READ {}",
            query.timeout.as_secs_f64(),
            query.timeout.as_millis(),
            if query.write { "WRITE" } else { "ONLY" }
        );
        sqlx::raw_sql(AssertSqlSafe(settings))
            .execute(&mut *connection)
            .await
            .map_err(Self::failure)?;
        let mut transaction = Transaction::begin(connection, None)
            .await
            .map_err(Self::failure)?;
        for statement in &query.statements {
            let sql = sqlx::query(AssertSqlSafe(statement.text(|_| "?".into())));
            let bound = statement
                .arguments()
                .fold(sql, |sql, name| match &args[name] {
                    Value::Null => sql.bind(None::<String>),
                    Value::Bool(flag) => sql.bind(*flag),
                    Value::Number(number) if number.is_i64() => sql.bind(number.as_i64()),
                    Value::Number(number) if number.is_u64() => sql.bind(number.as_u64()),
                    Value::Number(number) => sql.bind(number.as_f64()),
                    other => sql.bind(json::text(other).into_owned()),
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

    fn fault(error: &dyn sqlx::error::DatabaseError) -> Fault {
        const LOCK_WAIT_TIMEOUT: u16 = 1205;
        const DATA_TRUNCATED: u16 = 1265;
        const WRONG_VALUE: u16 = 1366;
        const QUERY_TIMEOUT: u16 = 3024;
        const CHECK_VIOLATED: u16 = 3819;
        // These have only a general SQLSTATE.
        match error
            .as_error()
            .downcast_ref::<MySqlDatabaseError>()
            .map(MySqlDatabaseError::number)
        {
            Some(LOCK_WAIT_TIMEOUT | QUERY_TIMEOUT) => Fault::NotApplied,
            Some(DATA_TRUNCATED | WRONG_VALUE | CHECK_VIOLATED) => Fault::Rejected,
            _ => by_state(error),
        }
    }
}
