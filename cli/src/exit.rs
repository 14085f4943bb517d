//! Exit codes, and the failures that lead to them.

use agent_reach::{Error, Outcome, Status, TopologyError};

pub(crate) const OK: u8 = 0;
pub(crate) const FAILED: u8 = 1;
/// A wrong command line, topology or input file.
pub(crate) const WRONG_INPUT: u8 = 2;
const NEEDS_A_PERSON: u8 = 3;
const INCOMPLETE: u8 = 4;
/// What shells report for Ctrl-C.
pub(crate) const INTERRUPTED: u8 = 130;

pub(crate) type Result<T = u8> = std::result::Result<T, Failure>;

pub(crate) fn code(outcome: &Outcome) -> u8 {
    match outcome.status {
        Status::Done | Status::NeedsInput => OK,
        Status::Waiting | Status::Escalated => NEEDS_A_PERSON,
        Status::Incomplete => INCOMPLETE,
        Status::Queued | Status::Running => INTERRUPTED,
        _ => FAILED,
    }
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub message: String,
    pub code: u8,
}

impl Failure {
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

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        // The reader has seen enough, as with `| head`, and needs no message.
        let message = if error.kind() == std::io::ErrorKind::BrokenPipe {
            String::new()
        } else {
            error.to_string()
        };
        Self {
            message,
            code: FAILED,
        }
    }
}
