//! Queries on MySQL and MariaDB.

use chrono::{NaiveDate, NaiveDateTime, Offset};
use reach_shared::topology::{Statement, Zone};
use reach_shared::{json, long_number, time};
use serde_json::Value;
use sqlx::error::DatabaseError;
use sqlx::mysql::types::MySqlTime;
use sqlx::mysql::{
    MySqlArguments, MySqlConnectOptions, MySqlDatabaseError, MySqlQueryResult, MySqlRow,
};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Decode, Execute, Executor, MySql, MySqlPool, Row, Transaction,
    TypeInfo, ValueRef,
};
use tokio::time::Instant;

use super::database::{Database, read_output, row_to_json, text_or_hex};
use super::query::Query;
use super::rows::Rows;
use super::server::{fault_by_sqlstate, pool_options};
use crate::tool::attempt::{Attempt, Fault};

/// How many digits a `DECIMAL` has at most, and how many of them may follow the point.
const MAX_DECIMAL_DIGITS: usize = 65;
const MAX_DECIMAL_PLACES: usize = 30;

/// One database on a MySQL or MariaDB server.
pub(super) struct MysqlDatabase {
    pool: MySqlPool,
}

impl MysqlDatabase {
    pub(super) fn new(url: &str) -> Result<Self, String> {
        let options: MySqlConnectOptions =
            url.parse().map_err(|error| format!("`sql.url`: {error}"))?;
        // A query should mean here what it means in the server's own client. But an `UPDATE`
        // counts the rows that it matches, even if they keep their values, as on other databases.
        let options = options
            .found_rows(true)
            .pipes_as_concat(false)
            .timezone(None)
            .disable_statement_logging();
        Ok(Self {
            pool: pool_options().connect_lazy_with(options),
        })
    }

    async fn begin(&self, query: &Query) -> sqlx::Result<Transaction<'static, MySql>> {
        let mut connection = self.pool.acquire().await?;
        sqlx::raw_sql(AssertSqlSafe(session_settings(query)))
            .execute(&mut *connection)
            .await?;
        Transaction::begin(connection, None).await
    }
}

impl Database for MysqlDatabase {
    type Driver = MySql;

    async fn run(
        &self,
        query: &Query,
        args: &Value,
        rows: &mut Rows,
        _deadline: Instant,
    ) -> Result<Transaction<'static, MySql>, Attempt> {
        let mut transaction = self.begin(query).await.map_err(Self::failure)?;
        for statement in &query.statements {
            let output = transaction.fetch_many(bind(statement, args));
            read_output::<Self, _, _>(output, rows, MySqlQueryResult::rows_affected, to_json)
                .await?;
            rows.end_statement(statement)?;
        }
        Ok(transaction)
    }

    async fn prepare(&self, statement: &Statement, args: &Value) -> Result<(), Attempt> {
        let prepared = self.pool.prepare(bind(statement, args).sql()).await;
        prepared.map_err(Self::failure)?;
        Ok(())
    }

    fn fault(error: &dyn DatabaseError) -> Fault {
        // These errors have only a general SQLSTATE, so they are known by their numbers.
        const LOCK_WAIT_TIMEOUT: u16 = 1205;
        const DATA_TRUNCATED: u16 = 1265;
        const WRONG_VALUE: u16 = 1366;
        const QUERY_TIMEOUT: u16 = 3024;
        const CHECK_VIOLATED: u16 = 3819;
        let own_error = error.as_error().downcast_ref::<MySqlDatabaseError>();
        match own_error.map(MySqlDatabaseError::number) {
            Some(LOCK_WAIT_TIMEOUT | QUERY_TIMEOUT) => Fault::NotApplied,
            Some(DATA_TRUNCATED | WRONG_VALUE | CHECK_VIOLATED) => Fault::Rejected,
            _ => fault_by_sqlstate(error),
        }
    }
}

/// Returns the SQL that has the server enforce a query's timeout, and keep a read from writing.
///
/// These are set for the session, because a statement such as `DROP` ends a transaction before it
/// runs. MariaDB reads the first comment, and MySQL the second.
fn session_settings(query: &Query) -> String {
    let seconds = query.timeout.as_secs_f64();
    let millis = query.timeout.as_millis();
    let access = if query.is_write { "WRITE" } else { "ONLY" };
    let timezone = timezone_settings(query.timezone);
    format!(
        "SET /*M! max_statement_time = {seconds}, */ /*!50708 max_execution_time = {millis}, */ \
         autocommit = 1; SET SESSION TRANSACTION READ {access}; {timezone}"
    )
}

