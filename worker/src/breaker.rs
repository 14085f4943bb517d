//! A circuit breaker, which keeps many runs from hammering one dead service.
//!
//! A caller asks [`Breaker::admits`] before each attempt, and tells [`Breaker::record`] how it
//! went.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32};

use reach_shared::time::{self, Millis};
use reach_shared::topology::Limits;

/// The error of an attempt that a breaker did not admit.
pub(crate) const OPEN: &str =
    "the service has failed many times in a row, so this attempt was not sent";

/// Counts one service's failures in a row.
///
/// After enough of them the breaker is open. It then lets one attempt through per pause, as a
/// probe, until one succeeds.
#[derive(Debug)]
pub(crate) struct Breaker {
    /// This many failures in a row open the breaker.
    threshold: u32,
    /// The time between two probes.
    pause: Millis,
    /// The failures since the last success.
    failures: AtomicU32,
    /// When an open breaker admits its next probe.
    next_probe: AtomicI64,
}

impl Breaker {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            threshold: limits.breaker_failures.get(),
            pause: time::millis(limits.backoff.0),
            failures: AtomicU32::new(0),
            next_probe: AtomicI64::new(0),
        }
    }

    /// Says whether an attempt may be sent. If the breaker is open, a yes uses up this pause's
    /// probe.
    pub(crate) fn admits(&self, now: Millis) -> bool {
        if self.failures.load(Relaxed) < self.threshold {
            return true;
        }
        // The update is atomic, so that only one of many callers gets the probe.
        let claimed = self.next_probe.fetch_update(Relaxed, Relaxed, |due| {
            if now >= due {
                Some(now + self.pause)
            } else {
                None
            }
        });
        claimed.is_ok()
    }

    /// Notes whether an attempt found the service alive.
    pub(crate) fn record(&self, alive: bool, now: Millis) {
        if alive {
            self.failures.store(0, Relaxed);
            return;
        }
        let failures = self.failures.fetch_add(1, Relaxed) + 1;
        if failures == self.threshold {
            self.next_probe.store(now + self.pause, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_breaker_admits_one_probe_per_pause_and_closes_on_success() {
        let breaker = Breaker::new(&Limits::default());
        for _ in 0..10 {
            assert!(breaker.admits(0));
            breaker.record(false, 0);
        }
        assert_eq!(
            [999, 1000, 1001, 2000].map(|now| breaker.admits(now)),
            [false, true, false, true]
        );
        breaker.record(true, 2001);
        assert_eq!([2002, 2003].map(|now| breaker.admits(now)), [true, true]);
    }
}
