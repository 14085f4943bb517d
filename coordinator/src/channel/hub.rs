//! What the channels of one runtime share, and the view that one of them has of it.

use std::sync::Arc;

use dashmap::DashMap;
use reach_shared::time::Millis;
use reach_shared::topology::{Channel as Settings, Topology};
use reach_store::{Chats, Store};

use super::feed::Feed;
use crate::error::Error;
use crate::lifecycle::activations::Activations;

/// What the channels of one runtime share.
pub(crate) struct Hub {
    pub(super) activations: Arc<Activations>,
    pub(super) feed: Feed,
    /// Each channel's own key, once it has been read from the store.
    pub(super) own_keys: DashMap<String, Arc<str>>,
}

impl Hub {
    pub(crate) fn new(activations: Arc<Activations>) -> Arc<Self> {
        Arc::new(Self {
            activations,
            feed: Feed::default(),
            own_keys: DashMap::new(),
        })
    }
}

/// One channel of a hub.
#[derive(Clone)]
pub(super) struct Line {
    pub hub: Arc<Hub>,
    /// Its place among the topology's channels.
    index: usize,
}

impl Line {
    pub(super) fn find(hub: &Arc<Hub>, name: &str) -> Option<Self> {
        let channels = &hub.activations.resources().topology.file.channels;
        Some(Self {
            hub: hub.clone(),
            index: channels.get_index_of(name)?,
        })
    }

    pub(super) fn name(&self) -> &str {
        let entry = self.topology().file.channels.get_index(self.index);
        entry.map_or("", |(name, _)| name)
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.topology().file.channels[self.index]
    }

    pub(super) fn activations(&self) -> &Arc<Activations> {
        &self.hub.activations
    }

    pub(super) fn topology(&self) -> &Topology {
        &self.activations().resources().topology
    }

    pub(super) fn store(&self) -> &Store {
        &self.activations().resources().store
    }

    pub(super) fn now(&self) -> Millis {
        self.store().now()
    }

    pub(super) fn chats(&self) -> &Chats {
        self.store().chats()
    }

    /// Whether a person has taken a chat over in the console.
    pub(super) async fn is_taken_over(&self, chat: &str) -> Result<bool, Error> {
        let person = self
            .store()
            .conversations()
            .taken_over_by(&chat.into())
            .await?;
        Ok(person.is_some())
    }
}

/// A text that nobody can guess.
pub(super) fn random_text() -> Result<String, Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| Error::Internal(error.to_string()))?;
    Ok(hex::encode(bytes))
}
