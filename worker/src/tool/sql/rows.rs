//! Gathers the rows of one call, within its limits, and makes the tool's result of them.

use reach_shared::json::Object;
use reach_shared::topology::Statement;
use serde_json::{Value, json};

use super::query::Query;
use crate::tool::attempt::{Attempt, Fault, MAX_RESULT_BYTES};

/// What the statements of one call have returned and changed so far.
pub(super) struct Rows {
    max_rows: usize,
    is_write: bool,
    must_change: bool,
    /// Whether the statement that is running has changed or returned a row.
    has_found_rows: bool,
    kept: Vec<Value>,
    /// The size of the kept rows as JSON.
    bytes: usize,
    /// How many rows were changed.
    affected: u64,
    /// Whether a row was dropped because there were more than `max_rows`.
    truncated: bool,
}

impl Rows {
    pub(super) fn new(query: &Query) -> Self {
        Self {
            max_rows: query.max_rows,
            is_write: query.is_write,
            must_change: query.must_change,
            has_found_rows: false,
            kept: Vec::new(),
            bytes: 0,
            affected: 0,
            truncated: false,
        }
    }

    #[cfg(feature = "postgres")]
    pub(super) fn max_rows(&self) -> usize {
        self.max_rows
    }

    /// Keeps a row, unless there are enough already. It fails if the result grows too large.
    pub(super) fn add(&mut self, row: Value) -> Result<(), Attempt> {
        self.has_found_rows = true;
        if self.kept.len() == self.max_rows {
            self.truncated = true;
            return Ok(());
        }
        self.bytes += row.to_string().len();
        if self.bytes > MAX_RESULT_BYTES {
            let cause = "the result is larger than 8 MiB; ask for fewer rows";
            return Err(Attempt::failed(Fault::Rejected, cause));
        }
        self.kept.push(row);
        Ok(())
    }

    pub(super) fn add_affected(&mut self, count: u64) {
        self.affected += count;
        self.has_found_rows |= count > 0;
    }

    /// Ends the statement that has just run. It fails if that had to find a row, and found none.
    pub(super) fn end_statement(&mut self, statement: &Statement) -> Result<(), Attempt> {
        let has_found_rows = std::mem::take(&mut self.has_found_rows);
        if self.must_change && statement.changes().must_find_rows && !has_found_rows {
            return Err(no_row_matches());
        }
        Ok(())
    }

    /// Says whether to read on. A write must run to its end, however many rows it returns.
    pub(super) fn wants_more(&self) -> bool {
        self.is_write || !self.truncated
    }

    /// Says whether no row was changed and none was returned.
    pub(super) fn touched_nothing(&self) -> bool {
        self.affected == 0 && self.kept.is_empty()
    }

    /// Returns the attempt that has these rows as its result.
    pub(super) fn into_attempt(self) -> Attempt {
        Attempt {
            is_cut: self.truncated,
            ..Attempt::answered(self.into_result())
        }
    }

    /// Returns a plain list for a read, and for a write an object that says what else happened.
    fn into_result(self) -> Value {
        if !self.is_write {
            return Value::Array(self.kept);
        }
        let mut result = json!({});
        // An outcome and the audit show a write's result without the rest of its call.
        if self.truncated {
            result["truncated"] = true.into();
        }
        result["rows_affected"] = self.affected.into();
        result["rows"] = Value::Array(self.kept);
        result
    }
}

/// The refusal of a write that found no row. Its transaction is then rolled back.
pub(super) fn no_row_matches() -> Attempt {
    Attempt::failed(Fault::Rejected, "no row matches, so nothing was changed")
}

/// Adds a column to a row. In a join a name may recur, and `id` is then followed by `id_2`.
pub(super) fn add_column(row: &mut Object, name: &str, value: Value) {
    let mut key = name.to_owned();
    let mut number = 1;
    while row.contains_key(&key) {
        number += 1;
        key = format!("{name}_{number}");
    }
    row.insert(key, value);
}
