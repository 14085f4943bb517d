//! Rewrites a statement so that it takes its arguments as text and returns its rows as JSON.
//!
//! For example, `SELECT * FROM orders WHERE id = :id` is sent as:
//!
//! ```text
//! WITH reach_rows AS (SELECT * FROM orders WHERE id = ($1::text::uuid))
//! SELECT to_json(reach_rows)::text FROM reach_rows
//! ```

use indexmap::IndexSet;
use reach_shared::topology::Statement;
use reach_shared::{json, long_number};
use serde_json::Value;
use sqlx::postgres::PgStatement;
use sqlx::{AssertSqlSafe, Executor, PgConnection, SqlSafeStr, Statement as _};

/// Turns a list of type ids into their names, in the same order.
const TYPE_NAMES: &str = "SELECT format_type(kind, -1) \
    FROM unnest($1::oid[]) WITH ORDINALITY AS types (kind, place) ORDER BY place";

/// A statement as it is sent.
pub(super) struct Rewritten {
    pub text: String,
    /// The text of each argument in the order of the placeholders, with `None` for null.
    pub values: Vec<Option<String>>,
    /// Whether each row is one column of JSON. A statement that cannot be wrapped, such as one with
    /// a `WITH` that writes, returns its rows as they are.
    pub returns_json: bool,
    /// Whether the statement was a `SELECT` before it was wrapped.
    pub is_select: bool,
}

/// What the server can tell of a statement before it runs.
struct Inferred {
    /// The name of each placeholder's type.
    types: Vec<String>,
    returns_rows: bool,
}

/// Rewrites `statement` for `args`. This must be done outside a transaction.
///
/// It never fails. If the statement is wrong, the server says so when it is run.
pub(super) async fn rewrite(
    connection: &mut PgConnection,
    statement: &Statement,
    args: &Value,
) -> Rewritten {
    let names: IndexSet<&str> = statement.arguments().collect();
    let index_of = |name: &str| names.get_index_of(name).unwrap_or_default();
    let numbered = statement.text(|name| format!("${}", index_of(name) + 1));
    let inferred = infer(connection, numbered).await.unwrap_or(Inferred {
        types: Vec::new(),
        returns_rows: true,
    });

    let mut types = Vec::new();
    let mut values = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let value = json::canonical(&args[name]);
        let sql_type = choose_type(&value, inferred.types.get(index).map(String::as_str));
        types.push(sql_type);
        values.push(to_text(&value, sql_type));
    }
    let text = statement.text(|name| {
        let index = index_of(name);
        format!("(${}::text::{})", index + 1, types[index])
    });

    let is_select = starts_with_select(&text);
    let wrapped =
        format!("WITH reach_rows AS ({text}) SELECT to_json(reach_rows)::text FROM reach_rows");
    let returns_json =
        inferred.returns_rows && prepare(connection, wrapped.clone()).await.is_some();
    Rewritten {
        text: if returns_json { wrapped } else { text },
        values,
        returns_json,
        is_select,
    }
}

/// Has the server prepare a statement, and returns `None` if it cannot.
async fn prepare(connection: &mut PgConnection, text: String) -> Option<PgStatement> {
    let sql = AssertSqlSafe(text).into_sql_str();
    connection.prepare(sql).await.ok()
}

/// Asks the server about a statement. It cannot always tell, as in `WHERE $1 IS NULL`.
async fn infer(connection: &mut PgConnection, text: String) -> Option<Inferred> {
    let prepared = prepare(connection, text).await?;
    let parameters = prepared.parameters()?.left()?;
    let type_ids: Vec<_> = parameters.iter().filter_map(|info| info.oid()).collect();
    let types = sqlx::query_scalar(TYPE_NAMES)
        .bind(type_ids)
        .fetch_all(connection)
        .await
        .ok()?;
    Some(Inferred {
        types,
        returns_rows: !prepared.columns().is_empty(),
    })
}

/// Chooses the type to cast an argument to: the `inferred` one, or else the nearest to its own.
fn choose_type<'a>(value: &Value, inferred: Option<&'a str>) -> &'a str {
    let is_long = value.as_str().and_then(long_number::marked).is_some();
    let is_beyond_bigint = is_long || (value.is_number() && !value.is_i64());
    match inferred {
        // In `:amount * 100` the server takes the argument for a whole number, though it need not
        // be.
        Some("smallint" | "integer" | "bigint") if is_beyond_bigint => "numeric",
        Some(sql_type) => sql_type,
        None => match value {
            _ if is_beyond_bigint => "numeric",
            Value::Number(_) => "bigint",
            Value::Bool(_) => "boolean",
            Value::Array(_) | Value::Object(_) => "jsonb",
            Value::Null | Value::String(_) => "text",
        },
    }
}

/// Writes an argument as the text that the server reads as `sql_type`.
fn to_text(value: &Value, sql_type: &str) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Array(_) if sql_type.ends_with("[]") => Some(array_literal(value)),
        _ if matches!(sql_type, "json" | "jsonb") => Some(json::write(value)),
        _ => Some(json::text(value).into()),
    }
}

/// Writes a list, or one of its items, in PostgreSQL's syntax for arrays: `{"a",NULL}`.
fn array_literal(value: &Value) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(array_literal).collect();
            format!("{{{}}}", items.join(","))
        }
        other => {
            let escaped = json::text(other).replace('\\', "\\\\").replace('"', "\\\"");
            format!("\"{escaped}\"")
        }
    }
}

fn starts_with_select(text: &str) -> bool {
    let start = text.trim_start().get(.."select".len());
    start.is_some_and(|verb| verb.eq_ignore_ascii_case("select"))
}
