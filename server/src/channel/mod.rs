//! `/channels`: a thin adapter for each way by which customers write.
//!
//! An adapter checks who is writing, and translates between its service's formats and the runtime's.
//! Storing, order, retries and limits are the runtime's, in [`agent_reach::channel`].

mod chatwoot;
mod client;
mod cors;
mod lookup;
mod services;
mod telegram;
mod text;
pub(crate) mod token;
mod web;
mod wecom;

pub use services::probe_channels;
pub(crate) use services::{connect_all, router};
