//! The right to append to a run.
//!
//! Each claim raises the epoch in the run's row, and an append counts only under the row's epoch.
//! So an owner that was taken for dead can write nothing once another has claimed its run.

/// The epoch that a run is created with.
pub(crate) const FIRST_EPOCH: i64 = 1;

/// The right to append to one run, until someone else claims it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Lease {
    /// The run's number, by which the other tables refer to it.
    pub(crate) n: i64,
    pub(crate) epoch: i64,
    /// It is false if the store had no card when the run arrived, which spares each task a query.
    pub may_have_cards: bool,
}

impl Lease {
    /// Whether it is the one that the run was created with.
    pub fn is_first(self) -> bool {
        self.epoch == FIRST_EPOCH
    }
}
