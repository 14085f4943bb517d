//! The Ralph loop, in which a worker plans hypotheses and has them tested.
//!
//! Each iteration is one model call that judges the hypotheses tested so far, reflects, and either
//! answers or revises the plan. The plan's nodes are tasks of the run, so acting on them needs no
//! gate, journal or resume of its own. A node that is a call needs no model either.
//!
//! `guide` and `schema` say what the model is asked for, and `reply` reads what it said. `iteration`
//! checks that against the journal: `verdicts` its verdicts, `answer` its answer, and `plan` makes
//! the plan's next version. `limits` says when no further round may follow.

mod answer;
mod guide;
mod iteration;
mod limits;
mod plan;
mod reply;
mod schema;
mod verdicts;

pub(crate) use guide::{ABOUT_CARDS, ABOUT_PENDING_NODES, ABOUT_RESULTS, ABOUT_WATCHING, guide};
pub(crate) use iteration::Ralph;
pub(crate) use limits::is_last_round;
pub(crate) use reply::answer_in;
pub(crate) use schema::{Known, Offer, schema};
