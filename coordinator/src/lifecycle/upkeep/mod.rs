//! What a runtime that stays up does by itself. Any number of runtimes may do it on one store.

mod chores;
mod notify;
pub(crate) mod outbox;
pub(crate) mod queue;
mod recovery;
mod retention;
mod schedule;
mod standing_goal;

pub(crate) use chores::keep_up;
pub(crate) use recovery::adopt;
pub(crate) use retention::sweep;
