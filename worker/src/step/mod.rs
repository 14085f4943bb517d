//! The loop's decisions. Each is a pure function of the journal's state; time and chance are handed in.

mod decide;
mod observe;
mod stall;
mod verify;

pub use decide::Effect;
pub(crate) use decide::Slot;
pub(crate) use observe::{Observer, recover};
pub(crate) use stall::repeats;
pub(crate) use verify::{CUT_OFF, Found, Verifier, judged_missing, parse_json};
