//! Limits on the requests to one provider.

use std::time::Duration;

use reach_shared::topology::Model;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};
use tokio::time::Instant;

pub(crate) struct Throttle {
    slots: Semaphore,
    /// The time between two requests, and when the next may leave.
    pace: Option<(Duration, Mutex<Instant>)>,
}

impl Throttle {
    /// Whether two models count against the same limits.
    pub(crate) fn is_shared(a: &Model, b: &Model) -> bool {
        !a.address().is_empty() && a.address() == b.address() && a.api_key == b.api_key
    }

    /// The strictest limits that any of these models states.
    pub(crate) fn new<'a>(models: impl Iterator<Item = &'a Model> + Clone) -> Self {
        let slots = models
            .clone()
            .filter_map(|model| model.concurrency)
            .min()
            .map_or(2048, |most| most.get() as usize);
        let rate = models.filter_map(|model| model.requests_per_minute).min();
        let pace = rate.map(|rate| {
            (
                Duration::from_secs(60) / rate.get(),
                Mutex::new(Instant::now()),
            )
        });
        Self {
            slots: Semaphore::new(slots),
            pace,
        }
    }

    /// Requests leave in the order in which they came. One that is dropped while it waits uses nothing up.
    pub(super) async fn admit(&self) -> Option<SemaphorePermit<'_>> {
        let slot = self.slots.acquire().await.ok();
        if let Some((gap, next)) = &self.pace {
            let mut next = next.lock().await;
            tokio::time::sleep_until(*next).await;
            *next = Instant::now() + *gap;
        }
        slot
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_strictest_rate_spaces_requests_evenly() {
        let model = |rate: u32| {
            serde_json::from_value(
                serde_json::json!({"provider": "vllm", "requests_per_minute": rate}),
            )
            .unwrap()
        };
        let (throttle, began) = (
            Throttle::new([model(600), model(30)].iter()),
            Instant::now(),
        );
        for seconds in [0, 2, 4] {
            throttle.admit().await;
            assert_eq!(began.elapsed().as_secs(), seconds);
        }
    }
}
