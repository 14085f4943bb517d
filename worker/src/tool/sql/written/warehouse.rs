//! The trait of a database that a model may query.

use futures::future::BoxFuture;
use reach_shared::topology::Zone;
use tokio::time::Instant;

use super::allowed::Dialect;
use super::spelling::quoted_name;
use super::statement::Checked;
use crate::tool::attempt::{Attempt, Fault};
use crate::tool::sql::rows::Rows;

/// What a model is told of a statement that reached its tool's timeout.
pub(super) const TOO_SLOW: &str = "The statement took too long. Ask for less.";

/// A database that says for itself whether a statement keeps to some tables, and then runs it.
pub(in crate::tool::sql) trait Warehouse: Send + Sync {
    fn dialect(&self) -> Dialect;

    /// The columns of a table or a view. There are none if it does not exist.
    fn columns<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<Vec<Column>, Attempt>>;

    /// Adds what a statement returns to `rows`, if it reads only these tables. The database stops
    /// working on it at the deadline. One that has time zones works in `zone`.
    fn select<'a>(
        &'a self,
        statement: &'a Checked,
        tables: &'a [String],
        rows: &'a mut Rows,
        deadline: Instant,
        zone: Option<Zone>,
    ) -> BoxFuture<'a, Result<(), Attempt>>;
}

/// One column, as a model is told of it.
pub(in crate::tool::sql) struct Column {
    pub name: String,
    /// Its type and any comment on it. It may be empty.
    pub about: String,
}

/// An entry of `tables` as it stands in a statement.
pub(in crate::tool::sql) fn quoted_table(table: &str) -> String {
    let parts: Vec<String> = table.split('.').map(quoted_name).collect();
    parts.join(".")
}

/// The failure of a tool that lists a table which its database does not have.
pub(super) fn no_such_table(table: &str) -> Attempt {
    let cause = format!("the database has no table `{table}`; correct `sql.tables`");
    Attempt::failed(Fault::Broken, cause)
}

/// The refusal of a statement that the database found to read something else.
pub(super) fn reads_too_much(tables: &[String]) -> Attempt {
    let cause = format!("Only these tables can be read: {}.", tables.join(", "));
    Attempt::failed(Fault::Rejected, cause)
}
