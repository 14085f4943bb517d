//! What a finished task leaves behind.
#![allow(missing_docs)]

use reach_shared::card::CardId;
use reach_shared::id::TaskId;
use reach_shared::time::Millis;

use super::card::{StoredCard, Trial};
use super::memory::NewMemory;
use super::reflection_event::ReflectionEvent;

/// What one task leaves behind.
#[derive(Debug, Default)]
pub struct Lessons {
    pub task: TaskId,
    /// Those of its reflection.
    pub events: Vec<ReflectionEvent>,
    pub memory: Option<NewMemory>,
    pub candidates: Vec<StoredCard>,
    pub trials: Vec<(CardId, Trial)>,
    /// The scenes that a card which held is now known to apply to.
    pub scenes: Vec<String>,
    pub samples: Vec<Sample>,
}

/// How one call or task went.
#[derive(Debug, Clone)]
pub struct Sample {
    pub name: String,
    /// From 0 to 1.
    pub success: f64,
    pub latency_ms: Millis,
}

#[derive(Debug, Clone, Copy)]
pub struct TrackRecord {
    pub samples: u32,
    pub success: f64,
    pub latency_ms: f64,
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
