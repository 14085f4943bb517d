//! Tells those who watch a chat when to look at it again, whichever node has changed it.
//!
//! One task asks the store for all of them, so a watcher costs nothing while its chat is quiet.

use std::collections::HashMap;

use dashmap::DashMap;
use reach_shared::time::Millis;
use reach_store::Store;
use tokio::sync::watch;

use crate::error::Error;
use crate::lifecycle::upkeep::queue::OutageLog;
use crate::records::POLL;

/// How far back each look reaches. A change has the time of its node's clock, and of a moment
/// before its commit.
const OVERLAP: Millis = 30_000;

/// The chats that are being watched on this node.
#[derive(Default)]
pub(super) struct Feed {
    watched: DashMap<String, watch::Sender<()>>,
}

impl Feed {
    /// A receiver that sees a change whenever the chat may have had one.
    pub(super) fn subscribe(&self, chat: &str) -> watch::Receiver<()> {
        self.watched.entry(chat.into()).or_default().subscribe()
    }

    /// Follows the store for ever. Once the future is dropped, all receivers are closed.
    pub(super) async fn keep_up(&self, store: &Store) {
        let _closing = Closing(self);
        let mut log = OutageLog::default();
        let mut seen = HashMap::new();
        let mut last_look = store.now();
        loop {
            tokio::time::sleep(POLL).await;
            let now = store.now();
            self.watched.retain(|_, sender| sender.receiver_count() > 0);
            if self.watched.is_empty() {
                last_look = now;
                continue;
            }
            let stirring = store.chats().stirring(last_look - OVERLAP).await;
            let Some(stirring) = log.note("following chats", stirring.map_err(Error::from)) else {
                continue;
            };
            for (chat, number) in &stirring {
                if seen.get(chat) != Some(number)
                    && let Some(sender) = self.watched.get(chat)
                {
                    sender.send_replace(());
                }
            }
            seen = stirring;
            last_look = now;
        }
    }
}

struct Closing<'a>(&'a Feed);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.watched.clear();
    }
}
