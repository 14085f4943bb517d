//! The verify phase: whether a task goes on after a step, and if not, how it ends.

pub(crate) mod goal;
pub(crate) mod stall;
pub(crate) mod verifier;
