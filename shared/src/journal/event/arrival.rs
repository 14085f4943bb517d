//! What a run starts from: its request, and what its conversation hands on to it.

use serde::{Deserialize, Serialize};

use crate::id::ConversationId;
use crate::journal::defaults::is_default;
use crate::json::Object;
use crate::topology::Depth;

/// A request as it arrived.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrival {
    pub input: String,
    #[serde(skip_serializing_if = "is_default")]
    pub context: Object,
    #[serde(skip_serializing_if = "is_default")]
    pub conversation: Option<ConversationId>,
    #[serde(skip_serializing_if = "is_default")]
    pub worker: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub untrusted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub depth: Option<Depth>,
    #[serde(skip_serializing_if = "is_default")]
    pub client: Option<String>,
    /// Earlier messages and their answers, from a host that keeps the history itself.
    #[serde(skip_serializing_if = "is_default")]
    pub history: Vec<(String, String)>,
    /// In place of an `input`: what a person on the team says to the customer unasked, and who.
    #[serde(skip_serializing_if = "is_default")]
    pub reply: Option<(String, String)>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inherited {
    pub tainted: bool,
    /// Context that tools added with `sets`.
    pub sets: Object,
}
