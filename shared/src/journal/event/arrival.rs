//! What a run starts from: its request, and what its conversation hands on to it.

use serde::{Deserialize, Serialize};

use crate::id::ConversationId;
use crate::journal::defaults::is_default;
use crate::journal::watch::Watch;
use crate::json::Object;
use crate::photo::PhotoRef;
use crate::topology::Depth;

/// A request as it arrived.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrival {
    /// The text of the request.
    pub input: String,
    /// The photos that came with it.
    #[serde(skip_serializing_if = "is_default")]
    pub photos: Vec<PhotoRef>,
    /// The facts that the host vouches for.
    #[serde(skip_serializing_if = "is_default")]
    pub context: Object,
    /// The conversation that the run is a turn of, if any.
    #[serde(skip_serializing_if = "is_default")]
    pub conversation: Option<ConversationId>,
    /// The worker that is to have the whole request, in place of the usual split.
    #[serde(skip_serializing_if = "is_default")]
    pub worker: Option<String>,
    /// Whether an outsider wrote the text, and not the customer.
    #[serde(skip_serializing_if = "is_default")]
    pub untrusted: bool,
    /// The depth that the request asks for.
    #[serde(skip_serializing_if = "is_default")]
    pub depth: Option<Depth>,
    /// What the earlier runs have handed on, if it is a run of a standing goal.
    #[serde(skip_serializing_if = "is_default")]
    pub watch: Option<Box<Watch>>,
    /// The client of the server that sent it.
    #[serde(skip_serializing_if = "is_default")]
    pub client: Option<String>,
    /// The name of the topology that took it. A run of store format 1 may have none, and any
    /// topology carries such a run on.
    #[serde(skip_serializing_if = "is_default")]
    pub topology: Option<String>,
    /// Earlier messages, each with its answer, from a host that keeps the history itself.
    #[serde(skip_serializing_if = "is_default")]
    pub history: Vec<(String, String)>,
    /// What a person on the team says to the customer unasked, and that person's name. It stands in
    /// place of an `input`.
    #[serde(skip_serializing_if = "is_default")]
    pub reply: Option<(String, String)>,
    /// Whether it is nothing but a yes, and has decided no draft. The runtime sets this.
    #[serde(skip_serializing_if = "is_default")]
    pub stray_yes: bool,
}

/// What each run of a conversation hands on to the next. It only ever grows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inherited {
    /// Whether the conversation has met untrusted text.
    pub tainted: bool,
    /// Context that tools added with `sets`.
    pub sets: Object,
    /// What the stand-ins of masked values are derived from. It is empty if nothing is masked.
    #[serde(skip_serializing_if = "is_default")]
    pub stand_in_key: String,
    /// The photos of the latest turns. Unlike the rest, they are left behind as the turns are.
    #[serde(skip_serializing_if = "is_default")]
    pub photos: Vec<PhotoRef>,
}
