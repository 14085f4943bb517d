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
use sqlx::PgConnection;

use super::types::{Types, prepare};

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

/// Rewrites `statement` for `args`. This must be done outside a transaction.
///
/// It never fails. If the statement is wrong, the server says so when it is run.
pub(super) async fn rewrite(
    connection: &mut PgConnection,
    known_types: &Types,
    statement: &Statement,
    args: &Value,
) -> Rewritten {
    let names: IndexSet<&str> = statement.arguments().collect();
    let index_of = |name: &str| names.get_index_of(name).unwrap_or_default();
    let inferred = known_types.infer(connection, statement, &names).await;

    let mut types = Vec::new();
    let mut values = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let value = json::canonical(&args[name]);
        let sql_type = choose_type(&value, inferred.types.get(index).and_then(Option::as_deref));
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
        inferred.may_return_rows && prepare(connection, wrapped.clone()).await.is_ok();
    Rewritten {
        text: if returns_json { wrapped } else { text },
        values,
        returns_json,
        is_select,
    }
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
