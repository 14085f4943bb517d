//! The runtime and its journal, as a program that embeds them sees them.
//!
//! These types are handles. Their methods say what is promised, and leave the work to the other
//! folders.

pub(crate) mod audit;
pub(crate) mod decision;
pub(crate) mod event_stream;
pub(crate) mod events;
pub(crate) mod export;
pub(crate) mod filters;
pub(crate) mod journal;
pub(crate) mod knowledge;
pub(crate) mod run_event;
pub(crate) mod runtime;
pub(crate) mod switches;
