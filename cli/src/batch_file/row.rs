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

/// One line of a file, before the command line's defaults are applied.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"input": "…"}"#)]
pub(super) struct Row {
    pub input: String,
    pub context: Option<Map<String, Value>>,
    pub conversation: Option<String>,
    pub worker: Option<String>,
    #[serde(default)]
    pub untrusted: bool,
    pub depth: Option<Depth>,
    pub id: Option<Value>,
    pub expect: Option<Value>,
}
