//! One way to query either database.
//!
//! Take a [`Db`] from the [`Pool`], build a statement with [`sql`] and [`Sql::bind`], and run it.
//! Statements are written for PostgreSQL, and [`for_sqlite`] translates the little that differs.

use std::borrow::Cow;
use std::time::Duration;

use futures::future::BoxFuture;
use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, Sqlite, SqlitePool};
#[cfg(feature = "postgres")]
use sqlx::{PgPool, Postgres};

use crate::arg::{Arg, Query};
use crate::error::{Result, StoreError};
use crate::row::Row;

/// A server that has not answered by then is taken to be away.
const PATIENCE: Duration = Duration::from_secs(10);

/// The connections to a database. It is cheap to clone.
#[derive(Debug, Clone)]
pub(crate) enum Pool {
    Sqlite(SqlitePool),
    #[cfg(feature = "postgres")]
    Postgres(PgPool),
}

impl Pool {
    /// A connection on which each statement commits by itself.
    pub(crate) async fn get(&self) -> Result<Db> {
        // The future that acquires a connection is large, and every caller's would contain it.
        let connection = match self {
            Self::Sqlite(pool) => Connection::Sqlite(Box::pin(pool.acquire()).await?),
            #[cfg(feature = "postgres")]
            Self::Postgres(pool) => Connection::Postgres(Box::pin(pool.acquire()).await?),
        };
        let db = Db {
            connection,
            in_transaction: false,
            watch: Watch {
                patience: PATIENCE,
                in_query: false,
                could_not_write: false,
            },
        };
        // A file cannot go away as a server can.
        Ok(if db.is_sqlite() { db.patient() } else { db })
    }

    /// A transaction that will write. On SQLite it is the only one.
    pub(crate) async fn begin(&self) -> Result<Db> {
        self.get().await?.begin().await
    }

    /// A transaction that no other with the same `lock` runs beside.
    pub(crate) async fn begin_alone(&self, lock: &str) -> Result<Db> {
        let mut db = self.begin().await?;
        db.lock(lock).await?;
        Ok(db)
    }
}

/// sqlx's connection to either database.
pub(crate) enum Connection {
    Sqlite(PoolConnection<Sqlite>),
    #[cfg(feature = "postgres")]
    Postgres(PoolConnection<Postgres>),
}

/// A connection. If it is dropped inside a transaction or a query, it is closed, which rolls back.
pub(crate) struct Db {
    pub connection: Connection,
    in_transaction: bool,
    watch: Watch,
}

impl Db {
    pub(crate) fn is_sqlite(&self) -> bool {
        matches!(self.connection, Connection::Sqlite(_))
    }

    /// Begins a transaction that will write.
    pub(crate) async fn begin(mut self) -> Result<Self> {
        let begin = if self.is_sqlite() {
            "BEGIN IMMEDIATE"
        } else {
            "BEGIN"
        };
        self.in_transaction = true;
        self.script(begin).await?;
        Ok(self)
    }

    /// Lifts the time limit on statements, for work that takes as long as the store is large.
    pub(crate) fn patient(mut self) -> Self {
        self.watch.patience = Duration::MAX;
        self
    }

    /// Holds a name until the transaction ends. SQLite needs no such lock, as it has one writer.
    pub(crate) async fn lock(&mut self, name: &str) -> Result<()> {
        if !self.is_sqlite() {
            sql("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))")
                .bind(name)
                .run(self)
                .await?;
        }
        Ok(())
    }

    /// Runs one or more statements that have no arguments.
    pub(crate) async fn script(&mut self, text: &str) -> Result<()> {
        let script = sqlx::raw_sql(AssertSqlSafe(text));
        let query = Box::pin(async {
            match &mut self.connection {
                Connection::Sqlite(connection) => {
                    script.execute(&mut **connection).await?;
                }
                #[cfg(feature = "postgres")]
                Connection::Postgres(connection) => {
                    script.execute(&mut **connection).await?;
                }
            }
            Ok(())
        });
        self.watch.answer(query).await
    }

    pub(crate) async fn commit(self) -> Result<()> {
        self.end("COMMIT").await
    }

    /// Ends the transaction without a change. Unlike a drop, this keeps the connection open.
    pub(crate) async fn roll_back(self) -> Result<()> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, statement: &str) -> Result<()> {
        self.script(statement).await?;
        self.in_transaction = false;
        Ok(())
    }
}

impl Drop for Db {
    fn drop(&mut self) {
        match &mut self.connection {
            Connection::Sqlite(connection) if self.in_transaction || self.watch.could_not_write => {
                connection.close_on_drop()
            }
            #[cfg(feature = "postgres")]
            Connection::Postgres(connection) if self.in_transaction || self.watch.in_query => {
                connection.close_on_drop()
            }
            _ => {}
        }
    }
}

/// Limits the time of a connection's queries, and notes one that was left without an answer.
struct Watch {
    patience: Duration,
    /// The server may still be working on a query, so the connection must not be used again.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    in_query: bool,
    /// A connection that SQLite has opened on a read-only file stays so after the file is mended.
    could_not_write: bool,
}

