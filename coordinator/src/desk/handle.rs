//! [`Desk`], the handle that a program holds.

use reach_shared::id::ItemId;
use reach_shared::time;
use reach_store::{Scope, Store};

use super::calls::{self, CallRecord};
use super::changes::Changes;
use super::facts::{self, Facts};
use super::item::{self, ItemRecord};
use super::threads::{self, Threads, View};
use super::transcript::{self, Message};
use crate::error::Error;
use crate::topology::Topology;

/// A support team's view of a store.
#[derive(Debug, Clone)]
pub struct Desk {
    store: Store,
    topology: Topology,
}

impl Desk {
    pub(crate) fn new(store: Store, topology: Topology) -> Self {
        Self { store, topology }
    }

    /// Follows the store, to learn when anything that was read from it may be out of date.
    pub fn changes(&self) -> Changes {
        Changes::new(self.store.clone())
    }

    /// Up to `limit` open threads of one view, as `person` sees it, after the first `skip`. The one
    /// that has waited longest comes first.
    pub async fn threads(
        &self,
        view: View,
        person: &str,
        skip: usize,
        limit: usize,
    ) -> Result<Threads, Error> {
        threads::list(&self.store, &self.topology.0, view, person, skip, limit).await
    }

    /// An inbox item, whether it is still open or not.
    pub async fn item(&self, id: &str) -> Result<ItemRecord, Error> {
        item::read(&self.store, &self.topology.0, id, time::now()).await
    }

    /// What was looked up for a run's customer, and what has been written for them.
    pub async fn facts(&self, run: &str) -> Result<Facts, Error> {
        facts::read(&self.store, &self.topology.0, run).await
    }

    /// A run's calls to tools, in the order in which they were proposed.
    pub async fn calls(&self, run: &str) -> Result<Vec<CallRecord>, Error> {
        let events = self.store.events().all(&run.into()).await?;
        if events.is_empty() {
            return Err(Error::no_run(run));
        }
        Ok(calls::of_journal(&self.topology.0, run.into(), &events))
    }

    /// Up to `limit` messages of a conversation, newest first. With `before`, they are those
    /// before the message with that id.
    pub async fn conversation_messages(
        &self,
        conversation: &str,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<Message>, Error> {
        self.messages(Scope::Conversation(conversation), before, limit)
            .await
    }

    /// The same for one run alone.
    pub async fn run_messages(
        &self,
        run: &str,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<Message>, Error> {
        self.messages(Scope::Run(run), before, limit).await
    }

    async fn messages(
        &self,
        scope: Scope<'_>,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<Message>, Error> {
        let mut last = None;
        if let Some(id) = before {
            let invalid = || Error::Invalid(format!("`{id}` is not a message's id"));
            last = Some(ItemId::parse(id).ok_or_else(invalid)?);
        }
        transcript::read(&self.store, &self.topology.0, scope, last, limit).await
    }
}
