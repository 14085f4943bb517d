//! What came of one attempt at a call.

use std::time::Duration;

use reach_shared::json;
use serde_json::Value;

/// The journal keeps a result whole up to this size, and its start beyond that.
pub(super) const MAX_RESULT_BYTES: usize = 8 << 20;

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
pub struct Attempt {
    /// The result, the body of an error, or our own account of it.
    pub(crate) value: Value,
    pub(crate) fault: Option<Fault>,
    /// `value` came from the backend, so `ok_when`, `retry_when` and `untrusted` apply.
    pub(crate) answered: bool,
    pub(crate) status: Option<u16>,
    pub(crate) retry_after: Option<Duration>,
}

impl Attempt {
    pub(super) fn answered(value: Value) -> Self {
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

    pub(super) fn failed(fault: Fault, error: impl Into<String>) -> Self {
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
    pub(super) fn of_bytes(bytes: &[u8]) -> Self {
        if bytes.len() > MAX_RESULT_BYTES {
            return Self::oversized(bytes);
        }
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}');
        Self::answered(json::parse(text).unwrap_or_else(|_| text.into()))
    }

    /// A result that is too large to keep, as the text of its start.
    pub(super) fn oversized(bytes: &[u8]) -> Self {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_RESULT_BYTES)]);
        Self::answered(
            format!("{start}\n[The rest was dropped: the result is larger than 8 MiB.]").into(),
        )
    }
}
