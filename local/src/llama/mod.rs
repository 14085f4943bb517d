//! The arithmetic of Llama and its relatives: from tokens to the scores of the next token.
//!
//! `forward` is the pass through the layers. Its matrix products are `tiled` or candle's. The rest
//! is here, because candle's own models keep their keys and values private. Prefixes could then be
//! neither shared nor saved.
//!
//! Activations are plain slices of `f32` that hold one row for each token. Saved prefixes depend on
//! every rounding here, so a change to the arithmetic needs a new `FORMAT` in `chat::prefixes`.

pub(crate) mod attention;
pub(crate) mod config;
pub(crate) mod forward;
pub(crate) mod hadamard;
mod layer;
pub(crate) mod matrix;
mod ops;
mod rope;
pub(crate) mod sequence;
pub(crate) mod tensors;
mod threads;
#[cfg(target_arch = "x86_64")]
mod tiled;
