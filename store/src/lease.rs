//! The right to append to a run.

/// The right to append to one run, until someone else claims it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Lease {
    pub(crate) n: i64,
    pub(crate) epoch: i64,
    /// False if the store had no card when the run arrived, which spares each of its tasks a query.
    pub may_have_cards: bool,
}

impl Lease {
    /// Whether it is the one that the run was created with.
    pub fn is_first(self) -> bool {
        self.epoch == 1
    }
}
