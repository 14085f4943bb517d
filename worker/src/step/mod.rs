//! The decisions of a task's loop. Each is a pure function of the journal's state, and time and
//! chance are handed in. [`Steps`] offers them all.

mod decide;
mod observe;
mod steps;

pub use decide::Effect;
pub(crate) use decide::Slot;
pub use observe::Observed;
pub use steps::Steps;