/// Returns the SQL that puts a session into a `zone`, or else back into the one that it began in.
///
/// A server knows zones by name only if someone has loaded them, so it is given the present offset.
/// Its own zone stays if that has the same offset, since it also knows of summer time.
fn timezone_settings(zone: Option<Zone>) -> String {
    let own = "SET @reach_zone = COALESCE(@reach_zone, @@time_zone); SET time_zone = @reach_zone";
    let Some(zone) = zone else {
        return own.into();
    };
    let offset = zone.local(time::now()).offset().fix();
    let seconds = offset.local_minus_utc();
    format!(
        "{own}; SET time_zone = \
         IF(TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW()) = {seconds}, @@time_zone, '{offset}')"
    )
}

/// Binds an argument each time that it is named, since MySQL's placeholders have no numbers.
fn bind(statement: &Statement, args: &Value) -> sqlx::query::Query<'static, MySql, MySqlArguments> {
    let text = statement.text(|name| match decimal_places(&args[name]) {
        Some(places) => format!("CAST(? AS DECIMAL({MAX_DECIMAL_DIGITS}, {places}))"),
        None => "?".into(),
    });
    let mut sql = sqlx::query(AssertSqlSafe(text));
    for name in statement.arguments() {
        sql = match &json::canonical(&args[name]) {
            Value::Null => sql.bind(None::<String>),
            Value::Bool(flag) => sql.bind(*flag),
            Value::Number(number) if number.is_i64() => sql.bind(number.as_i64()),
            Value::Number(number) if number.is_u64() => sql.bind(number.as_u64()),
            Value::Number(number) if decimal_places(&args[name]).is_none() => {
                sql.bind(number.as_f64())
            }
            other => sql.bind(json::text(other).into_owned()),
        };
    }
    sql
}

/// How many places a number with a fraction has, if a `DECIMAL` can hold it.
///
/// Bound as a float or a text, it would make the server compute `balance - :amount` in floats.
fn decimal_places(value: &Value) -> Option<usize> {
    let digits = match value {
        Value::Number(number) if number.is_f64() => number.as_f64()?.to_string(),
        Value::String(text) => long_number::marked(text)?.to_owned(),
        _ => return None,
    };
    let (_, fraction) = digits.split_once('.')?;
    let fits = digits.len() <= MAX_DECIMAL_DIGITS && fraction.len() <= MAX_DECIMAL_PLACES;
    (fits && !fraction.contains(['e', 'E'])).then_some(fraction.len())
}

fn to_json(row: &MySqlRow) -> sqlx::Result<Value> {
    row_to_json(row, field)
}

fn field(row: &MySqlRow, index: usize) -> sqlx::Result<Value> {
    let raw = row.try_get_raw(index)?;
    if raw.is_null() {
        return Ok(Value::Null);
    }
    Ok(match raw.type_info().name() {
        name if name.ends_with("UNSIGNED") || matches!(name, "BIT" | "YEAR") => {
            decode::<u64>(row, index)?.into()
        }
        name if name.ends_with("INT") || name == "BOOLEAN" => decode::<i64>(row, index)?.into(),
        "FLOAT" => {
            // It is widened by way of its text, so that 0.1 does not become 0.10000000149.
            let digits = decode::<f32>(row, index)?.to_string();
            digits.parse::<f64>().ok().into()
        }
        "DOUBLE" => decode::<f64>(row, index)?.into(),
        "DATE" => decode::<NaiveDate>(row, index)?.to_string().into(),
        "DATETIME" | "TIMESTAMP" => decode::<NaiveDateTime>(row, index)?.to_string().into(),
        "TIME" => decode::<MySqlTime>(row, index)?.to_string().into(),
        "DECIMAL" | "JSON" => {
            let text = String::from_utf8_lossy(decode(row, index)?);
            json::parse_result(&text).unwrap_or_else(|_| text.into())
        }
        _ => text_or_hex(decode(row, index)?),
    })
}

/// Reads a column as `T`, which the caller has chosen by the name of the column's type.
fn decode<'r, T: Decode<'r, MySql>>(row: &'r MySqlRow, index: usize) -> sqlx::Result<T> {
    row.try_get_unchecked(index)
}
