//! What is made of recorded runs: replays, statistics and evaluations.

pub mod eval;
pub mod replay;
pub mod stats;
