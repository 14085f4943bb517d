//! Marks: the digests by which a run or a memory is found from its context.
//!
//! A context has two marks for each key: one of the key alone, and one of the key with its value. A
//! run's marks are rows of the table `marks`. A memory's stand in one column, with spaces between.

use reach_shared::json::{self, Object};

/// The mark of a context key, or of the key with one value. It reveals neither.
pub(crate) fn mark(key: &str, value: Option<&str>) -> String {
    json::digest(&serde_json::json!([key, value]))
}

/// All the marks of a context.
pub(crate) fn marks(context: &Object) -> impl Iterator<Item = String> {
    context
        .iter()
        .flat_map(|(key, value)| [mark(key, None), mark(key, Some(&json::text(value)))])
}

/// A `LIKE` pattern for a column of marks that has this one.
pub(crate) fn mark_pattern(key: &str, value: Option<&str>) -> String {
    format!("%{}%", mark(key, value))
}
