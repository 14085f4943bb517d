//! The verify phase: whether a task goes on after a step, and if not, how it ends.
//!
//! Both the plain loop and the Ralph loop end each step here, through a `Verifier`. It measures
//! the step against the task's `Goal`, and `stall` tells it when a worker is getting nowhere.

mod analysis;
pub(crate) mod goal;
mod grounding;
pub(crate) mod reply;
mod stage_call;
pub(crate) mod stall;
pub(crate) mod verifier;
mod written_call;
