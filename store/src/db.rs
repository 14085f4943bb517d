//! One way to query either database.
//!
//! Take a [`Db`] from the [`Pool`], build a statement with [`sql`] and [`Sql::bind`], and run it.
//! Statements are written for PostgreSQL, and [`for_sqlite`] translates the little that differs.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;

use crate::arg::Arg;
use crate::error::{Result, StoreError};
#[cfg(feature = "postgres")]
use crate::postgres_connection::PostgresConnection;
use crate::row::{Cells, Row};
use crate::sqlite_connection::{self, Connections, LOCK_WAIT, Table};

/// The connections to a database. It is cheap to clone.
#[derive(Debug, Clone)]
pub(crate) enum Pool {
    Sqlite {
        own: Arc<Connections>,
        /// The one connection of all this process's transactions. SQLite has one writer at a time,
        /// and would have the others sleep and try again. Here they queue.
        writing: Arc<Connections>,
        /// Whether its statements may take as long as the store is large.
        is_patient: bool,
    },
    #[cfg(feature = "postgres")]
    Postgres(sqlx::PgPool),
}

impl Pool {
    /// A connection on which each statement commits by itself.
    pub(crate) async fn get(&self) -> Result<Db> {
        Ok(match self {
            Self::Sqlite {
                own, is_patient, ..
            } => Db::Sqlite(own.take(*is_patient).await?),
            #[cfg(feature = "postgres")]
            Self::Postgres(pool) => Db::Postgres(PostgresConnection::take(pool).await?),
        })
    }

    /// A transaction that will write. On SQLite it is the only one.
    pub(crate) async fn begin(&self) -> Result<Db> {
        self.for_writing().await?.begin(Durability::Synced).await
    }

    /// The same for a change that is of no consequence until the journal has a later commit.
    pub(crate) async fn begin_unsynced(&self) -> Result<Db> {
        self.for_writing()
            .await?
            .begin(Durability::WithTheNext)
            .await
    }

    /// A transaction that no other with the same `lock` runs beside.
    pub(crate) async fn begin_alone(&self, lock: &str) -> Result<Db> {
        let mut db = self.begin().await?;
        db.lock(lock).await?;
        Ok(db)
    }

    async fn for_writing(&self) -> Result<Db> {
        match self {
            Self::Sqlite {
                writing,
                is_patient,
                ..
            } => match tokio::time::timeout(LOCK_WAIT, writing.take(*is_patient)).await {
                Ok(connection) => Ok(Db::Sqlite(connection?)),
                Err(_) => Err(StoreError::Unwritable("database is locked".into())),
            },
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => self.get().await,
        }
    }
}

/// When a transaction is on disk.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// Its commit waits for that.
    Synced,
    /// On SQLite, a loss of power before the next synced commit may undo it. A killed process does
    /// not. PostgreSQL syncs it as any other.
    WithTheNext,
}

/// A connection. If it is dropped inside a transaction, it is closed, which rolls back.
pub(crate) enum Db {
    Sqlite(sqlite_connection::Connection),
    #[cfg(feature = "postgres")]
    Postgres(PostgresConnection),
}

impl Db {
    pub(crate) fn is_sqlite(&self) -> bool {
        matches!(self, Self::Sqlite(_))
    }

    /// Begins a transaction that will write.
    pub(crate) async fn begin(mut self, durability: Durability) -> Result<Self> {
        match &mut self {
            Self::Sqlite(connection) => connection.begin(durability == Durability::Synced).await?,
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => connection.begin().await?,
        }
        Ok(self)
    }

    /// For work that takes as long as the store is large. On PostgreSQL this lifts the time limit
    /// on statements, and on SQLite it keeps them off the threads that runs are on.
    pub(crate) fn patient(mut self) -> Self {
        match &mut self {
            Self::Sqlite(connection) => connection.is_patient = true,
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => connection.lift_time_limit(),
        }
        self
    }

    /// Has SQLite wait only so long for another connection's lock.
    pub(crate) fn waiting_at_most(mut self, wait: Duration) -> Self {
        match &mut self {
            Self::Sqlite(connection) => connection.lock_wait = wait,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => {}
        }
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
        match self {
            Self::Sqlite(connection) => connection.script(text).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => connection.script(text).await,
        }
    }

    pub(crate) async fn commit(self) -> Result<()> {
        self.end("COMMIT").await
    }

    /// Ends the transaction without a change. Unlike a drop, this keeps the connection open.
    pub(crate) async fn roll_back(self) -> Result<()> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, statement: &str) -> Result<()> {
        match &mut self {
            Self::Sqlite(connection) => connection.script(statement).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => connection.end(statement).await,
        }
    }
}

/// The rows of a statement's result.
enum Rows {
    Sqlite(Table),
    #[cfg(feature = "postgres")]
    Postgres(Vec<sqlx::postgres::PgRow>),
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
        match db {
            Db::Sqlite(connection) => Ok(self.on_sqlite(connection).await?.changed),
            #[cfg(feature = "postgres")]
            Db::Postgres(connection) => connection.run(self.text.into_owned(), self.args).await,
        }
    }

    /// Runs it, and returns its rows.
    pub(crate) async fn all<T: Row>(self, db: &mut Db) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.rows(db).await?.for_each(&mut |cells| {
            all.push(T::read(cells)?);
            Ok(())
        })?;
        Ok(all)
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

    async fn rows(self, db: &mut Db) -> Result<Rows> {
        Ok(match db {
            Db::Sqlite(connection) => Rows::Sqlite(self.on_sqlite(connection).await?),
            #[cfg(feature = "postgres")]
            Db::Postgres(connection) => {
                Rows::Postgres(connection.rows(self.text.into_owned(), self.args).await?)
            }
        })
    }

    /// It is boxed, since every future that might await a statement would otherwise carry it.
    fn on_sqlite(self, connection: &sqlite_connection::Connection) -> BoxFuture<'_, Result<Table>> {
        Box::pin(connection.query(for_sqlite(&self.text), self.args))
    }
}

impl Rows {
    fn for_each(self, read: &mut dyn FnMut(&Cells) -> Result<()>) -> Result<()> {
        match self {
            Self::Sqlite(Table {
                columns, values, ..
            }) => {
                for values in values.chunks(columns.len().max(1)) {
                    let columns = &columns;
                    read(&Cells::Sqlite { columns, values })?;
                }
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(rows) => {
                for row in &rows {
                    read(&Cells::Postgres(row))?;
                }
            }
        }
        Ok(())
    }
}

/// Translates a statement for SQLite, which has `?1` for `$1`, takes a list as JSON and needs no
/// row locks.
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
    translated.replace('$', "?")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sqlite_reads_lists_as_json_and_takes_no_row_locks() {
        assert_eq!(
            for_sqlite("WHERE (a = ANY($1) OR b = ANY($2)) FOR UPDATE SKIP LOCKED"),
            "WHERE (a IN (SELECT value FROM json_each(?1)) \
             OR b IN (SELECT value FROM json_each(?2)))"
        );
    }
}
