//! Builds a [`Topology`](crate::Topology) in code, with typed tools and rules as closures.
//!
//! [`Topology::builder`](crate::Topology::builder) is the way in. The result is what a file would
//! have given: it has the same defaults and checks, and its calls pass the same gate. The common
//! keys have methods, and each builder's `set` takes any other key of `agents.toml`.
//!
//! A closure is evaluated inside the gate, so it must be quick, must change nothing, and must go by
//! its [`Variables`] alone. One that fails or panics is a rule that cannot be evaluated, which
//! counts against the call.

mod cap;
mod model;
mod stage;
mod table;
mod tool;
mod topology;
mod variables;
mod worker;

pub use cap::Cap;
pub use model::ModelBuilder;
pub use stage::StageBuilder;
pub use tool::ToolBuilder;
pub use topology::TopologyBuilder;
pub use variables::{PastCall, RuleError, Variables};
pub use worker::WorkerBuilder;
