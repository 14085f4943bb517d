//! The link from long work back to whoever awaits it.

use reach_shared::model::message::Progress;

use crate::error::{Error, Result};

pub(crate) struct Caller<'a> {
    pub gone: &'a (dyn Fn() -> bool + Sync),
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

impl Caller<'_> {
    /// Fails once the caller has dropped its future, so nobody sees this error.
    pub(crate) fn check(&self) -> Result<()> {
        if (self.gone)() {
            Err(Error::internal("the request was dropped"))
        } else {
            Ok(())
        }
    }

    pub(crate) fn report(&self, activity: &str, done: u64, total: u64) {
        (self.progress)(Progress::new(activity, done, total));
    }
}
