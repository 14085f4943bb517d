//! Keeps many runs from hammering one dead service.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32};

use reach_shared::time::{self, Millis};
use reach_shared::topology::Limits;

pub(crate) const OPEN: &str =
    "the service has failed many times in a row, so this attempt was not sent";

/// After enough failures in a row, it lets one attempt through per pause until one succeeds.
#[derive(Debug)]
pub(crate) struct Breaker {
    threshold: u32,
    pause: Millis,
    failures: AtomicU32,
    next_probe: AtomicI64,
}

impl Breaker {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            threshold: limits.breaker_failures.get(),
            pause: time::millis(limits.backoff.0),
            failures: 0.into(),
            next_probe: 0.into(),
        }
    }

    pub(crate) fn admits(&self, now: Millis) -> bool {
        self.failures.load(Relaxed) < self.threshold
            || self
                .next_probe
                .fetch_update(Relaxed, Relaxed, |next| {
                    (now >= next).then_some(now + self.pause)
                })
                .is_ok()
    }

    pub(crate) fn record(&self, alive: bool, now: Millis) {
        if alive {
            self.failures.store(0, Relaxed);
        } else if self.failures.fetch_add(1, Relaxed) + 1 == self.threshold {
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
