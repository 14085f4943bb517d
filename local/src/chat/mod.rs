//! Takes one chat request from prompt to reply.
//!
//! `engine` leads. It has `vocabulary` turn the request into tokens, starts from the longest of the
//! `prefixes` that is already computed, and feeds the rest to the model. It then picks one token
//! after another by `sampling`, among those that the `grammar` allows, and `reply` reads the text.

pub(crate) mod engine;
pub(crate) mod grammar;
pub(crate) mod prefixes;
pub(crate) mod reply;
pub(crate) mod sampling;
mod schema;
pub(crate) mod vocabulary;
