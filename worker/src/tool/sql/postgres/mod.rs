//! Queries on PostgreSQL.
//!
//! The server converts every value from and to text, so all of its types work. Each statement is
//! rewritten to cast its arguments from text and to return its rows as JSON.
//!
//! A pooler such as PgBouncer may give each transaction another session. So nothing is left in one:
//! settings are local to the transaction, and no prepared statement has a name.

mod database;
mod rewrite;
mod row;
mod timezone;
mod types;

pub(super) use database::PostgresDatabase;
pub(super) use row::read_json_row;
