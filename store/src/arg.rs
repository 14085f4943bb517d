//! The arguments of a statement, and how each database takes them.

use sqlx::Sqlite;

/// A statement with its arguments, as sqlx has it for one database.
pub(crate) type Query<D> = sqlx::query::Query<'static, D, <D as sqlx::Database>::Arguments>;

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

    /// SQLite has no arrays, so it takes a list as JSON and a vector as bytes.
    pub(crate) fn bind_on_sqlite(self, query: Query<Sqlite>) -> Query<Sqlite> {
        match self {
            Self::Int(value) => query.bind(value),
            Self::Real(value) => query.bind(value),
            Self::Flag(value) => query.bind(value),
            Self::Text(value) => query.bind(value),
            Self::Bytes(value) => query.bind(value),
            Self::Vector(vector) => query.bind(vector.map(vector_to_blob)),
            Self::Ints(list) => query.bind(serde_json::Value::from(list).to_string()),
            Self::Texts(list) => query.bind(serde_json::Value::from(list).to_string()),
        }
    }

    #[cfg(feature = "postgres")]
    pub(crate) fn bind_on_postgres(self, query: Query<sqlx::Postgres>) -> Query<sqlx::Postgres> {
        match self {
            Self::Int(value) => query.bind(value),
            Self::Real(value) => query.bind(value),
            Self::Flag(value) => query.bind(value),
            Self::Text(value) => query.bind(value.map(without_nul)),
            Self::Bytes(value) => query.bind(value),
            Self::Vector(vector) => query.bind(vector),
            Self::Ints(list) => query.bind(list),
            Self::Texts(list) => query.bind(list.into_iter().map(without_nul).collect::<Vec<_>>()),
        }
    }
}

/// PostgreSQL's text cannot hold a NUL. JSON has it escaped, so this changes no event.
#[cfg(feature = "postgres")]
fn without_nul(text: String) -> String {
    if text.contains('\0') {
        text.replace('\0', "\u{fffd}")
    } else {
        text
    }
}

fn vector_to_blob(vector: Vec<f32>) -> Vec<u8> {
    vector.into_iter().flat_map(f32::to_le_bytes).collect()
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
