//! Digests by which a run or a memory is found from its context.

use reach_shared::json::{self, Object};

/// What finds a context key, or the key with one value, without holding either.
pub(crate) fn mark(key: &str, value: Option<&str>) -> String {
    json::digest(&serde_json::json!([key, value]))
}

pub(crate) fn marks(context: &Object) -> impl Iterator<Item = String> {
    context
        .iter()
        .flat_map(|(key, value)| [mark(key, None), mark(key, Some(&json::text(value)))])
}
