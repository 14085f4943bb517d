//! What Agent-Reach configures and stores. Internal to `agent-reach`: nothing here is a stable API.
//!
//! The modules that must be documented throughout are those whose types `agent-reach` re-exports.

pub mod card;
#[allow(missing_docs)]
pub mod compact;
mod compile;
#[allow(missing_docs)]
pub mod event;
pub mod id;
pub mod inline;
#[allow(missing_docs)]
pub mod json;
pub mod keywords;
pub mod message;
pub mod outcome;
#[allow(missing_docs)]
pub mod reads;
#[allow(missing_docs)]
pub mod rule;
pub mod schema;
pub mod secret;
#[allow(missing_docs)]
pub mod state;
#[allow(missing_docs)]
pub mod store;
#[allow(missing_docs)]
pub mod sums;
pub mod template;
pub mod text;
#[allow(missing_docs)]
pub mod text_calls;
#[allow(missing_docs)]
pub mod thought;
pub mod time;
#[allow(missing_docs)]
pub mod topology;

/// What a caught panic said.
pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied())
        .unwrap_or("no message")
}
