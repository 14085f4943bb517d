//! Exit codes, and the failures that lead to them.
//!
//! A subcommand returns the code to exit with, or a [`Failure`] whose message `main` prints.
//! Scripts rely on the codes, which `docs/cli.md` lists.

use std::io;

use agent_reach::{Error, Outcome, Status, TopologyError};

pub(crate) const OK: u8 = 0;
pub(crate) const FAILED: u8 = 1;
/// The command line, the topology or an input file is wrong.
const WRONG_INPUT: u8 = 2;
const NEEDS_A_PERSON: u8 = 3;
const INCOMPLETE: u8 = 4;
/// This is what shells report for Ctrl-C.
pub(crate) const INTERRUPTED: u8 = 130;

/// What a subcommand returns. By default the value is its exit code.
pub(crate) type Result<T = u8> = std::result::Result<T, Failure>;

/// The code to exit with after a run that came to this outcome.
pub(crate) fn code(outcome: &Outcome) -> u8 {
    match outcome.status {
        Status::Done | Status::NeedsInput => OK,
        Status::Waiting | Status::Escalated => NEEDS_A_PERSON,
        Status::Incomplete => INCOMPLETE,
        Status::Queued | Status::Running => INTERRUPTED,
        _ => FAILED,
    }
}

/// Why a subcommand stopped short.
#[derive(Debug)]
pub(crate) struct Failure {
    /// It is empty if there is nothing to tell the user.
    pub message: String,
    pub code: u8,
}

impl Failure {
    /// The command was right, but could not be carried out.
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            code: FAILED,
        }
    }

    /// The user has to change the command line or a file.
    pub(crate) fn wrong_input(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            code: WRONG_INPUT,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Topology(_) | Error::Setup(_) | Error::Invalid(_) | Error::NotFound(_) => {
                WRONG_INPUT
            }
            Error::ShuttingDown => INTERRUPTED,
            _ => FAILED,
        };
        Self {
            message: error.to_string(),
            code,
        }
    }
}

impl From<TopologyError> for Failure {
    fn from(error: TopologyError) -> Self {
        Error::from(error).into()
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe {
            // The reader has seen enough, as with `| head`, and needs no message.
            Self::new("")
        } else {
            Self::new(error.to_string())
        }
    }
}
