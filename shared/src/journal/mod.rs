//! The record of a run: its events, the state that they fold into, and that state as callers see it.

#[allow(missing_docs)]
pub mod compact;
mod defaults;
#[allow(missing_docs)]
mod ending;
#[allow(missing_docs)]
pub mod event;
pub mod outcome;
#[allow(missing_docs)]
pub mod state;
#[allow(missing_docs)]
pub mod thought;
