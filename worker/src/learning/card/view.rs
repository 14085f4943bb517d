//! A card as the public API shows it.

use std::time::SystemTime;

use reach_shared::card::CardStatus;
use reach_shared::time;
use serde::Serialize;

/// A lesson.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Card {
    /// Its number.
    pub id: i64,
    /// A few words to know it by.
    pub title: String,
    /// The situation that it came from.
    pub scene: String,
    /// The further situations that it applies to.
    pub scenes: Vec<String>,
    /// What to do.
    pub rule: String,
    /// When the rule does not hold.
    pub counterexample: String,
    /// How far it is trusted.
    pub status: CardStatus,
    /// Its worker. Without one it is for all.
    pub worker: Option<String>,
    /// It is in the pool that all workers see.
    pub shared: bool,
    /// It may hold a customer's data or an outsider's words. Until a person verifies it, nobody
    /// else is shown it.
    pub needs_review: bool,
    /// The cards of the pool that seem to say otherwise.
    pub conflicts: Vec<i64>,
    /// The run that it was learnt in.
    pub source_run: Option<String>,
    /// How many finished tasks were shown it.
    pub use_count: u64,
    /// How many of those said that they acted on it.
    pub applied_count: u64,
    /// When it was added.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub created_at: SystemTime,
    /// When it was last used or changed.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub updated_at: SystemTime,
}
