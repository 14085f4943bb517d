//! Records what models and tools say in one trial of an evaluation, and plays it back.
//!
//! | File | Job |
//! |---|---|
//! | `recorder.rs` | Adds to a trial's recording, or answers from it |
//! | `stored.rs` | What is kept of a trial |
//! | `request.rs` | Writes a model's request down in parts, and compares two |
//! | `aliases.rs` | Gives the ids of runs and drafts names that are the same in every trial |

mod aliases;
mod recorder;
mod request;
mod stored;

pub use recorder::{Mismatch, Recorder};
pub use request::Difference;
pub(crate) use stored::{RecordedCall, RecordedReply};
pub use stored::{RecordedListing, RecordedTrial};
