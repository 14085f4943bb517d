//! The clock that a runtime goes by. It is the system's, unless a test has set it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, SystemTime};

use crate::time::{self, Millis};

/// How soon a wait notices that its clock has been set.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// Clones share the time. The default is the system's time.
///
/// It keeps ticking after it is set, so a retry's backoff passes by itself.
#[derive(Debug, Clone, Default)]
pub struct Clock {
    /// How far it is ahead of the system's clock.
    ahead: Arc<AtomicI64>,
}

impl Clock {
    /// A clock that shows this time now.
    pub fn starting_at(time: SystemTime) -> Self {
        let clock = Self::default();
        clock.set(time);
        clock
    }

    /// The time that it shows.
    pub fn now(&self) -> SystemTime {
        time::to_system(self.millis())
    }

    /// Puts it forward or back to this time.
    pub fn set(&self, time: SystemTime) {
        let ahead = time::from_system(time) - time::now();
        self.ahead.store(ahead, Ordering::SeqCst);
    }

    /// Puts it forward by this much.
    pub fn advance(&self, by: Duration) {
        self.ahead.fetch_add(time::millis(by), Ordering::SeqCst);
    }

    /// The time that it shows, as that is stored.
    #[doc(hidden)]
    pub fn millis(&self) -> Millis {
        time::now().saturating_add(self.ahead.load(Ordering::SeqCst))
    }

    /// How long to sleep before asking again, unless the moment `until` has come.
    #[doc(hidden)]
    pub fn next_sleep(&self, until: Millis) -> Option<Duration> {
        let left = time::duration(until - self.millis());
        if left.is_zero() {
            None
        } else {
            Some(left.min(LOOK_AGAIN))
        }
    }
}
