//! The arithmetic of a Llama model: from tokens to the scores of the next token.
//!
//! `forward` is the pass through the layers. candle does its matrix products, and the rest is here,
//! because candle's own Llama keeps its keys and values private. Prefixes could then be neither
//! shared nor saved.
//!
//! Activations are plain slices of `f32` that hold one row for each token. Saved prefixes depend on
//! every rounding here, so a change to the arithmetic needs a new `FORMAT` in `chat::prefixes`.

pub(crate) mod attention;
pub(crate) mod config;
pub(crate) mod forward;
pub(crate) mod hadamard;
mod ops;
mod rope;
pub(crate) mod sequence;
