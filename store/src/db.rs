//! One way to query either database. Queries are written for PostgreSQL, and [`for_sqlite`] translates what differs.

use std::borrow::Cow;
use std::time::Duration;

use futures::future::BoxFuture;
use sqlx::pool::PoolConnection;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, FromRow, Sqlite, SqlitePool};
#[cfg(feature = "postgres")]
use sqlx::{PgPool, Postgres, postgres::PgRow};

use crate::error::{Result, StoreError};

/// A server that has not answered by then is taken to be away.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub(crate) enum Pool {
    Sqlite(SqlitePool),
    #[cfg(feature = "postgres")]
    Postgres(PgPool),
}

pub(crate) enum Connection {
    Sqlite(PoolConnection<Sqlite>),
    #[cfg(feature = "postgres")]
    Postgres(PoolConnection<Postgres>),
}

/// A connection. If it is dropped inside a transaction or a query, it is closed, which rolls back.
pub(crate) struct Db {
    pub connection: Connection,
    in_transaction: bool,
    in_query: bool,
    patience: Duration,
}

impl Pool {
    pub(crate) async fn get(&self) -> Result<Db> {
        let (connection, patience) = match self {
            Self::Sqlite(pool) => (
                Connection::Sqlite(Box::pin(pool.acquire()).await?),
                Duration::MAX,
            ),
            #[cfg(feature = "postgres")]
            Self::Postgres(pool) => (
                Connection::Postgres(Box::pin(pool.acquire()).await?),
                PATIENCE,
            ),
        };
        Ok(Db {
            connection,
            in_transaction: false,
            in_query: false,
            patience,
        })
    }

    /// A transaction that will write. On SQLite it is the only one.
    pub(crate) async fn begin(&self) -> Result<Db> {
        let mut db = self.get().await?;
        db.in_transaction = true;
        db.script(if db.is_sqlite() {
            "BEGIN IMMEDIATE"
        } else {
            "BEGIN"
        })
        .await?;
        Ok(db)
    }

    /// A transaction that no other with the same `lock` runs beside.
    pub(crate) async fn begin_alone(&self, lock: &str) -> Result<Db> {
        let mut db = self.begin().await?;
        db.lock(lock).await?;
        Ok(db)
    }
}

impl Db {
    pub(crate) fn is_sqlite(&self) -> bool {
        matches!(self.connection, Connection::Sqlite(_))
    }

    /// For work that takes as long as the store is large.
    pub(crate) fn patient(mut self) -> Self {
        self.patience = Duration::MAX;
        self
    }

    /// Holds a name until the transaction ends.
    pub(crate) async fn lock(&mut self, name: &str) -> Result<()> {
        if !self.is_sqlite() {
            sql("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))")
                .bind(name)
                .run(self)
                .await?;
        }
        Ok(())
    }

    /// Statements without arguments.
    pub(crate) async fn script(&mut self, text: &str) -> Result<()> {
        let script = sqlx::raw_sql(AssertSqlSafe(text));
        watched(
            &mut self.in_query,
            self.patience,
            Box::pin(async {
                match &mut self.connection {
                    Connection::Sqlite(connection) => {
                        script.execute(&mut **connection).await.map(drop)
                    }
                    #[cfg(feature = "postgres")]
                    Connection::Postgres(connection) => {
                        script.execute(&mut **connection).await.map(drop)
                    }
                }
            }),
        )
        .await
    }

    pub(crate) async fn commit(self) -> Result<()> {
        self.end("COMMIT").await
    }

    pub(crate) async fn roll_back(self) -> Result<()> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, how: &str) -> Result<()> {
        self.script(how).await?;
        self.in_transaction = false;
        Ok(())
    }
}

impl Drop for Db {
    fn drop(&mut self) {
        match &mut self.connection {
            Connection::Sqlite(connection) if self.in_transaction => connection.close_on_drop(),
            #[cfg(feature = "postgres")]
            Connection::Postgres(connection) if self.in_transaction || self.in_query => {
                connection.close_on_drop()
            }
            _ => {}
        }
    }
}

