//! Llama and its relatives: from tokens to the scores of the next token.
//!
//! `config` has a model's sizes, `tensors` and `layer` its weights, and `forward` is the pass
//! through the layers.

pub(crate) mod config;
pub(crate) mod forward;
mod layer;
mod rope;
pub(crate) mod tensors;
