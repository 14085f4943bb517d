//! Reads a batch of requests, or a file of test cases, from JSON Lines or CSV.
//!
//! Both formats are read into rows, and each row becomes a request. The whole file is checked
//! before any of it runs.

mod entry;
mod keys;
mod quotes;
mod row;
mod table;

pub(crate) use entry::{Entry, read_batch, read_cases};
