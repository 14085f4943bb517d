//! The Ralph loop, in which a worker plans hypotheses and has them tested.
//!
//! Each iteration is one model call that judges the hypotheses tested so far, reflects, and either
//! answers or revises the plan. The plan's nodes are tasks of the run, so acting on them needs no
//! gate, journal or resume of its own.
//!
//! `schema` says what the model is asked for, and `reply` reads what it said. `iteration` checks
//! that against the journal, and has `plan` make the plan's next version.

mod iteration;
mod plan;
mod reply;
mod schema;

pub(crate) use iteration::Ralph;
pub(crate) use reply::answer_in;
pub(crate) use schema::{GUIDE, Known, schema};
