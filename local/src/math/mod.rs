//! The arithmetic that the chat model and the embedding model share.
//!
//! Activations are plain slices of `f32` that hold one row for each token. A token's sums run in
//! one fixed order, whatever else is in its batch. So a reply depends neither on what was cached
//! nor on the other requests that share its passes.
//!
//! No library of tensors is used. Those in Rust keep a model's keys and values private, so that
//! prefixes could be neither shared nor saved, and llama.cpp needs CMake and libclang to build.
//!
//! Saved prefixes depend on every rounding here, so a change to the arithmetic needs a new `FORMAT`
//! in `chat::prefixes`.

pub(crate) mod attention;
pub(crate) mod cpu;
pub(crate) mod hadamard;
pub(crate) mod matrix;
pub(crate) mod ops;
pub(crate) mod sequence;
