//! The `sql` backend. Arguments are always bound, never spliced in, and a call is one transaction.
//!
//! [`Databases`] opens each database once, and makes a `SqlTool` for each query on it. That tool
//! decides whether to commit, and what a failure means. What differs between SQLite, PostgreSQL and
//! MySQL is behind the `Database` trait. A tool with `tables` runs the model's own statements, and
//! is in `written`.

mod database;
mod databases;
mod file;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
mod query;
mod rehearsal;
mod rows;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod server;
mod sqlite;
mod tool;
mod written;

pub(super) use databases::Databases;
pub(crate) use rehearsal::rehearse;
