//! The record of a run.
//!
//! A run is an append-only list of [`event`]s, and nothing else is kept of it. Folding them gives
//! its [`state`], from which the coordinator and the workers decide what comes next. Callers see
//! that state in the shapes of [`outcome`].

pub mod compact;
pub mod controls;
mod defaults;
mod ending;
pub mod event;
pub mod outcome;
pub mod state;
pub mod thought;
pub mod watch;

#[cfg(test)]
mod tests;
