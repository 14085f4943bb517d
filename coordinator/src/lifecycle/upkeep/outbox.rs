//! Delivers what the store's outbox holds for one target: a `[notify]` table, or a channel's service.
//!
//! Each delivery arrives at least once, and those of one conversation in the order in which they
//! were stored. One that fails for good goes to the inbox.

use std::time::Duration;

use futures::future::BoxFuture;
use reach_shared::time::{self, Millis};
use reach_store::{Attempted, Delivery};
use reach_worker::Undelivered;

use super::queue::{self, Queue};
use crate::error::Error;
use crate::run::Resources;

/// How long a living sender keeps a delivery. A dead one's are free at once.
const HOLD: Duration = Duration::from_secs(120);
const ATTEMPTS: u32 = 20;
/// Deliveries are taken a few at a time, so that none is held while it waits for long.
const TAKEN_AT_ONCE: u32 = 8;

/// Whether a delivery has arrived.
pub(crate) type Sent = Result<(), Undelivered>;

/// Takes deliveries to their receiver.
pub(crate) trait Courier: Sync {
    /// Makes one attempt.
    fn attempt<'a>(&'a self, delivery: &'a Delivery) -> BoxFuture<'a, Result<Sent, Error>>;
}

/// Until when a delivery that is being sent now is left to its sender.
pub(crate) fn held_until(now: Millis) -> Millis {
    now + time::millis(HOLD)
}

/// Delivers for ever.
pub(crate) async fn deliver(resources: &Resources, target: &str, courier: &dyn Courier) {
    let outbox = Outbox {
        resources,
        target,
        courier,
    };
    queue::work_off("delivering", &resources.store, &outbox).await;
}

struct Outbox<'a> {
    resources: &'a Resources,
    target: &'a str,
    courier: &'a dyn Courier,
}

impl Queue for Outbox<'_> {
    type Job = Delivery;

    fn find(&self) -> BoxFuture<'_, Result<Vec<Delivery>, Error>> {
        Box::pin(async move {
            let Resources { store, owner, .. } = self.resources;
            if !owner.holds() {
                return Ok(Vec::new());
            }
            let taken = store.deliveries().take(
                self.target,
                owner,
                store.now(),
                held_until(store.now()),
                TAKEN_AT_ONCE,
            );
            Ok(taken.await?)
        })
    }

    fn work(&self, delivery: Delivery) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async move {
            let attempted = match self.courier.attempt(&delivery).await? {
                Ok(()) => Attempted::Arrived,
                Err(failure) => self.after_failure(&delivery, failure),
            };
            Ok(self
                .resources
                .store
                .deliveries()
                .end(&delivery, attempted)
                .await?)
        })
    }
}

impl Outbox<'_> {
    fn after_failure(&self, delivery: &Delivery, failure: Undelivered) -> Attempted {
        let Undelivered {
            mut cause,
            mut wait,
        } = failure;
        self.resources.topology.redactor.text(&mut cause);
        if delivery.attempts >= ATTEMPTS {
            wait = None;
        }
        tracing::warn!(
            run = delivery.run.as_ref().map(|run| run.as_str()),
            to = self.target,
            cause,
            given_up = wait.is_none(),
            "a delivery did not arrive"
        );
        let now = self.resources.store.now();
        match wait {
            Some(wait) => Attempted::AgainAt(now + time::millis(wait)),
            None => Attempted::Failed { at: now, cause },
        }
    }
}
