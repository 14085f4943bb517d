//! What came of one attempt at a call.
//!
//! Every backend reports in these terms. The worker's loop then reads the [`Fault`] to decide
//! whether to try again, tell the model, or ask a person.

use std::time::Duration;

use reach_shared::json;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The journal keeps a result whole up to this size, and only its start beyond that.
pub(super) const MAX_RESULT_BYTES: usize = 8 << 20;

/// How one attempt went wrong. The kinds differ in what may safely happen next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fault {
    /// The failure may pass, and the call provably had no effect. Even a write can be sent again.
    NotApplied,
    /// The failure may pass, but the call may have had its effect.
    Uncertain,
    /// The tool said no to these arguments.
    Rejected,
    /// The tool reported an error, which does not say how far it had got.
    Erred,
    /// Neither another attempt nor other arguments would help.
    Broken,
}

/// How one attempt went. The recording of an evaluation keeps it as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub struct Attempt {
    /// The result, the body of an error, or the runtime's own account of what went wrong.
    pub(crate) value: Value,
    /// How it went wrong, or `None` if it succeeded.
    pub(crate) fault: Option<Fault>,
    /// Whether `value` came from the tool, so that `ok_when`, `retry_when` and `untrusted` apply.
    pub(crate) answered: bool,
    /// Whether `value` is only the start of what the tool had.
    pub(crate) is_cut: bool,
    /// Whether `value` is made only of what the call itself said.
    pub(crate) is_echo: bool,
    /// The status of the reply, if it came over HTTP.
    pub(crate) status: Option<u16>,
    /// How long the service asked to be left alone.
    #[serde(skip)]
    pub(crate) retry_after: Option<Duration>,
    /// Whether the service turned the call away because too many have come.
    pub(crate) is_throttled: bool,
}

impl Attempt {
    /// The tool answered with `value`. One that is nested too deeply to handle is kept as text.
    pub(super) fn answered(mut value: Value) -> Self {
        if json::too_deep(&value) {
            value = Value::String(value.to_string());
        }
        Self {
            value,
            fault: None,
            answered: true,
            is_cut: false,
            is_echo: false,
            status: None,
            retry_after: None,
            is_throttled: false,
        }
    }

    /// The tool answered with `bytes`, which are read as JSON if they are that, and else as text.
    pub(super) fn of_bytes(bytes: &[u8]) -> Self {
        if bytes.len() > MAX_RESULT_BYTES {
            return Self::oversized(bytes);
        }
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}');
        // A text that is no JSON may have any number of commas.
        if let Some(end) = json::end_of_allowed_values(text)
            && serde_json::from_str::<IgnoredAny>(text).is_ok()
        {
            return Self::cut(&text[..end], json::TOO_MANY_VALUES);
        }
        Self::answered(json::parse_result(text).unwrap_or_else(|_| text.into()))
    }

    /// The tool answered with more than can be kept, so the result is the text of its start.
    pub(super) fn oversized(bytes: &[u8]) -> Self {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_RESULT_BYTES)]);
        Self::cut(&start, "the result is larger than 8 MiB")
    }

    fn cut(start: &str, why: &str) -> Self {
        let text = format!("{start}\n[The rest was dropped: {why}.]");
        Self {
            is_cut: true,
            ..Self::answered(text.into())
        }
    }

    /// Ends a backend's work that returns its result, or leaves early with a failed attempt.
    pub(super) fn of_result(result: Result<Value, Self>) -> Self {
        match result {
            Ok(value) => Self::answered(value),
            Err(failed) => failed,
        }
    }

    /// The call failed, and `error` is the runtime's own account of that.
    pub(super) fn failed(fault: Fault, error: impl Into<String>) -> Self {
        Self {
            value: Value::String(error.into()),
            fault: Some(fault),
            answered: false,
            is_cut: false,
            is_echo: false,
            status: None,
            retry_after: None,
            is_throttled: false,
        }
    }

    /// The call never left this process.
    pub(crate) fn not_sent(why: &str) -> Self {
        Self::failed(Fault::NotApplied, why)
    }

    /// No reply came within `timeout`, so nobody knows whether the call had its effect.
    pub(crate) fn timed_out(timeout: Duration) -> Self {
        Self::failed(Fault::Uncertain, format!("no reply within {timeout:?}"))
    }

    /// Returns this attempt with the same value, but as one that went wrong by `fault`.
    pub(super) fn with_fault(mut self, fault: Fault) -> Self {
        self.fault = Some(fault);
        self
    }

    /// Returns this attempt as one that was turned away because too many have come.
    pub(super) fn throttled(mut self, retry_after: Option<Duration>) -> Self {
        self.is_throttled = true;
        self.retry_after = self.retry_after.max(retry_after);
        self.with_fault(Fault::NotApplied)
    }

    /// Says whether it failed in a way that may pass.
    pub(super) fn is_transient_failure(&self) -> bool {
        matches!(self.fault, Some(Fault::NotApplied | Fault::Uncertain))
    }
}
