//! What a backend is told of the call that it carries out.

use std::sync::Arc;

use reach_shared::exhibit::ExhibitFile;
use reach_shared::id::RunId;
use reach_shared::journal::event::CallResult;
use serde_json::Value;

/// One call of a tool, as its backend sees it.
///
/// This is only data. The right to send it is the gate's `Permit`, which holds an invocation
/// together with its tool.
#[derive(Debug)]
pub(crate) struct Invocation {
    /// The arguments that the gate allowed, with the bound ones among them.
    pub args: Arc<Value>,
    /// The same, for a backend that writes them with `json::write` or `json::text`. Long numbers
    /// are marked here, so that they leave as numbers.
    pub marked_args: Arc<Value>,
    /// The run that makes the call.
    pub run: RunId,
    /// This is the same for every attempt at one call, also across restarts.
    pub idempotency_key: String,
    /// The earlier result that an export writes. Other tools have none.
    pub source: Option<Arc<CallResult>>,
    /// The files that an email takes along. Other tools have none.
    #[cfg_attr(
        not(feature = "email"),
        expect(dead_code, reason = "nothing sends them")
    )]
    pub attachments: Vec<ExhibitFile>,
    /// A search's query without the personal values that an embedding model could not be kept from
    /// by their form. Other tools have none, and nor has a topology that masks nothing.
    pub query_to_embed: Option<String>,
}

impl Invocation {
    /// Returns the value of the result that an export writes, or null if there is none.
    pub(super) fn source_value(&self) -> Value {
        match &self.source {
            Some(source) => source.value.to_value(),
            None => Value::Null,
        }
    }
}
