//! A worker's only way to what was learnt in earlier runs.
//!
//! The coordinator gives each worker a [`Shelves`] that was opened for one [`Reader`]. None of its
//! methods names a worker or a customer, so a worker cannot ask for another's memories or cards.

use futures::future::BoxFuture;
use reach_shared::card::CardId;
use reach_shared::customer::{Customer, CustomerKeys};
use reach_shared::id::MemoryId;
use reach_shared::json::Object;

use super::card::StoredCard;
use super::findings;
use super::memory::{Embedding, Memory, NULL_AS_TEXT};
use super::records::TrackRecord;

/// Whose memories and cards a [`Shelves`] holds: one worker's, for one customer.
#[derive(Debug, Clone)]
pub struct Reader {
    /// The worker's name.
    pub worker: String,
    /// The customer of the run.
    pub customer: Customer,
    memories: Option<OwnMemories>,
    /// Which findings it may read. They are stored as memories are.
    pub findings: OwnMemories,
}

/// Says which memories are a [`Reader`]'s. A memory must meet all three conditions.
#[derive(Debug, Clone)]
pub struct OwnMemories {
    /// It stands on this shelf.
    pub shelf: String,
    /// Its context has each of this customer's ids.
    pub customer: Customer,
    /// Its context has no value for any of these keys, with which it would name someone else. So
    /// the memories of an account's members do not reach a run that names only the account.
    pub other_keys: Vec<String>,
}

impl Reader {
    /// The reader for a worker in a run with this context.
    ///
    /// There is a `memory_shelf` if the worker keeps memories and the run has a value for their
    /// scope.
    pub fn new(
        worker: &str,
        keys: &CustomerKeys,
        context: &Object,
        memory_shelf: Option<String>,
    ) -> Self {
        let customer = keys.identify(context);
        let memories = match memory_shelf {
            Some(shelf) if may_own_memories(&customer) => Some(OwnMemories {
                shelf,
                customer: customer.clone(),
                other_keys: keys_of_others(keys, &customer),
            }),
            _ => None,
        };
        // The shelf of findings is named after the customer, so nobody else's stand on it.
        let findings = OwnMemories {
            shelf: findings::shelf(worker, &customer),
            customer: customer.clone(),
            other_keys: Vec::new(),
        };
        Self {
            worker: worker.to_owned(),
            findings,
            customer,
            memories,
        }
    }

    /// Which memories it may read, if any.
    pub fn memories(&self) -> Option<&OwnMemories> {
        self.memories.as_ref()
    }

    /// Whether it may read a card.
    ///
    /// A card's status does not count, because a task that was shown a card must be shown it again
    /// when it is resumed or replayed.
    pub fn may_see(&self, card: &StoredCard) -> bool {
        let is_for_worker = card.owner().is_none_or(|owner| owner == self.worker);
        let is_customers_own =
            self.customer.is_known() && card.private_to.as_ref() == Some(self.customer.ids());
        is_for_worker && !card.card.needs_review && (!card.private || is_customers_own)
    }
}

/// A visitor owns no memories. Nor does an id that a stored context cannot tell from a null.
fn may_own_memories(customer: &Customer) -> bool {
    customer.is_known() && customer.ids().values().all(|id| id != NULL_AS_TEXT)
}

/// The keys that, if added to a customer's ids, would name another customer.
fn keys_of_others(keys: &CustomerKeys, customer: &Customer) -> Vec<String> {
    let mut others = Vec::new();
    for key in keys.names() {
        if customer.ids().contains_key(key) {
            continue;
        }
        let mut context = Object::new();
        for (own_key, id) in customer.ids() {
            context.insert(own_key.clone(), id.as_str().into());
        }
        context.insert(key.to_owned(), "any value".into());
        if keys.identify(&context) != *customer {
            others.push(key.to_owned());
        }
    }
    others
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
    /// The memories that best match a text or may correct those, newest first,
    /// without those of the runs in `known`.
    fn search_memories<'a>(
        &'a self,
        text: &'a str,
        meaning: Option<&'a Embedding>,
        known: &'a [&'a str],
    ) -> Lookup<'a, Vec<Memory>>;

    /// Those of these memories that still exist and are the reader's, in the order given.
    fn memories<'a>(&'a self, ids: &'a [MemoryId]) -> Lookup<'a, Vec<Memory>>;

    /// The findings that best match a text, oldest first, without those of the runs in `known`.
    fn search_findings<'a>(
        &'a self,
        text: &'a str,
        known: &'a [&'a str],
    ) -> Lookup<'a, Vec<Memory>>;

    /// Those of these findings that still exist and are the reader's, in the order given.
    fn findings<'a>(&'a self, ids: &'a [MemoryId]) -> Lookup<'a, Vec<Memory>>;

    /// The cards that best match a text, verified ones first.
    fn search_cards<'a>(&'a self, text: &'a str) -> Lookup<'a, Vec<StoredCard>>;

    /// Those of these cards that still exist and that the reader may see, in the order given.
    fn cards<'a>(&'a self, ids: &'a [CardId]) -> Lookup<'a, Vec<StoredCard>>;

    /// How a tool's recent calls went.
    fn tool_record<'a>(&'a self, tool: &'a str) -> Lookup<'a, Option<TrackRecord>>;

    /// How the worker's own recent tasks went.
    fn own_record(&self) -> Lookup<'_, Option<TrackRecord>>;
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn own_memories(context: Value) -> Option<OwnMemories> {
        let keys = CustomerKeys::Inferred {
            keys: ["account".to_owned(), "customer_id".to_owned()].into(),
            set_by_tools: ["email".to_owned()].into(),
            compared: Default::default(),
        };
        let context = context.as_object().unwrap();
        Reader::new("desk", &keys, context, Some("shelf".into())).memories
    }

    #[test]
    fn a_visitor_has_no_memories_even_with_a_shelf() {
        assert!(own_memories(json!({"channel": "web"})).is_none());
        assert!(own_memories(json!({"account": "null"})).is_none());
    }

    #[test]
    fn only_keys_that_would_name_someone_else_rule_a_memory_out() {
        let other_keys = |context| own_memories(context).unwrap().other_keys;
        assert_eq!(other_keys(json!({"account": "a"})), ["customer_id"]);
        assert_eq!(
            other_keys(json!({"email": "e"})),
            ["account", "customer_id"]
        );
        assert!(other_keys(json!({"account": "a", "customer_id": "c"})).is_empty());
    }
}
