//! Lets the replies of people into a conversation one at a time, in the order in which they came.
//!
//! A reply looks at the store several times before it is stored, so a later one could overtake it.

use std::sync::{Arc, Weak};

use dashmap::DashMap;
use tokio::sync::{Mutex, OwnedMutexGuard};

/// The conversations in which a reply is being stored. Tokio's lock serves its waiters in order.
#[derive(Default)]
pub(crate) struct ReplyQueue {
    locks: DashMap<String, Weak<Mutex<()>>>,
}

impl ReplyQueue {
    /// Waits for the conversation's earlier replies. Later ones wait until the guard is dropped.
    pub(crate) async fn enter(&self, conversation: &str) -> OwnedMutexGuard<()> {
        self.lock_of(conversation).lock_owned().await
    }

    fn lock_of(&self, conversation: &str) -> Arc<Mutex<()>> {
        self.locks.retain(|_, lock| lock.strong_count() > 0);
        let mut known = self.locks.entry(conversation.into()).or_default();
        let lock = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&lock);
        lock
    }
}
