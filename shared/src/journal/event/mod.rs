//! The events of a run's journal, and the values that they hold.
//!
//! Start at [`Payload`], which lists all that can happen.
//!
//! Events are stored for good, as the JSON that serde derives here. So variants and optional
//! fields may be added, but nothing may be renamed, removed or given another shape.

pub(super) mod arrival;
pub(super) mod node;
pub(super) mod payload;
pub(super) mod result;
pub(super) mod ruling;
pub(super) mod step;
pub(super) mod verdict;

pub use arrival::{Arrival, Inherited};
pub use node::{Node, StageCall, StageRef};
pub use payload::{Event, Payload, VERSION, phase};
pub use result::{CallResult, Failure};
pub use ruling::{Choice, Ruling};
pub use step::{Finding, Recall};
pub use verdict::{Checked, Ground, Hold, Verdict};

pub use super::ending::{Ending, SUPERSEDED, Stop};