/// The query is boxed since it takes kilobytes, which every future that might await one would carry.
async fn watched<T>(
    in_query: &mut bool,
    patience: Duration,
    query: BoxFuture<'_, sqlx::Result<T>>,
) -> Result<T> {
    *in_query = true;
    let answer = tokio::time::timeout(patience, query).await;
    let answer = answer
        .map_err(|_| StoreError::Away(format!("it has not answered for {PATIENCE:?}")))?
        .map_err(StoreError::from);
    *in_query = matches!(answer, Err(StoreError::Away(_)));
    answer
}

#[derive(Debug, Clone)]
pub(crate) enum Arg {
    Int(Option<i64>),
    Real(f64),
    Flag(bool),
    Text(Option<String>),
    Vector(Option<Vec<f32>>),
    Ints(Vec<i64>),
    Texts(Vec<String>),
}

impl Arg {
    /// One of the same type that holds nothing.
    fn blank(&self) -> Self {
        match self {
            Self::Int(_) => Self::Int(None),
            Self::Text(_) => Self::Text(None),
            Self::Vector(_) => Self::Vector(None),
            Self::Real(_) | Self::Flag(_) | Self::Ints(_) | Self::Texts(_) => self.clone(),
        }
    }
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
    Vec<String> => |value| Self::Texts(value),
}

/// A tuple that a row of either database can be read into.
#[cfg(feature = "postgres")]
pub(crate) trait Row:
    for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin
{
}
#[cfg(feature = "postgres")]
impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}
#[cfg(not(feature = "postgres"))]
pub(crate) trait Row: for<'r> FromRow<'r, SqliteRow> + Send + Unpin {}
#[cfg(not(feature = "postgres"))]
impl<T: for<'r> FromRow<'r, SqliteRow> + Send + Unpin> Row for T {}

pub(crate) struct Sql {
    text: Cow<'static, str>,
    args: Vec<Arg>,
}

pub(crate) fn sql(text: impl Into<Cow<'static, str>>) -> Sql {
    Sql {
        text: text.into(),
        args: Vec::new(),
    }
}

/// SQLite takes a list as JSON, and needs no row locks since it has one writer.
fn for_sqlite(text: &str) -> String {
    let mut parts = text.split("= ANY(");
    let first = parts.next().unwrap_or_default().to_owned();
    let text = parts.fold(first, |text, rest| {
        text + "IN (SELECT value FROM json_each(" + &rest.replacen(')', "))", 1)
    });
    if text.contains(" FOR UPDATE") {
        text.replace(" FOR UPDATE", "").replace(" SKIP LOCKED", "")
    } else {
        text
    }
}

type Query<D> = sqlx::query::Query<'static, D, <D as sqlx::Database>::Arguments>;

