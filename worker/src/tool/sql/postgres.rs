//! Queries on PostgreSQL. The server converts every value from and to text, so all of its types work.

use futures::TryStreamExt;
use indexmap::IndexSet;
use reach_shared::json;
use reach_shared::topology::Statement;
use serde_json::Value;
use serde_json::value::RawValue;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions, PgRow};
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Either, Executor, PgConnection, PgPool, Postgres, Row,
    SqlSafeStr, Statement as _, Transaction,
};
use tokio::time::Instant;

use super::{Attempt, Database, Fault, Query, Rows, by_state};

pub(super) struct Server(PgPool);

impl Server {
    pub(super) fn new(url: &str) -> Result<Self, String> {
        let options = url
            .parse::<PgConnectOptions>()
            .map_err(|error| format!("`sql.url`: {error}"))?;
        let pool = PgPoolOptions::new()
            .max_connections(8)
            .acquire_timeout(std::time::Duration::from_secs(4));
        Ok(Self(
            pool.connect_lazy_with(options.disable_statement_logging()),
        ))
    }
}

/// A statement as it is sent, with its arguments as text.
struct Plan {
    text: String,
    values: Vec<Option<String>>,
    /// Each row is one column of JSON.
    as_json: bool,
    changes_rows: bool,
}

/// The types that the server infers for a statement's parameters, if it can.
async fn inferred(connection: &mut PgConnection, text: String) -> Option<(Vec<String>, bool)> {
    let prepared = connection
        .prepare(AssertSqlSafe(text).into_sql_str())
        .await
        .ok()?;
    let types = Vec::from_iter(
        prepared
            .parameters()?
            .left()?
            .iter()
            .filter_map(|kind| kind.oid()),
    );
    let name = "SELECT format_type(kind, -1) FROM unnest($1::oid[]) WITH ORDINALITY AS types (kind, place) ORDER BY place";
    Some((
        sqlx::query_scalar(name)
            .bind(types)
            .fetch_all(connection)
            .await
            .ok()?,
        !prepared.columns().is_empty(),
    ))
}

fn array_literal(value: &Value) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::Array(items) => format!(
            "{{{}}}",
            Vec::from_iter(items.iter().map(array_literal)).join(",")
        ),
        other => format!(
            "\"{}\"",
            json::text(other).replace('\\', "\\\\").replace('"', "\\\"")
        ),
    }
}

/// An argument's type, and its text.
fn typed<'a>(value: &Value, inferred: Option<&'a str>) -> (&'a str, Option<String>) {
    let value = json::canonical(value);
    let kind = match (inferred, &value) {
        // In `:amount * 100` the server takes the argument for a whole number.
        (None | Some("smallint" | "integer" | "bigint"), Value::Number(number))
            if number.is_f64() =>
        {
            "numeric"
        }
        (Some(kind), _) => kind,
        (None, Value::Number(_)) => "bigint",
        (None, Value::Bool(_)) => "boolean",
        (None, Value::Array(_) | Value::Object(_)) => "jsonb",
        (None, Value::Null | Value::String(_)) => "text",
    };
    let text = match &value {
        Value::Null => None,
        Value::Array(_) if kind.ends_with("[]") => Some(array_literal(&value)),
        _ if ["json", "jsonb"].contains(&kind) => Some(value.to_string()),
        _ => Some(json::text(&value).into()),
    };
    (kind, text)
}

/// This asks the server things that may fail, so it comes before the transaction.
async fn plan(connection: &mut PgConnection, statement: &Statement, args: &Value) -> Plan {
    let names = IndexSet::<&str>::from_iter(statement.arguments());
    let place = |name: &str| names.get_index_of(name).unwrap_or_default();
    let (types, has_rows) = inferred(
        connection,
        statement.text(|name| format!("${}", place(name) + 1)),
    )
    .await
    .unwrap_or((Vec::new(), true));
    let (types, values): (Vec<_>, Vec<_>) = names
        .iter()
        .enumerate()
        .map(|(index, name)| typed(&args[name], types.get(index).map(String::as_str)))
        .unzip();
    let text =
        statement.text(|name| format!("(${}::text::{})", place(name) + 1, types[place(name)]));
    let wrapped =
        format!("WITH reach_rows AS ({text}) SELECT to_json(reach_rows)::text FROM reach_rows");
    let as_json = has_rows
        && connection
            .prepare(AssertSqlSafe(wrapped.clone()).into_sql_str())
            .await
            .is_ok();
    let changes_rows = !text
        .trim_start()
        .get(..6)
        .is_some_and(|verb| verb.eq_ignore_ascii_case("select"));
    Plan {
        text: if as_json { wrapped } else { text },
        values,
        as_json,
        changes_rows,
    }
}

