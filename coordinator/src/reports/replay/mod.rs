//! Going through recorded runs again. It folds their events, and calls no model or tool.
//!
//! [`Journal::replay`](crate::Journal::replay) shows a run frame by frame, and
//! [`Journal::replay_against`](crate::Journal::replay_against) says what another topology would
//! have made of its calls.

mod against;
mod caps;
mod frames;
mod recording;

pub(crate) use against::compare;
pub use against::{Comparison, Divergence};
pub(crate) use frames::frames;
pub use frames::{Frame, FrameCall};
pub use reach_shared::journal::outcome::Verdict;
