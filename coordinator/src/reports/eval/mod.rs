//! Running test cases many times over, each time with a store and databases of its own.
//!
//! Make a [`Case`] for each request or simulated customer, and give them to
//! [`RuntimeBuilder::evaluate`](crate::RuntimeBuilder::evaluate).

mod case;
mod clauses;
mod dialogue;
mod expectation;
mod from_run;
mod miss;
mod options;
mod recording;
mod report;
mod trial;
mod trials;

pub use case::Case;
pub use dialogue::{CallMade, Turn};
pub use expectation::Unmet;
pub(crate) use from_run::cases_from_run;
pub use miss::Miss;
pub use options::{Mode, Options};
pub use reach_worker::{Canned, Difference, Mismatch};
pub use recording::Recording;
pub use report::{CaseReport, Report};
pub use trial::Trial;
pub(crate) use trials::evaluate;
