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

/// Some clients give up without closing their connection. A call that has waited this long, which
/// is a little less than their minute, may be one of theirs.
const PATIENCE: Duration = Duration::from_secs(55);

/// How long a call whose connection has closed can still be repeated.
const KEPT_FOR: Duration = Duration::from_secs(600);

/// Beyond this many, the calls that were given up are forgotten early.
const MOST_KEPT: usize = 10_000;

/// The calls on this node that have had no result yet. Clones share them.
#[derive(Clone, Default)]
pub(super) struct UnansweredAsks(Arc<Mutex<Asks>>);

#[derive(Default)]
struct Asks {
    by_number: HashMap<u64, Ask>,
    last_number: u64,
}

struct Ask {
    /// The digest of who asked, and what.
    request: [u8; 32],
    key: String,
    began: Instant,
    closed: Option<Instant>,
}

/// One call's place among the unanswered. Dropping it says that its connection has closed.
pub(super) struct Waiting {
    asks: UnansweredAsks,
    number: u64,
    /// The idempotency key of its run.
    pub key: String,
}

impl UnansweredAsks {
    /// Notes a call, which gets `new_key` unless it is a repeat.
    ///
    /// Two visitors may well say the same at once. So a call repeats one that is still waiting
    /// patiently only if it names its conversation.
    pub(super) fn enter(
        &self,
        request: &Value,
        has_conversation: bool,
        new_key: String,
    ) -> Waiting {
        let request: [u8; 32] = Sha256::digest(request.to_string()).into();
        let mut asks = self.lock();
        let is_full = asks.by_number.len() >= MOST_KEPT;
        asks.by_number.retain(|_, ask| match ask.closed {
            Some(closed) => !is_full && closed.elapsed() < KEPT_FOR,
            None => true,
        });

        let repeated = asks.by_number.extract_if(|_, ask| {
            let is_given_up = ask.closed.is_some() || ask.began.elapsed() >= PATIENCE;
            ask.request == request && (is_given_up || has_conversation)
        });
        let key = repeated.map(|(_, ask)| ask.key).next().unwrap_or(new_key);

        asks.last_number += 1;
        let number = asks.last_number;
        let ask = Ask {
            request,
            key: key.clone(),
            began: Instant::now(),
            closed: None,
        };
        asks.by_number.insert(number, ask);
        Waiting {
            asks: self.clone(),
            number,
            key,
        }
    }

    fn lock(&self) -> MutexGuard<'_, Asks> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Waiting {
    /// Notes that the call has its result, and says whether no repeat has taken its place.
    pub(super) fn finish(self) -> bool {
        self.asks.lock().by_number.remove(&self.number).is_some()
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        if let Some(ask) = self.asks.lock().by_number.get_mut(&self.number) {
            ask.closed = Some(Instant::now());
        }
    }
}
