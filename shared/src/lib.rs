//! What Agent-Reach's other crates have in common: the [`topology`], which is what a user
//! configures, and the [`journal`], which is what a run records.
//!
//! This crate is internal to `agent-reach`. Nothing here is a stable API.

pub mod amount;
pub mod article;
pub mod card;
pub mod clock;
pub mod customer;
pub mod exhibit;
pub mod file;
pub mod id;
pub mod journal;
pub mod json;
pub mod language;
pub mod long_number;
pub mod model;
pub mod photo;
pub mod privacy;
pub mod private;
pub mod rows;
pub mod sentence;
pub mod text;
pub mod time;
pub mod topology;
pub mod visit;

/// What a caught panic said.
pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied())
        .unwrap_or("no message")
}