impl Watch {
    /// Waits for a query.
    ///
    /// It is boxed since it takes kilobytes, which every future that might await one would carry.
    async fn answer<T>(&mut self, query: BoxFuture<'_, sqlx::Result<T>>) -> Result<T> {
        self.in_query = true;
        let answer = match tokio::time::timeout(self.patience, query).await {
            Ok(answer) => answer.map_err(StoreError::from),
            Err(_) => Err(StoreError::Away(format!(
                "it has not answered for {PATIENCE:?}"
            ))),
        };
        self.in_query = matches!(answer, Err(StoreError::Away(_)));
        self.could_not_write |= matches!(answer, Err(StoreError::Unwritable(_)));
        answer
    }
}

/// A statement with its arguments. The default is an empty one, to be built up.
#[derive(Clone, Default)]
pub(crate) struct Sql {
    text: Cow<'static, str>,
    args: Vec<Arg>,
}

/// Begins a statement. Values never go into its text: they are bound to `$1`, `$2` and so on.
pub(crate) fn sql(text: impl Into<Cow<'static, str>>) -> Sql {
    Sql {
        text: text.into(),
        args: Vec::new(),
    }
}

impl Sql {
    /// Adds the next argument.
    pub(crate) fn bind(mut self, arg: impl Into<Arg>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Sets all the arguments at once.
    pub(crate) fn with_args(mut self, args: Vec<Arg>) -> Self {
        self.args = args;
        self
    }

    /// Adds the next argument, and returns its placeholder for a text that is yet to be added.
    pub(crate) fn placeholder(&mut self, arg: impl Into<Arg>) -> String {
        self.args.push(arg.into());
        format!("${}", self.args.len())
    }

    /// Adds to the text.
    pub(crate) fn push(mut self, text: &str) -> Self {
        self.text.to_mut().push_str(text);
        self
    }

    /// If there is an argument, adds it together with a text in which `?` stands for it.
    pub(crate) fn and(mut self, text: &str, arg: Option<impl Into<Arg>>) -> Self {
        let Some(arg) = arg else {
            return self;
        };
        let placeholder = self.placeholder(arg);
        self.push(&text.replace('?', &placeholder))
    }

    /// Runs it, and returns the number of rows that it changed.
    pub(crate) async fn run(self, db: &mut Db) -> Result<u64> {
        let query = Box::pin(async {
            match &mut db.connection {
                Connection::Sqlite(connection) => {
                    let done = self.on_sqlite().execute(&mut **connection).await?;
                    Ok(done.rows_affected())
                }
                #[cfg(feature = "postgres")]
                Connection::Postgres(connection) => {
                    let done = self.on_postgres().execute(&mut **connection).await?;
                    Ok(done.rows_affected())
                }
            }
        });
        db.watch.answer(query).await
    }

    /// Runs it, and returns its rows.
    pub(crate) async fn all<T: Row>(self, db: &mut Db) -> Result<Vec<T>> {
        let query = Box::pin(async {
            match &mut db.connection {
                Connection::Sqlite(connection) => {
                    let rows = self.on_sqlite().fetch_all(&mut **connection).await?;
                    rows.iter().map(T::from_row).collect()
                }
                #[cfg(feature = "postgres")]
                Connection::Postgres(connection) => {
                    let rows = self.on_postgres().fetch_all(&mut **connection).await?;
                    rows.iter().map(T::from_row).collect()
                }
            }
        });
        db.watch.answer(query).await
    }

    /// Runs a statement that has at most one row.
    pub(crate) async fn one<T: Row>(self, db: &mut Db) -> Result<Option<T>> {
        Ok(self.all(db).await?.pop())
    }

    /// Runs it, and returns the first column of its rows.
    pub(crate) async fn column<T>(self, db: &mut Db) -> Result<Vec<T>>
    where
        (T,): Row,
    {
        let rows: Vec<(T,)> = self.all(db).await?;
        Ok(rows.into_iter().map(|(value,)| value).collect())
    }

    /// Runs a statement that has at most one row, and returns its first column.
    pub(crate) async fn value<T>(self, db: &mut Db) -> Result<Option<T>>
    where
        (T,): Row,
    {
        Ok(self.column(db).await?.pop())
    }

    fn on_sqlite(self) -> Query<Sqlite> {
        let mut query = sqlx::query(AssertSqlSafe(for_sqlite(&self.text)));
        for arg in self.args {
            query = arg.bind_on_sqlite(query);
        }
        query
    }

    #[cfg(feature = "postgres")]
    fn on_postgres(self) -> Query<Postgres> {
        let mut query = sqlx::query(AssertSqlSafe(self.text.into_owned()));
        for arg in self.args {
            query = arg.bind_on_postgres(query);
        }
        query
    }
}

/// Translates a statement for SQLite, which takes a list as JSON and needs no row locks.
fn for_sqlite(statement: &str) -> String {
    let mut translated = String::with_capacity(statement.len());
    let mut rest = statement;
    while let Some((before, from_list)) = rest.split_once("= ANY(")
        && let Some((list, after)) = from_list.split_once(')')
    {
        translated.extend([before, "IN (SELECT value FROM json_each(", list, "))"]);
        rest = after;
    }
    translated.push_str(rest);
    if translated.contains(" FOR UPDATE") {
        translated = translated
            .replace(" FOR UPDATE", "")
            .replace(" SKIP LOCKED", "");
    }
    translated
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sqlite_reads_lists_as_json_and_takes_no_row_locks() {
        assert_eq!(
            for_sqlite("WHERE (a = ANY($1) OR b = ANY($2)) FOR UPDATE SKIP LOCKED"),
            "WHERE (a IN (SELECT value FROM json_each($1)) \
             OR b IN (SELECT value FROM json_each($2)))"
        );
    }
}
