//! Splits a request into one versioned task tree, and gathers one answer from it.
//!
//! Everything here is a pure function of the topology, the run's state and the time. After each
//! event, the coordinator asks what follows from it:
//!
//! - [`revise()`] adds the tasks that can be added now, as the next version of the plan.
//! - [`report_back`] gives a planner the result of a task that it delegated.
//! - [`cut_short`] ends those parts of a Ralph plan that can lead nowhere.
//!
//! When nothing is left to do, [`gather()`] says how the run ends or what it waits for.

mod awaited_person;
mod delegate;
mod gather;
mod notice;
mod pipeline;
mod progress;
mod question;
mod ralph;
mod revise;
mod stage;
mod standing;
mod takeover;
mod unconfirmed;
mod writes;

#[cfg(test)]
mod tests;

pub(crate) use delegate::report_back;
pub(crate) use gather::gather;
pub(crate) use notice::put_to_the_customer;
pub(crate) use ralph::cut_short;
pub(crate) use revise::revise;
pub(crate) use takeover::{TAKEN_OVER, end_for_a_person, withhold_a_call};
pub(crate) use unconfirmed::{asked_again_by, end_if_replaced};
