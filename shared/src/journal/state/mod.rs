//! A run's state: a pure fold over its events, which reads no configuration and no clock.

mod call;
mod facts;
mod run;
mod task;
mod view;

pub use call::{Call, CallStage};
pub use facts::{Facts, Ledger};
pub use run::{OpenItem, RunState};
pub use task::{Step, TaskState};

/// The name under which the coordinator's own tasks run.
pub const COORDINATOR: &str = "coordinator";

/// Starts the name of every built-in tool.
pub const BUILTIN_PREFIX: &str = "reach_";
