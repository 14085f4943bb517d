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

/// One of a [`FrameCall`]'s `verdicts`.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::replay::Verdict;
/// use agent_reach::Decision;
///
/// # agent_reach::example::run("", async |runtime| {
/// let waiting = runtime.run(customer("Refund A-1, 120")).await?;
/// let draft = &waiting.pending[0];
/// runtime.decide(&draft.id, Decision::approve()).await?;
/// let frames = runtime.journal().replay(&draft.run).await?;
/// assert_eq!(frames[0].calls[0].verdicts, [Verdict::Held, Verdict::Allowed]);
/// assert_eq!(Verdict::Held.as_str(), "held");
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::Verdict;
