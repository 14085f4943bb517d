//! The trait that each kind of database implements, and the steps that all of them share.

use futures::TryStreamExt;
use futures::stream::BoxStream;
use reach_shared::json::Object;
use reach_shared::topology::Statement;
use serde_json::Value;
use sqlx::error::DatabaseError;
use sqlx::{Column, Either, Row, Transaction};
use tokio::time::Instant;

use super::query::Query;
use super::rows::{Rows, add_column};
use crate::tool::attempt::{Attempt, Fault};

/// One database, with its pool of connections.
pub(super) trait Database: Send + Sync + 'static {
    type Driver: sqlx::Database;

    /// Runs a query's statements, adds what they return to `rows`, and leaves the transaction open.
    ///
    /// The future is dropped at `deadline`. The database should then stop working on the query too.
    fn run(
        &self,
        query: &Query,
        args: &Value,
        rows: &mut Rows,
        deadline: Instant,
    ) -> impl Future<Output = Result<Transaction<'static, Self::Driver>, Attempt>> + Send;

    /// Has the database check a statement as it would be sent with such `args`. Nothing is run.
    fn prepare(
        &self,
        statement: &Statement,
        args: &Value,
    ) -> impl Future<Output = Result<(), Attempt>> + Send;

    /// Says what an error that the database itself reports means.
    fn fault(error: &dyn DatabaseError) -> Fault;

    /// Sorts an error from before the commit, when nothing can have been applied.
    fn failure(error: sqlx::Error) -> Attempt {
        match &error {
            sqlx::Error::Database(said) => Attempt::failed(Self::fault(&**said), said.message()),
            sqlx::Error::PoolTimedOut => Attempt::not_sent(
                "no connection to the database; check that it is up, and `sql.url`",
            ),
            sqlx::Error::Io(_) => Attempt::failed(Fault::NotApplied, error.to_string()),
            _ => Attempt::failed(Fault::Broken, error.to_string()),
        }
    }
}

/// Reads what one statement returns into `rows`, until it ends or enough rows have come.
///
/// `output` yields the statement's rows and then a summary, from which `affected` reads how many
/// rows were changed.
pub(super) async fn read_output<D: Database, Summary, R>(
    mut output: BoxStream<'_, sqlx::Result<Either<Summary, R>>>,
    rows: &mut Rows,
    affected: impl Fn(&Summary) -> u64,
    to_json: impl Fn(&R) -> sqlx::Result<Value>,
) -> Result<(), Attempt> {
    while let Some(item) = output.try_next().await.map_err(D::failure)? {
        match item {
            Either::Left(summary) => rows.add_affected(affected(&summary)),
            Either::Right(row) => {
                rows.add(to_json(&row).map_err(D::failure)?)?;
                if !rows.wants_more() {
                    break;
                }
            }
        }
    }
    Ok(())
}

/// Makes a JSON object of a row. `field` reads the value of the column at an index.
pub(super) fn row_to_json<R: Row>(
    row: &R,
    field: impl Fn(&R, usize) -> sqlx::Result<Value>,
) -> sqlx::Result<Value> {
    let mut object = Object::new();
    for column in row.columns() {
        add_column(&mut object, column.name(), field(row, column.ordinal())?);
    }
    Ok(Value::Object(object))
}

/// Reads a column of text or bytes. Bytes that are no text are written as PostgreSQL writes them.
pub(super) fn text_or_hex(bytes: &[u8]) -> Value {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    format!("\\x{}", hex::encode(bytes)).into()
}
