//! Keeps default values out of stored events, which makes most of them much shorter.

/// Whether a field can be left out, for `#[serde(skip_serializing_if)]`.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
