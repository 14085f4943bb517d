//! A request with what is expected of it.

use reach_shared::journal::outcome::{Outcome, Status};
use reach_shared::journal::state::Ledger;
use reach_shared::topology::rule::{EVERYWHERE, Rule};
use reach_shared::{text, time};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::Error;
use crate::request::Request;
use crate::topology::Topology;

/// What `expect` reads besides the variables of every rule.
const OUTCOME_VARIABLES: [&str; 4] = ["status", "reason", "answer", "actions"];
/// A case that has no name of its own goes by this much of its input.
const NAME_CHARS: usize = 200;

/// A request, and a rule that its outcome must meet.
#[derive(Debug, Clone)]
pub struct Case {
    pub(super) name: String,
    pub(super) request: Request,
    expect: Rule,
}

/// A trial that did not meet its `expect`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Miss {
    /// The run's status.
    pub status: Status,
    /// Its answer.
    pub answer: String,
    /// Each call's tool and arguments.
    pub calls: Vec<String>,
    /// The run's error, or why `expect` could not be evaluated.
    pub error: Option<String>,
}

impl Case {
    /// `expect` is CEL over `status`, `reason`, `answer`, `actions` and the variables of every
    /// rule. Its `calls` are this run's alone.
    pub fn new(topology: &Topology, request: Request, expect: &str) -> Result<Self, Error> {
        topology.check_request(&request)?;
        let expect = Rule::try_from(expect.to_owned())
            .map_err(|cause| Error::Invalid(format!("`expect` is {cause}")))?;

        let mut known = OUTCOME_VARIABLES.to_vec();
        known.extend(EVERYWHERE);
        known.extend(topology.0.file.define.keys().map(String::as_str));
        for name in &expect.reads().variables {
            if !known.contains(&name.as_str()) {
                let fix = text::suggest(name, known);
                return Err(Error::Invalid(format!(
                    "`expect` has no variable `{name}`; {fix}"
                )));
            }
        }
        let name = text::head(&request.arrival.input, NAME_CHARS).into();
        Ok(Self {
            name,
            request,
            expect,
        })
    }

    /// Names it in the report. The default is the start of its input.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// What went otherwise than expected, if anything. `ledger` holds this case's run alone.
    pub(super) fn judge(&self, ledger: &Ledger, outcome: Outcome) -> Option<Miss> {
        let answer = outcome.answer.unwrap_or_default();
        let values = [
            json!(outcome.status),
            json!(outcome.reason.unwrap_or_default()),
            json!(answer),
            json!(outcome.actions),
        ];
        let mut facts = ledger.facts(time::now());
        for (name, value) in OUTCOME_VARIABLES.into_iter().zip(&values) {
            facts = facts.with(name, value);
        }
        let error = match self.expect.holds(&facts) {
            Ok(true) => return None,
            Ok(false) => outcome.error,
            Err(cause) => Some(cause),
        };
        let calls = ledger
            .run
            .calls()
            .map(|(_, call)| format!("{} {}", call.tool, call.args()))
            .collect();
        Some(Miss {
            status: outcome.status,
            answer,
            calls,
            error,
        })
    }
}
