//! The link from long work on a model's thread back to whoever awaits it.
//!
//! That work is synchronous, so dropping a future cannot stop it. It calls [`Caller::check`] at
//! short intervals instead.

use reach_shared::model::message::Progress;

use crate::error::{Error, Result};

/// Whoever awaits the work.
pub(crate) struct Caller<'a> {
    /// Tells whether they have stopped waiting.
    pub gone: &'a (dyn Fn() -> bool + Sync),
    /// Tells them how far the work has got.
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

impl Caller<'_> {
    /// Fails once the caller has dropped its future. The error only ends the work, since nobody is
    /// left to see it.
    pub(crate) fn check(&self) -> Result<()> {
        if (self.gone)() {
            Err(Error::internal("the request was dropped"))
        } else {
            Ok(())
        }
    }

    /// Reports `done` of `total`. An activity is over when the two are equal.
    pub(crate) fn report(&self, activity: &str, done: u64, total: u64) {
        (self.progress)(Progress::new(activity, done, total));
    }
}
