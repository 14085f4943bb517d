//! A run's state, which is a pure fold over its events.
//!
//! Start with [`RunState::new`] and give each event to [`RunState::apply`], in order. The run
//! passes an event on to the [`TaskState`] that it concerns, and the task to the [`Call`]. The fold
//! reads no configuration and no clock, so the same events always give the same state, whether the
//! run is under way, resumed or replayed.
//!
//! A [`Ledger`] puts a run beside the others of its conversation. Rules and templates read it
//! through [`Facts`], and a worker through a [`TaskView`].

mod agreement;
mod call;
mod facts;
mod findings;
mod ledger;
mod numbered;
mod personal_values;
mod run;
mod task;
mod task_view;
mod turns;
mod view;

pub use agreement::{Agreement, Asked, covers, is_same_person, names_an_id};
pub use call::{Call, CallStage, Purpose};
pub use facts::Facts;
pub use findings::{Premise, SHOW_TOOL};
pub use ledger::Ledger;
pub use run::{OpenDraft, OpenItem, RunState};
pub use task::{Step, TaskState};
pub use task_view::{CustomerMessage, Draft, EarlierTurn, GivenTurn, RelatedTask, TaskView};
