//! Tools: what a worker holds, and the backends behind them.

mod builtin;
mod chat;
mod command;
mod connections;
mod declared;
#[cfg(feature = "email")]
mod email;
mod export;
mod http;
#[cfg_attr(not(feature = "mcp"), path = "mcp/absent.rs")]
mod mcp;
mod native;
mod process;
mod sql;
mod toolbox;
mod web;

use std::time::Duration;

pub(crate) use builtin::Builtin;
pub(crate) use chat::{ChatTool, sign};
pub(crate) use connections::Connections;
pub(crate) use declared::Declared;
use futures::future::BoxFuture;
pub(crate) use http::exchange;
pub(crate) use mcp::Servers;
pub use native::{Tool, ToolContext, ToolError};
use reach_shared::json;
use reach_shared::topology::rule::Variables;
use reach_shared::topology::template::Template;
use serde_json::Value;
pub(crate) use toolbox::{Entry, Kind, Toolbox};
pub(crate) use web::{Web, describe, header_map, read_up_to};

use crate::gate::Permit;

/// The journal keeps a result whole up to this size, and its start beyond that.
const MAX_RESULT_BYTES: usize = 8 << 20;

/// What carries one tool's calls out.
trait ToolBackend: Send + Sync {
    /// Refuses arguments that fit the schema but that it cannot carry. An error is worded for the model.
    fn vet(&self, _args: &Value) -> Result<(), String> {
        Ok(())
    }

    /// One attempt. It is dropped at the tool's timeout, and its outcome is then unknown.
    fn call<'a>(&'a self, permit: &'a Permit) -> BoxFuture<'a, Attempt>;
}

/// A backend gives up by this share of the timeout while it still knows that nothing has been applied.
fn early(timeout: Duration) -> tokio::time::Instant {
    tokio::time::Instant::now() + timeout.mul_f64(0.9)
}

/// One part of a message: its template filled in, or else the argument of its name.
fn message_part(part: &str, template: Option<&Template>, args: &Value) -> Result<String, String> {
    struct Args<'a>(&'a Value);
    impl Variables for Args<'_> {
        fn get(&self, _: &str) -> Result<Option<Value>, String> {
            Ok(Some(self.0.clone()))
        }

        fn now(&self) -> i64 {
            0
        }
    }
    let text = match (template, &args[part]) {
        (Some(template), _) => template
            .render(&Args(args))
            .map_err(|cause| format!("`{part}`: {cause}."))?,
        (None, given) => Vec::from_iter(json::leaves(given).map(json::text)).join(", "),
    };
    Some(text)
        .filter(|text| !text.trim().is_empty())
        .ok_or_else(|| format!("`{part}` must not be empty."))
}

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
        let value = if json::too_deep(&value) {
            value.to_string().into()
        } else {
            value
        };
        Self {
            value,
            fault: None,
            answered: true,
            status: None,
            retry_after: None,
        }
    }

    fn failed(fault: Fault, error: impl Into<String>) -> Self {
        Self {
            value: error.into().into(),
            fault: Some(fault),
            answered: false,
            status: None,
            retry_after: None,
        }
    }

    pub(crate) fn not_sent(why: &str) -> Self {
        Self::failed(Fault::NotApplied, why)
    }

    /// JSON where it is that, and otherwise text.
    fn of_bytes(bytes: &[u8]) -> Self {
        if bytes.len() > MAX_RESULT_BYTES {
            return Self::oversized(bytes);
        }
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}');
        Self::answered(json::parse(text).unwrap_or_else(|_| text.into()))
    }

    /// A result that is too large to keep, as the text of its start.
    fn oversized(bytes: &[u8]) -> Self {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_RESULT_BYTES)]);
        Self::answered(
            format!("{start}\n[The rest was dropped: the result is larger than 8 MiB.]").into(),
        )
    }
}