impl Sql {
    pub(crate) fn bind(mut self, arg: impl Into<Arg>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Adds text in which `?` takes an argument, if there is one.
    pub(crate) fn and(mut self, text: &str, arg: Option<impl Into<Arg>>) -> Self {
        if let Some(arg) = arg {
            self.args.push(arg.into());
            *self.text.to_mut() += &text.replace('?', &format!("${}", self.args.len()));
        }
        self
    }

    fn on_sqlite(self) -> Query<Sqlite> {
        self.args.into_iter().fold(
            sqlx::query(AssertSqlSafe(for_sqlite(&self.text))),
            |query, arg| match arg {
                Arg::Int(value) => query.bind(value),
                Arg::Real(value) => query.bind(value),
                Arg::Flag(value) => query.bind(value),
                Arg::Text(value) => query.bind(value),
                Arg::Vector(parts) => query.bind(
                    parts.map(|parts| Vec::from_iter(parts.into_iter().flat_map(f32::to_le_bytes))),
                ),
                Arg::Ints(list) => query.bind(serde_json::Value::from(list).to_string()),
                Arg::Texts(list) => query.bind(serde_json::Value::from(list).to_string()),
            },
        )
    }

    #[cfg(feature = "postgres")]
    fn on_postgres(self) -> Query<Postgres> {
        // PostgreSQL's text cannot hold a NUL. In JSON it is escaped, so no event is changed by this.
        let storable = |text: String| {
            if text.contains('\0') {
                text.replace('\0', "\u{fffd}")
            } else {
                text
            }
        };
        self.args.into_iter().fold(
            sqlx::query(AssertSqlSafe(self.text.into_owned())),
            |query, arg| match arg {
                Arg::Int(value) => query.bind(value),
                Arg::Real(value) => query.bind(value),
                Arg::Flag(value) => query.bind(value),
                Arg::Text(value) => query.bind(value.map(storable)),
                Arg::Vector(parts) => query.bind(parts),
                Arg::Ints(list) => query.bind(list),
                Arg::Texts(list) => query.bind(Vec::from_iter(list.into_iter().map(storable))),
            },
        )
    }

    /// Returns the number of rows that it changed.
    pub(crate) async fn run(self, db: &mut Db) -> Result<u64> {
        watched(
            &mut db.in_query,
            db.patience,
            Box::pin(async {
                Ok(match &mut db.connection {
                    Connection::Sqlite(connection) => self
                        .on_sqlite()
                        .execute(&mut **connection)
                        .await?
                        .rows_affected(),
                    #[cfg(feature = "postgres")]
                    Connection::Postgres(connection) => self
                        .on_postgres()
                        .execute(&mut **connection)
                        .await?
                        .rows_affected(),
                })
            }),
        )
        .await
    }

    pub(crate) async fn all<T: Row>(self, db: &mut Db) -> Result<Vec<T>> {
        watched(
            &mut db.in_query,
            db.patience,
            Box::pin(async {
                match &mut db.connection {
                    Connection::Sqlite(connection) => self
                        .on_sqlite()
                        .fetch_all(&mut **connection)
                        .await?
                        .iter()
                        .map(T::from_row)
                        .collect(),
                    #[cfg(feature = "postgres")]
                    Connection::Postgres(connection) => self
                        .on_postgres()
                        .fetch_all(&mut **connection)
                        .await?
                        .iter()
                        .map(T::from_row)
                        .collect(),
                }
            }),
        )
        .await
    }

    pub(crate) async fn one<T: Row>(self, db: &mut Db) -> Result<Option<T>> {
        Ok(self.all(db).await?.pop())
    }

    pub(crate) async fn column<T>(self, db: &mut Db) -> Result<Vec<T>>
    where
        (T,): Row,
    {
        Ok(self
            .all::<(T,)>(db)
            .await?
            .into_iter()
            .map(|(value,)| value)
            .collect())
    }

    pub(crate) async fn value<T>(self, db: &mut Db) -> Result<Option<T>>
    where
        (T,): Row,
    {
        Ok(self.column(db).await?.pop())
    }
}

/// A statement for many rows of `width` arguments each, which stand in its `#` as a table of `column1` and so on.
/// Statements have only a few sizes, so that they stay prepared: they are filled up with rows that hold nulls.
pub(crate) async fn for_rows<T: Row>(
    db: &mut Db,
    text: &str,
    width: usize,
    args: Vec<Arg>,
) -> Result<Vec<T>> {
    let (mut args, mut returned) = (args.into_iter(), Vec::new());
    while args.len() > 0 {
        let rows = (args.len() / width).min(64).next_power_of_two();
        let mut chunk = Vec::with_capacity(rows * width);
        chunk.extend(args.by_ref().take(rows * width));
        (chunk.len()..rows * width).for_each(|index| chunk.push(chunk[index % width].blank()));
        let row = |row| {
            Vec::from_iter((1..=width).map(|column| format!("${}", row * width + column))).join(",")
        };
        let values = match db.is_sqlite() {
            // SQLite numbers these itself, which spares it a lookup of each name.
            true => vec![&*vec!["?"; width].join(","); rows].join("),("),
            false => Vec::from_iter((0..rows).map(row)).join("),("),
        };
        let text = text
            .replace('#', &format!("(VALUES ({values})) AS given"))
            .into();
        returned.extend(Sql { text, args: chunk }.all(db).await?);
    }
    Ok(returned)
}

/// Leaves out the rows that are there already. The first column is a text or a number, and never null.
pub(crate) async fn insert_all(
    db: &mut Db,
    into: &str,
    width: usize,
    args: Vec<Arg>,
) -> Result<()> {
    if !args.is_empty() {
        for_rows::<()>(
            db,
            &format!("INSERT INTO {into} SELECT * FROM # WHERE column1 IS NOT NULL ON CONFLICT DO NOTHING"),
            width,
            args,
        )
        .await?;
    }
    Ok(())
}
