//! A worker's only way to what was learnt in earlier runs.
//!
//! The coordinator gives each worker a [`Shelves`] that was opened for one [`Reader`]. None of its
//! methods names a worker or a customer, so a worker cannot ask for another's memories or cards.

use futures::future::BoxFuture;
use reach_shared::card::CardId;
use reach_shared::customer::Customer;
use reach_shared::id::MemoryId;
use reach_shared::json::Object;

use super::card::StoredCard;
use super::memory::{Embedding, Memory};
use super::records::TrackRecord;

/// Whose memories and cards a [`Shelves`] holds: one worker's, for one customer.
#[derive(Debug, Clone)]
pub struct Reader {
    /// The worker's name.
    pub worker: String,
    /// The customer of the run.
    pub customer: Customer,
    /// The shelf of its memories, if the worker keeps any and the run has a value for their scope.
    pub memory_shelf: Option<String>,
    /// The run's context.
    pub context: Object,
}

/// Why a lookup has no result.
#[derive(Debug, Clone, thiserror::Error)]
pub enum LookupError {
    /// The database cannot be reached just now, so the lookup is worth trying again.
    #[error("the store is away: {0}")]
    Away(String),
    /// The database failed.
    #[error("the store failed: {0}")]
    Failed(String),
}

/// The result of a lookup, once the store has answered.
pub type Lookup<'a, T> = BoxFuture<'a, Result<T, LookupError>>;

/// The memories, cards and track records that one worker may read for one customer.
pub trait Shelves: Send + Sync {
    /// The memories that best match a text, oldest first, without those of the runs in `known`.
    fn search_memories<'a>(
        &'a self,
        text: &'a str,
        meaning: Option<&'a Embedding>,
        known: &'a [&'a str],
    ) -> Lookup<'a, Vec<Memory>>;

    /// Those of these memories that still exist and are the reader's, in the order given.
    fn memories<'a>(&'a self, ids: &'a [MemoryId]) -> Lookup<'a, Vec<Memory>>;

    /// The cards that best match a text, verified ones first.
    fn search_cards<'a>(&'a self, text: &'a str) -> Lookup<'a, Vec<StoredCard>>;

    /// Those of these cards that still exist and that the reader may see, in the order given.
    fn cards<'a>(&'a self, ids: &'a [CardId]) -> Lookup<'a, Vec<StoredCard>>;

    /// How a tool's recent calls went.
    fn tool_record<'a>(&'a self, tool: &'a str) -> Lookup<'a, Option<TrackRecord>>;

    /// How the worker's own recent tasks went.
    fn own_record(&self) -> Lookup<'_, Option<TrackRecord>>;
}
