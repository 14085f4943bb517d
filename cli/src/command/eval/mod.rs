//! `reach eval`: runs a file of test cases, and reports how they did.
//!
//! `cases` reads the input, `run` runs it and decides the exit code, `show` and `junit` report it,
//! and `saved` writes the files that flags ask for.

mod cases;
mod junit;
mod run;
mod saved;
mod show;

pub(super) use run::eval;
