//! Keeps the requests to one provider within `concurrency` and `requests_per_minute`.
//!
//! A provider counts by account and not by model, so tables with the same address and key share
//! one [`Throttle`].

use std::time::Duration;

use reach_shared::topology::Model;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};
use tokio::time::Instant;

/// The requests in flight at once, if no table sets `concurrency`.
const DEFAULT_CONCURRENCY: usize = 2048;

/// The limits of one account with a provider.
pub(crate) struct Throttle {
    /// One permit for each request that may be in flight.
    slots: Semaphore,
    pace: Option<Pace>,
}

/// Spaces requests evenly.
struct Pace {
    /// The time between two requests.
    gap: Duration,
    /// When the next request may leave. The lock is fair, so it is also the queue.
    next: Mutex<Instant>,
}

impl Throttle {
    /// Whether two models count against the same limits.
    pub(crate) fn is_shared(a: &Model, b: &Model) -> bool {
        !a.address().is_empty() && a.address() == b.address() && a.api_key == b.api_key
    }

    /// Takes the strictest limits that any of these models states.
    pub(crate) fn new<'a>(models: impl Iterator<Item = &'a Model> + Clone) -> Self {
        let concurrency = models.clone().filter_map(|model| model.concurrency).min();
        let slots = concurrency.map_or(DEFAULT_CONCURRENCY, |most| most.get() as usize);
        let per_minute = models.filter_map(|model| model.requests_per_minute).min();
        let pace = per_minute.map(|per_minute| Pace {
            gap: Duration::from_secs(60) / per_minute.get(),
            next: Mutex::new(Instant::now()),
        });
        Self {
            slots: Semaphore::new(slots),
            pace,
        }
    }

    /// Waits until a request may leave. It counts as in flight until the permit is dropped.
    ///
    /// Requests leave in the order in which they came. One that is dropped while it waits uses
    /// nothing up.
    pub(super) async fn admit(&self) -> SemaphorePermit<'_> {
        let slot = self.slots.acquire().await;
        if let Some(pace) = &self.pace {
            let mut next = pace.next.lock().await;
            tokio::time::sleep_until(*next).await;
            *next = Instant::now() + pace.gap;
        }
        slot.expect("the semaphore is never closed")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn model_with_rate(per_minute: u32) -> Model {
        let table = json!({"provider": "vllm", "requests_per_minute": per_minute});
        serde_json::from_value(table).unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn the_strictest_rate_spaces_requests_evenly() {
        let throttle = Throttle::new([model_with_rate(600), model_with_rate(30)].iter());
        let began = Instant::now();
        for seconds in [0, 2, 4] {
            let _slot = throttle.admit().await;
            assert_eq!(began.elapsed().as_secs(), seconds);
        }
    }
}
