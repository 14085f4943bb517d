//! Reads a row from PostgreSQL as a JSON object.

use std::fmt;

use reach_shared::json::{self, Object};
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;
use sqlx::postgres::PgRow;
use sqlx::{Decode, Postgres, Row, Type};

use crate::tool::sql::database::row_to_json;
use crate::tool::sql::rows::add_column;

/// Reads a row that the server has turned into one column of JSON.
pub(in crate::tool::sql) fn read_json_row(row: &PgRow) -> sqlx::Result<Value> {
    let undecodable = |error: serde_json::Error| sqlx::Error::Decode(error.into());
    let mut deserializer = serde_json::Deserializer::from_str(row.try_get(0)?);
    let columns = deserializer.deserialize_map(Columns).map_err(undecodable)?;
    let mut object = Object::new();
    for (name, raw) in columns {
        let value = json::parse_result(raw.get()).map_err(undecodable)?;
        add_column(&mut object, &name, value);
    }
    Ok(Value::Object(object))
}

/// Reads a JSON object as a list of names and values, since a map would lose a name that recurs.
///
/// The values stay text until [`json::parse`] reads them, which keeps every digit of a long number.
struct Columns;

impl<'de> Visitor<'de> for Columns {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut row: A) -> Result<Self::Value, A::Error> {
        let mut columns = Vec::new();
        while let Some(column) = row.next_entry()? {
            columns.push(column);
        }
        Ok(columns)
    }
}

/// Reads a row that comes as it is. Only the commonest types of column can be read that way.
pub(super) fn read_plain_row(row: &PgRow) -> sqlx::Result<Value> {
    row_to_json(row, plain_field)
}

fn plain_field(row: &PgRow, index: usize) -> sqlx::Result<Value> {
    field_as::<i64>(row, index)
        .or_else(|_| field_as::<i32>(row, index))
        .or_else(|_| field_as::<f64>(row, index))
        .or_else(|_| field_as::<bool>(row, index))
        .or_else(|_| field_as::<String>(row, index))
        .map_err(|error| sqlx::Error::Decode(format!("{error}; cast the column to text").into()))
}

/// Reads a column that may be null, and fails if its type is not `T`.
fn field_as<'r, T>(row: &'r PgRow, index: usize) -> sqlx::Result<Value>
where
    T: Decode<'r, Postgres> + Type<Postgres> + Into<Value>,
{
    let value: Option<T> = row.try_get(index)?;
    Ok(value.into())
}
