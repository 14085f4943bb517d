//! SQL that a model writes, which may read a tool's `tables` and do nothing else.
//!
//! A statement passes three checks, and each leaves less for the next to catch:
//!
//! 1. `spelling` writes it anew from a short list of tokens, so that the parser here and the
//!    database cannot disagree on where a string or a comment ends.
//! 2. `statement` parses that text. It must be one `SELECT` of the tool's tables, with the functions
//!    and types of `allowed`.
//! 3. The database says for itself what the text would read and call, in `sqlite` or `postgres`.
//!    Only then does it run, read-only and within the tool's limits.

mod allowed;
#[cfg(feature = "postgres")]
mod postgres;
mod spelling;
mod sqlite;
mod statement;
mod tool;
mod warehouse;

#[cfg(feature = "postgres")]
pub(super) use postgres::PostgresWarehouse;
pub(super) use sqlite::SqliteWarehouse;
pub(super) use tool::WrittenQueryTool;
pub(super) use warehouse::{Warehouse, quoted_table};
