//! A run's state: a pure fold over its events, which reads no configuration and no clock.

mod call;
mod facts;
mod run;
mod task;
mod task_view;
mod view;

pub use call::{Call, CallStage};
pub use facts::{Facts, Ledger};
pub use run::{OpenItem, RunState};
pub use task::{Step, TaskState};
pub use task_view::{CustomerMessage, Draft, EarlierTurn, GivenTurn, RelatedTask, TaskView};
