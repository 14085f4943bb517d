//! Takes chat requests from prompt to reply.
//!
//! `batch` leads, and has the `engine` begin each reply. `wording` writes the request with the
//! model's `template`, and `vocabulary` turns that into tokens. A `generation` starts from the
//! longest of the `prefixes` that is already computed, and has the model read the rest. It then
//! picks one token after another by `sampling`, among those that the `grammar` allows, and `reply`
//! reads the text. `lookahead` saves it passes.

pub(crate) mod batch;
pub(crate) mod calls;
pub(crate) mod controls;
pub(crate) mod engine;
pub(crate) mod generation;
pub(crate) mod grammar;
mod lookahead;
pub(crate) mod prefixes;
pub(crate) mod reply;
pub(crate) mod sampling;
mod schema;
pub(crate) mod template;
pub(crate) mod vocabulary;
pub(crate) mod wording;
