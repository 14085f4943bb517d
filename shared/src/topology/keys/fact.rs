//! The keys of an entry of a tool's `facts`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::topology::expression::rule::Rule;

/// A read that the runtime makes before a tool's rules, and again after each approval.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `call` and `args`")]
pub struct Fact {
    /// The tool that is read. The worker need not list it, and its model is then not offered it.
    pub call: String,
    /// A rule for each argument. It may read `args`, and the facts above this one.
    #[serde(default)]
    pub args: IndexMap<String, Rule>,
}
