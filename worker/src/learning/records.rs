//! What a finished task leaves behind, and the track records that build up from it.
//!
//! A worker cannot write to the store. It returns [`Lessons`], and the store keeps those of a run
//! in one transaction.

use reach_shared::card::CardId;
use reach_shared::id::TaskId;
use reach_shared::time::Millis;

use super::card::{StoredCard, Trial};
use super::memory::NewMemory;
use super::reflection_event::ReflectionEvent;

/// A track record is the mean of about this many of the latest samples.
pub const RECENT_SAMPLES: u32 = 20;

/// What one task leaves behind.
#[derive(Debug, Default)]
pub struct Lessons {
    /// The task.
    pub task: TaskId,
    /// The events of its reflection, for the journal.
    pub events: Vec<ReflectionEvent>,
    /// Its summary, if its worker keeps memories.
    pub memory: Option<NewMemory>,
    /// The premises that it accepted.
    pub findings: Vec<NewMemory>,
    /// The cards that it proposes.
    pub candidates: Vec<StoredCard>,
    /// What it showed about each card in its prompt.
    pub trials: Vec<(CardId, Trial)>,
    /// The scenes that a card which held is thereby known to apply to.
    pub scenes: Vec<String>,
    /// What it adds to track records.
    pub samples: Vec<Sample>,
}

/// How one call or task went.
#[derive(Debug, Clone)]
pub struct Sample {
    /// The track record that it belongs to: a [`tool_record`] or a [`worker_record`].
    pub name: String,
    /// How well it went, from 0 to 1.
    pub success: f64,
    /// How long it took.
    pub latency_ms: Millis,
}

/// How the recent calls of a tool or the recent tasks of a worker went.
#[derive(Debug, Clone, Copy)]
pub struct TrackRecord {
    /// How many samples it rests on, up to [`RECENT_SAMPLES`].
    pub samples: u32,
    /// The mean of [`Sample::success`].
    pub success: f64,
    /// The mean of [`Sample::latency_ms`].
    pub latency_ms: f64,
    /// When the latest sample was added.
    pub updated_at: Millis,
}

/// The name that a tool's track record is kept under.
pub fn tool_record(tool: &str) -> String {
    format!("tool {tool}")
}

/// The name that a worker's track record is kept under.
pub fn worker_record(worker: &str) -> String {
    format!("worker {worker}")
}
