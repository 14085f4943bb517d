//! Running test cases many times over, each time with a store and databases of its own.
//!
//! Make a [`Case`] for each request, and give them to
//! [`RuntimeBuilder::evaluate`](crate::RuntimeBuilder::evaluate).

mod case;
mod recorded;
mod report;
mod trials;

pub use case::{Case, Miss};
pub(crate) use recorded::cases_from_run;
pub use report::{CaseReport, Report};
pub(crate) use trials::evaluate;
pub use trials::{Options, Trial};
