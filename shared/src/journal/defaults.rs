//! Keeps default values out of stored events, which makes most of them much shorter.

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
