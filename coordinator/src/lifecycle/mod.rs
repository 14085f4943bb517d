//! A run from its arrival until a coordinator has it, and what a runtime does between runs.
//!
//! A request comes in through `intake.rs`, and a person's decision through `decisions.rs`. Both are
//! stored first. `activations.rs` then sets the run going: it claims the run (`claim.rs`), waits
//! for its turn (`admission.rs`), starts its coordinator, and has it learnt from afterwards
//! (`learning.rs`). `upkeep/` finds the runs that nobody has asked about, such as a dead node's.

pub(crate) mod activation;
pub(crate) mod activations;
mod admission;
pub(crate) mod claim;
pub(crate) mod decisions;
pub(crate) mod intake;
mod learning;
mod next_approval;
mod outage;
pub(crate) mod setup;
pub(crate) mod upkeep;
