//! Tools: what a worker holds, and the backends behind them.

mod builtin;
mod database;
mod declared;
mod http;
mod native;
mod sql;
mod toolbox;
mod web;

use std::time::Duration;

use reach_shared::json;
use serde_json::Value;

pub(crate) use builtin::Builtin;
pub(crate) use database::Databases;
pub(crate) use declared::{Connections, Declared};
pub use native::{Tool, ToolContext, ToolError};
pub(crate) use toolbox::{Entry, Kind, Toolbox};
pub(crate) use web::{Web, describe, read_up_to};

/// The journal keeps a result whole up to this size, and its start beyond that.
const MAX_RESULT_BYTES: usize = 8 << 20;

/// How one attempt went wrong. The kinds differ in what may safely happen next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// Transient, and provably without effect.
    NotApplied,
    /// Transient, and it may have had its effect.
    Uncertain,
    /// The tool said no to these arguments.
    Rejected,
    /// Neither another attempt nor other arguments would help.
    Broken,
}

/// How one attempt went.
#[derive(Debug)]
pub(crate) struct Attempt {
    /// The result, the body of an error, or our own account of it.
    pub value: Value,
    pub fault: Option<Fault>,
    /// `value` came from the backend, so `ok_when`, `retry_when` and `untrusted` apply.
    pub answered: bool,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
}

impl Attempt {
    fn answered(value: Value) -> Self {
        let value = if json::too_deep(&value) { value.to_string().into() } else { value };
        Self { value, fault: None, answered: true, status: None, retry_after: None }
    }

    fn failed(fault: Fault, error: impl Into<String>) -> Self {
        Self { value: error.into().into(), fault: Some(fault), answered: false, status: None, retry_after: None }
    }

    /// A result that is too large to keep, as the text of its start.
    fn oversized(bytes: &[u8]) -> Self {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_RESULT_BYTES)]);
        Self::answered(format!("{start}\n[The rest was dropped: the result is larger than 8 MiB.]").into())
    }
}
