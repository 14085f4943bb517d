//! Queries on PostgreSQL.
//!
//! The server converts every value from and to text, so all of its types work. Each statement is
//! rewritten to cast its arguments from text and to return its rows as JSON.

mod database;
mod rewrite;
mod row;

pub(super) use database::PostgresDatabase;
