//! A run from its arrival until a coordinator has it, and what a runtime does between runs.

pub(crate) mod activation;
mod admission;
pub(crate) mod engine;
mod learn;
mod supervisor;
mod upkeep;
