//! The keys that bound what a tool's writes add up to, and say how many people approve one.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::amount::Amount;
use crate::time::Period;
use crate::topology::expression::rule::Rule;

/// A limit on what a tool's writes add up to within a time, across all runs and nodes.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `name`, `most` and `within`"
)]
pub struct Cap {
    /// What the inbox calls it. A cap that is renamed starts from nothing.
    pub name: String,
    /// What a call adds, such as `args.amount`. Without it, each call counts as one.
    pub sum: Option<Rule>,
    /// The most that the writes may add up to.
    pub most: Amount,
    /// For how long a write counts.
    pub within: Period,
    /// Each value of this rule has a count of its own, such as `context.customer_id`.
    pub per: Option<Rule>,
    /// What becomes of a call that would take the count above `most`.
    #[serde(default)]
    pub then: OverCap,
}

/// What becomes of a call that does not fit a cap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OverCap {
    /// It waits for an operator.
    #[default]
    Approve,
    /// It is refused, whoever has approved it.
    Deny,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(
    dead_code,
    reason = "it only describes the two forms in the JSON Schema"
)]
pub(super) enum Approvals {
    Number(u32),
    Rule(Box<Rule>),
}

/// Reads a rule, or a whole number as the rule that always gives it.
pub(super) fn rule_or_number<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Rule>, D::Error> {
    let source = match Value::deserialize(from)? {
        Value::String(source) => source,
        Value::Number(number) if number.is_u64() => number.to_string(),
        _ => {
            return Err(D::Error::custom(
                "write a whole number, or a rule in quotes",
            ));
        }
    };
    Rule::try_from(source).map(Some).map_err(D::Error::custom)
}
