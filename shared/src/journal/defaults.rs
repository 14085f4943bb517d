//! Keeps default values out of stored events, which makes most of them much shorter.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Whether a field can be left out, for `#[serde(skip_serializing_if)]`.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads a field that was not left out, for `#[serde(deserialize_with)]`. serde would take a stored
/// `null` for no value, and a resumed run would then differ from the one that was stored.
pub(crate) fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}
