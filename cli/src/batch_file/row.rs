//! What one line of a batch file may say, whichever format it is in.

use agent_reach::Depth;
use serde::Deserialize;
use serde_json::{Map, Value};

/// The names of the fields of [`Row`]. In a CSV file, any other column is a context value.
pub(super) const FIELDS: [&str; 8] = [
    "input",
    "context",
    "conversation",
    "worker",
    "untrusted",
    "depth",
    "expect",
    "id",
];

/// The further fields of a test case. In a batch, these columns are context values too.
pub(super) const CASE_FIELDS: [&str; 3] = ["customer", "max_turns", "canned"];

/// What a file's rows are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Batch,
    Cases,
}

/// One line of a file, before the command line's defaults are applied.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"input": "…"}"#)]
pub(super) struct Row {
    #[serde(default)]
    pub input: String,
    pub context: Option<Map<String, Value>>,
    pub conversation: Option<String>,
    pub worker: Option<String>,
    #[serde(default)]
    pub untrusted: bool,
    pub depth: Option<Depth>,
    pub id: Option<Value>,
    pub expect: Option<Value>,
    /// Who a simulated customer is, in place of an `input`.
    pub customer: Option<String>,
    pub max_turns: Option<u32>,
    pub canned: Option<Value>,
}

impl Row {
    /// Refuses fields that do not go together, or that would be ignored.
    pub(super) fn check(&self, purpose: Purpose) -> Result<(), &'static str> {
        let is_simulated = self.customer.is_some();
        let is_a_case = is_simulated || self.max_turns.is_some() || self.canned.is_some();
        if is_a_case && purpose == Purpose::Batch {
            Err("`customer`, `max_turns` and `canned` are only for `reach eval`")
        } else if is_simulated && !self.input.is_empty() {
            Err("a case has `input` or `customer`, and not both")
        } else if !is_simulated && self.max_turns.is_some() {
            Err("`max_turns` needs `customer`, since an `input` is one turn")
        } else if !is_simulated && self.input.is_empty() {
            Err("the request is empty, since it has no `input`")
        } else {
            Ok(())
        }
    }
}
