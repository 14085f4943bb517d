//! The arguments of a statement.

use rusqlite::types::{ToSql, ToSqlOutput};

/// One argument of a statement. A null has a type too, because PostgreSQL needs to know it.
#[derive(Debug, Clone)]
pub(crate) enum Arg {
    Int(Option<i64>),
    Real(f64),
    Flag(bool),
    Text(Option<String>),
    /// A file.
    Bytes(Option<Vec<u8>>),
    /// An embedding.
    Vector(Option<Vec<f32>>),
    /// A list, for `= ANY($1)`.
    Ints(Vec<i64>),
    /// A list, for `= ANY($1)`.
    Texts(Vec<String>),
}

impl Arg {
    /// An argument of the same type, which is null if the type allows that.
    pub(crate) fn blank(&self) -> Self {
        match self {
            Self::Int(_) => Self::Int(None),
            Self::Text(_) => Self::Text(None),
            Self::Bytes(_) => Self::Bytes(None),
            Self::Vector(_) => Self::Vector(None),
            Self::Real(_) | Self::Flag(_) | Self::Ints(_) | Self::Texts(_) => self.clone(),
        }
    }
}

/// SQLite has no arrays, so it takes a list as JSON and a vector as bytes.
impl ToSql for Arg {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Self::Int(value) => value.to_sql(),
            Self::Real(value) => value.to_sql(),
            Self::Flag(value) => value.to_sql(),
            Self::Text(value) => value.to_sql(),
            Self::Bytes(value) => value.to_sql(),
            Self::Vector(None) => rusqlite::types::Null.to_sql(),
            Self::Vector(Some(vector)) => {
                let bytes = vector.iter().flat_map(|number| number.to_le_bytes());
                Ok(bytes.collect::<Vec<_>>().into())
            }
            Self::Ints(list) => Ok(serde_json::json!(list).to_string().into()),
            Self::Texts(list) => Ok(serde_json::json!(list).to_string().into()),
        }
    }
}

/// Reads a vector as SQLite stores it.
pub(crate) fn vector_from_blob(blob: &[u8]) -> impl ExactSizeIterator<Item = f32> {
    let (numbers, _) = blob.as_chunks();
    numbers.iter().copied().map(f32::from_le_bytes)
}

macro_rules! into_arg {
    ($($kind:ty => |$value:ident| $arg:expr,)*) => {
        $(impl From<$kind> for Arg {
            fn from($value: $kind) -> Self {
                $arg
            }
        })*
    };
}

into_arg! {
    i64 => |value| Self::Int(Some(value)),
    u32 => |value| Self::Int(Some(value.into())),
    Option<i64> => |value| Self::Int(value),
    f64 => |value| Self::Real(value),
    bool => |value| Self::Flag(value),
    &str => |value| Self::Text(Some(value.into())),
    String => |value| Self::Text(Some(value)),
    Option<&str> => |value| Self::Text(value.map(Into::into)),
    Vec<i64> => |value| Self::Ints(value),
    &[u8] => |value| Self::Bytes(Some(value.into())),
    Vec<String> => |value| Self::Texts(value),
}
