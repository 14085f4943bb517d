//! A worker at work on one task: it asks the model, and sends the calls that the gate has allowed.
//!
//! The coordinator starts a [`WorkerActor`] with an [`Assignment`], which is all that the worker
//! has. Through it the worker sees a view of its own task, searches its own memories and cards, and
//! makes a [`Proposal`] whenever something has happened. It never writes to the journal itself.

mod actor;
mod assignment;
mod calls;
mod hooked_call;
mod planning;
mod proposal;

pub use actor::{WorkerActor, WorkerMessage};
pub use assignment::{Assignment, Ownership, RunLink};
pub use proposal::{Proposal, Receipt};
