//! The order in which the calls of one reply take their turns.
//!
//! Reads run side by side, and a write runs alone. A call is put through the gate only when its
//! turn has come, so that its rules see the results of those before it.

/// The calls that one which has yet to pass the gate may have to wait for.
#[derive(Default)]
pub(super) struct Ahead {
    any_call: bool,
    any_write: bool,
}

impl Ahead {
    /// Notes a call that has no result yet.
    pub(super) fn add(&mut self, is_write: bool) {
        self.any_call = true;
        self.any_write |= is_write;
    }

    /// Whether a write, or else a read, may go to the gate now.
    pub(super) fn lets_through(&self, is_write: bool) -> bool {
        if is_write {
            !self.any_call
        } else {
            !self.any_write
        }
    }
}
