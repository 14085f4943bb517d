//! The part of an outcome that a customer may see.

use schemars::JsonSchema;
use serde::Serialize;

use super::run::Outcome;
use super::status::Status;
use crate::article::Source;

/// What a customer, or a model that acts for one, may see of a run.
///
/// It has no context, rule, error, argument or result of a tool. Those are in the [`Outcome`],
/// which is for the shop alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CustomerView {
    /// The run's id, by which the shop can look the rest up.
    pub run: String,
    /// Where it stands.
    pub status: Status,
    /// What the customer is told.
    pub answer: Option<String>,
    /// The help articles that the answer rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
}

impl Outcome {
    /// The part that may be passed on to the customer.
    pub fn for_customer(&self) -> CustomerView {
        CustomerView {
            run: self.run.clone(),
            status: self.status,
            answer: self.answer.clone(),
            sources: self.sources.clone(),
        }
    }
}
