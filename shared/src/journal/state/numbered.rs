//! Finds tasks and calls by number. Each is kept in a list, and numbered by its place from 1.

/// The item with this number, if there is one.
pub(super) fn get<T>(items: &[T], number: u32) -> Option<&T> {
    items.get(index(number)?)
}

/// The item with this number, if there is one, to change.
pub(super) fn get_mut<T>(items: &mut [T], number: u32) -> Option<&mut T> {
    items.get_mut(index(number)?)
}

/// The place in its list of the item with this number. No item has the number 0.
pub(super) fn index(number: u32) -> Option<usize> {
    (number as usize).checked_sub(1)
}
