//! Reads the reason that a server gives for ending a reply.
//!
//! Servers keep adding reasons, and nearly all new ones are for a reply that went wrong. So only a
//! known reason makes a reply whole, and no call runs from any other.

use reach_shared::text;

use super::failure;
use crate::model::error::ModelError;

/// The model itself ended the reply.
const WHOLE: &[&str] = &[
    "stop",
    "stop_sequence",
    "tool_calls",
    "tool_call",
    "tool_use",
    "function_call",
    "end_turn",
    "end",
    "eos",
    "eos_token",
    "complete",
    "completed",
    "normal",
];

/// The reply reached its `max_tokens`.
const CUT: &[&str] = &["length", "model_length", "max_tokens", "max_output_tokens"];

/// The provider objected to what the model was saying. Gemini adds a colon and its own reason.
const FILTERED: &[&str] = &[
    "content_filter",
    "sensitive",
    "refusal",
    "safety",
    "recitation",
    "prohibited_content",
];

const MAX_REASON_CHARS: usize = 100;

/// Whether a reply that ended for this `reason` was cut off. It fails if the reply is of no use.
pub(super) fn was_cut(reason: &str) -> Result<bool, ModelError> {
    let lower = reason.to_lowercase();
    let name = lower.split(':').next().unwrap_or_default();
    if WHOLE.contains(&name) {
        Ok(false)
    } else if CUT.contains(&name) {
        Ok(true)
    } else if FILTERED.contains(&name) {
        Err(failure::content_filtered())
    } else if name == "model_context_window_exceeded" {
        Err(failure::context_filled())
    } else {
        Err(failure::broken_off(text::head(reason, MAX_REASON_CHARS)))
    }
}
