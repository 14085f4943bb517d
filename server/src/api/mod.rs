//! The routes of the HTTP API.
//!
//! Each public module is one resource. Its `add` declares the routes, and their handlers follow in
//! the same order. The private modules hold what several resources share.

pub(crate) mod audit;
pub(crate) mod cards;
pub(crate) mod conversations;
pub(crate) mod desk;
pub(crate) mod exhibits;
pub(crate) mod inbox;
pub(crate) mod mcp;
pub(crate) mod memories;
pub(crate) mod metrics;
pub(crate) mod openai;
pub(crate) mod photos;
pub(crate) mod quality;
pub(crate) mod runs;
pub(crate) mod status;
pub(crate) mod switches;

mod events;
mod new_run;
mod outcomes;
mod relayed;
mod unanswered_asks;
mod visible;
