//! Recognises a call of the MCP tool that repeats one which its client has given up on.
//!
//! Most clients wait a minute, and their model then asks again. The first run goes on meanwhile, so
//! a second would do everything twice. Each call therefore gets an idempotency key, and a repeat
//! takes over the key of the call that it repeats.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;
use sha2::{Digest, Sha256};

/// Some clients give up without a sign. A call that has waited this long, which is a little less
/// than their minute, may be one of theirs.
const PATIENCE: Duration = Duration::from_secs(55);

/// A client that times out may send its repeat at once, which can then overtake its cancellation or
/// the closing of its connection by this much.
const OVERTAKING: Duration = Duration::from_millis(500);

/// How long a call that was given up can still be repeated.
const KEPT_FOR: Duration = Duration::from_secs(600);

/// Beyond this many, the calls that were given up are forgotten early.
const MOST_KEPT: usize = 10_000;

/// What tells one call from another.
pub(super) struct Call {
    /// Who asks, and what. A repeat has the same.
    pub request: Value,
    /// Who asks, and the id by which their client would cancel the call.
    pub id: Value,
    pub has_conversation: bool,
}

/// The calls on this node that have had no result yet. Clones share them.
#[derive(Clone, Default)]
pub(super) struct UnansweredAsks(Arc<Mutex<Asks>>);

#[derive(Default)]
struct Asks {
    by_number: HashMap<u64, Ask>,
    last_number: u64,
}

struct Ask {
    request: [u8; 32],
    id: [u8; 32],
    key: String,
    began: Instant,
    /// When its client cancelled it, or closed its connection.
    given_up: Option<Instant>,
}

/// One call's place among the unanswered. Dropping it says that its connection has closed.
pub(super) struct Waiting {
    asks: UnansweredAsks,
    number: u64,
    /// The idempotency key of its run.
    pub key: String,
}

impl UnansweredAsks {
    /// Waits a moment if this call may be a repeat that has come before the sign of giving up.
    pub(super) async fn let_cancellation_arrive(&self, call: &Call) {
        let request = digest(&call.request);
        let may_be_given_up = |ask: &Ask| {
            ask.request == request && ask.given_up.is_none() && ask.began.elapsed() > OVERTAKING
        };
        if !call.has_conversation && self.lock().by_number.values().any(may_be_given_up) {
            tokio::time::sleep(OVERTAKING).await;
        }
    }

    /// Notes a call, which gets `new_key` unless it is a repeat.
    ///
    /// Two visitors may well say the same at once. So a call repeats one that is still waiting
    /// patiently only if it names its conversation.
    pub(super) fn enter(&self, call: &Call, new_key: String, now: Instant) -> Waiting {
        let request = digest(&call.request);
        let id = digest(&call.id);
        let mut asks = self.lock();
        let is_full = asks.by_number.len() >= MOST_KEPT;
        asks.by_number.retain(|_, ask| match ask.given_up {
            Some(given_up) => !is_full && now < given_up + KEPT_FOR,
            None => true,
        });

        let repeated = asks.by_number.extract_if(|_, ask| {
            let is_given_up = ask.given_up.is_some() || now >= ask.began + PATIENCE;
            ask.request == request && (is_given_up || call.has_conversation)
        });
        let key = repeated.map(|(_, ask)| ask.key).next().unwrap_or(new_key);

        asks.last_number += 1;
        let number = asks.last_number;
        let ask = Ask {
            request,
            id,
            key: key.clone(),
            began: now,
            given_up: None,
        };
        asks.by_number.insert(number, ask);
        Waiting {
            asks: self.clone(),
            number,
            key,
        }
    }

    /// Notes that a client has cancelled the call with this [`Call::id`].
    ///
    /// Each client numbers its calls itself, so an id that several calls have names none.
    pub(super) fn cancel(&self, id: &Value) {
        let id = digest(id);
        let mut asks = self.lock();
        let all = asks.by_number.values_mut();
        let mut named = all.filter(|ask| ask.id == id && ask.given_up.is_none());
        if let (Some(only), None) = (named.next(), named.next()) {
            only.given_up = Some(Instant::now());
        }
    }

    fn lock(&self) -> MutexGuard<'_, Asks> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Waiting {
    /// Says whether the result is still this call's, and not left to a repeat.
    pub(super) fn finish(self) -> bool {
        let mut asks = self.asks.lock();
        let own = asks.by_number.get(&self.number);
        let is_awaited = own.is_some_and(|ask| ask.given_up.is_none());
        if is_awaited {
            asks.by_number.remove(&self.number);
        }
        is_awaited
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        if let Some(ask) = self.asks.lock().by_number.get_mut(&self.number) {
            ask.given_up = Some(Instant::now());
        }
    }
}

/// A request may be megabytes long, and holds a customer's words.
fn digest(value: &Value) -> [u8; 32] {
    Sha256::digest(value.to_string()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refund() -> Call {
        Call {
            request: "Refund A-1.".into(),
            id: 1.into(),
            has_conversation: false,
        }
    }

    #[test]
    fn a_call_that_has_waited_a_minute_is_taken_over_but_not_for_ever() {
        let asks = UnansweredAsks::default();
        let call = refund();
        let now = Instant::now();
        let first = asks.enter(&call, "first".into(), now);
        let repeat = asks.enter(&call, "second".into(), now + PATIENCE);
        assert_eq!(repeat.key, "first");
        assert!(!first.finish());
        drop(repeat);
        let much_later = asks.enter(&call, "third".into(), now + KEPT_FOR * 2);
        assert_eq!(much_later.key, "third");
    }

    #[tokio::test]
    async fn a_repeat_that_overtakes_its_cancellation_is_still_a_repeat() {
        let asks = UnansweredAsks::default();
        let _first = asks.enter(&refund(), "first".into(), Instant::now() - OVERTAKING * 2);
        let repeat = async {
            asks.let_cancellation_arrive(&refund()).await;
            asks.enter(&refund(), "second".into(), Instant::now())
        };
        let cancel = async { asks.cancel(&refund().id) };
        let (repeat, ()) = futures::join!(repeat, cancel);
        assert_eq!(repeat.key, "first");
    }
}
