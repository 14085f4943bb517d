//! The decisions of a task's loop: what to do next, and what the outcome of an attempt means.
//!
//! [`Steps`] offers them all. Each is a pure function of the journal's state, with time and chance
//! handed in, so a resumed run decides as the interrupted one would have.

mod complaint;
mod effects;
mod observe;
mod order;
mod resend;
mod steps;

#[cfg(test)]
mod tests;

pub use effects::Effect;
pub(crate) use effects::Slot;
pub use observe::Observed;
pub use steps::Steps;
