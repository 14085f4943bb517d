//! A connection to PostgreSQL, whose statements have a time limit.

use std::time::Duration;

use futures::future::BoxFuture;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, PgPool, Postgres};

use crate::arg::Arg;
use crate::error::{Result, StoreError};

/// A server that has not answered by then is taken to be away.
const PATIENCE: Duration = Duration::from_secs(10);

/// A connection. If it is dropped inside a transaction or a query, it is closed, which rolls back.
pub(crate) struct PostgresConnection {
    connection: PoolConnection<Postgres>,
    in_transaction: bool,
    watch: Watch,
}

impl PostgresConnection {
    /// The future that acquires a connection is large, and every caller's would contain it.
    pub(crate) fn take(pool: &PgPool) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async {
            Ok(Self {
                connection: pool.acquire().await?,
                in_transaction: false,
                watch: Watch {
                    patience: PATIENCE,
                    in_query: false,
                },
            })
        })
    }

    pub(crate) fn lift_time_limit(&mut self) {
        self.watch.patience = Duration::MAX;
    }

    pub(crate) async fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        self.script("BEGIN").await
    }

    /// Ends the transaction with `COMMIT` or `ROLLBACK`.
    pub(crate) async fn end(&mut self, statement: &str) -> Result<()> {
        self.script(statement).await?;
        self.in_transaction = false;
        Ok(())
    }

    pub(crate) async fn script(&mut self, text: &str) -> Result<()> {
        let script = sqlx::raw_sql(AssertSqlSafe(text));
        let query = Box::pin(async { script.execute(&mut *self.connection).await });
        self.watch.answer(query).await?;
        Ok(())
    }

    /// Runs a statement, and returns the number of rows that it changed.
    pub(crate) async fn run(&mut self, text: String, args: Vec<Arg>) -> Result<u64> {
        let query = Box::pin(async { bound(text, args).execute(&mut *self.connection).await });
        Ok(self.watch.answer(query).await?.rows_affected())
    }

    pub(crate) async fn rows(&mut self, text: String, args: Vec<Arg>) -> Result<Vec<PgRow>> {
        let query = Box::pin(async { bound(text, args).fetch_all(&mut *self.connection).await });
        self.watch.answer(query).await
    }
}

impl Drop for PostgresConnection {
    fn drop(&mut self) {
        if self.in_transaction || self.watch.in_query {
            self.connection.close_on_drop();
        }
    }
}

fn bound(text: String, args: Vec<Arg>) -> Query<'static, Postgres, PgArguments> {
    let mut query = sqlx::query(AssertSqlSafe(text));
    for arg in args {
        query = match arg {
            Arg::Int(value) => query.bind(value),
            Arg::Real(value) => query.bind(value),
            Arg::Flag(value) => query.bind(value),
            Arg::Text(value) => query.bind(value.map(without_nul)),
            Arg::Bytes(value) => query.bind(value),
            Arg::Vector(vector) => query.bind(vector),
            Arg::Ints(list) => query.bind(list),
            Arg::Texts(list) => query.bind(list.into_iter().map(without_nul).collect::<Vec<_>>()),
        };
    }
    query
}

/// PostgreSQL's text cannot hold a NUL. JSON has it escaped, so this changes no event.
fn without_nul(text: String) -> String {
    if text.contains('\0') {
        text.replace('\0', "\u{fffd}")
    } else {
        text
    }
}

/// Limits the time of a connection's queries, and notes one that was left without an answer.
struct Watch {
    patience: Duration,
    /// The server may still be working on a query, so the connection must not be used again.
    in_query: bool,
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
        answer
    }
}
