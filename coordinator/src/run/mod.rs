//! The coordinator of one run, from the moment that the run has its turn until it ends or waits.
//!
//! [`coordinate`] starts the actor of `actor.rs`, which hands each message to the loop of
//! `coordinator.rs`. The other files each hold one of that loop's jobs:
//!
//! | File | Job |
//! |---|---|
//! | `sequencer.rs` | Numbers events, folds them into the run's state and queues them for the store |
//! | `decide.rs`, `steps.rs` | What follows from the state alone: plans, verdicts and endings |
//! | `workers.rs`, `link.rs` | Starts and restarts workers, each with a line to its own task |
//! | `proposals.rs` | Turns what workers report into events |
//! | `once.rs`, `joins.rs` | Keeps a write from being made twice |
//! | `controls.rs` | Holds a write to its caps and to the switch |
//! | `earlier_drafts.rs` | Withdraws an unconfirmed draft when a later one takes its place |
//! | `answers.rs` | Keeps a write's answer while the store cannot take it |
//! | `signals.rs` | Takes in decisions, cancels and take-overs |

mod actor;
mod answers;
mod controls;
mod coordinator;
mod decide;
mod earlier_drafts;
mod joins;
mod link;
mod message;
mod once;
mod proposals;
mod resources;
mod sequencer;
mod signals;
mod steps;
mod workers;

pub(crate) use actor::{Start, coordinate};
pub(crate) use answers::KeptAnswers;
pub(crate) use coordinator::Released;
pub(crate) use joins::CarryOn;
pub(crate) use resources::Resources;
