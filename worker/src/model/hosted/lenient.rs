//! Reads the fields of a reply that a server may leave out or set to null.

use serde_json::Value;

/// The value's text, or an empty one if it is not a string.
pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The value's items, or none if it is not a list.
pub(super) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => &[],
    }
}

/// The value's count of tokens, or zero if it is not one.
pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}