/// A JSON object whose keys may recur.
struct Columns(Vec<(String, Box<RawValue>)>);

impl<'de> serde::Deserialize<'de> for Columns {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> serde::de::Visitor<'de> for Columns {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a row")
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(self, mut row: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| row.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

/// A statement that cannot be wrapped, such as one with a writing `WITH`, returns its rows as they are.
fn to_json(row: &PgRow, as_json: bool) -> sqlx::Result<Value> {
    if as_json {
        let undecodable = |error: serde_json::Error| sqlx::Error::Decode(error.into());
        let Columns(columns) = serde_json::from_str(row.try_get(0)?).map_err(undecodable)?;
        return super::record(
            columns.iter().map(|(name, raw)| {
                Ok((name.as_str(), json::parse(raw.get()).map_err(undecodable)?))
            }),
        );
    }
    let field = |index: usize| {
        (row.try_get::<Option<i64>, _>(index).map(Value::from))
            .or_else(|_| row.try_get::<Option<i32>, _>(index).map(Value::from))
            .or_else(|_| row.try_get::<Option<f64>, _>(index).map(Value::from))
            .or_else(|_| row.try_get::<Option<bool>, _>(index).map(Value::from))
            .or_else(|_| row.try_get::<Option<String>, _>(index).map(Value::from))
            .map_err(|error| {
                sqlx::Error::Decode(format!("{error}; cast the column to text").into())
            })
    };
    let fields = row
        .columns()
        .iter()
        .map(|column| Ok((column.name(), field(column.ordinal())?)));
    super::record(fields)
}

impl Database for Server {
    type Driver = Postgres;

    async fn run(
        &self,
        query: &Query,
        args: &Value,
        rows: &mut Rows,
        _: Instant,
    ) -> Result<Transaction<'static, Postgres>, Attempt> {
        let (mut connection, mut plans) =
            (self.0.acquire().await.map_err(Self::failure)?, Vec::new());
        for statement in &query.statements {
            plans.push(plan(&mut connection, statement, args).await);
        }
        // The server stops a query that nobody waits for any more.
        let begin = format!(
            "BEGIN{}; SET LOCAL statement_timeout = {}",
            if query.write { "" } else { " READ ONLY" },
            query.timeout.as_millis().min(i32::MAX as u128)
        );
        let mut transaction =
            Transaction::begin(connection, Some(AssertSqlSafe(begin).into_sql_str()))
                .await
                .map_err(Self::failure)?;
        for Plan {
            mut text,
            values,
            as_json,
            changes_rows,
        } in plans
        {
            if as_json && !query.write {
                text += &format!(
                    " LIMIT {}",
                    query.max_rows.saturating_add(1).min(i32::MAX as usize)
                );
            }
            let mut steps = transaction.fetch_many(
                values
                    .into_iter()
                    .fold(sqlx::query(AssertSqlSafe(text)), |sql, value| {
                        sql.bind(value)
                    }),
            );
            while let Some(step) = steps.try_next().await.map_err(Self::failure)? {
                match step {
                    Either::Left(done) => {
                        rows.affected += if changes_rows {
                            done.rows_affected()
                        } else {
                            0
                        }
                    }
                    Either::Right(row)
                        if rows.add(to_json(&row, as_json).map_err(Self::failure)?, query)? => {}
                    Either::Right(_) => break,
                }
            }
        }
        Ok(transaction)
    }

    fn fault(error: &dyn sqlx::error::DatabaseError) -> Fault {
        by_state(error)
    }
}
