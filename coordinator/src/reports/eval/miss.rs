//! Judges a case by its dialogue, and says what went otherwise than expected.

use reach_shared::customer::Customer;
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Ledger, RunState};
use reach_shared::time::Millis;
use reach_shared::topology::Topology;
use reach_store::History;
use reach_worker::Mismatch;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::case::Case;
use super::dialogue::{Dialogue, Turn};
use super::expectation::Unmet;
use crate::conversation::history;

/// A trial that did not meet its `expect`, or could not be played to its end.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::eval::{Case, Options};
/// use agent_reach::{Status, Topology};
///
/// # agent_reach::example::build("", async |builder| {
/// let topology = Topology::load("agents.toml")?;
/// let case = Case::new(&topology, customer("Refund A-1, 120"), "size(actions) == 1")?;
/// let report = builder.evaluate(&[case], Options::default(), |_| ()).await?;
/// let miss = &report.cases[0].misses[0];
/// assert_eq!(miss.status, Status::Waiting);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Miss {
    /// The status of the last turn.
    pub status: Status,
    /// Its answer.
    pub answer: String,
    /// Each call's tool and arguments.
    pub calls: Vec<String>,
    /// The run's error, why `expect` could not be evaluated, or why the trial broke off.
    pub error: Option<String>,
    /// The customer's conversation up to the end of this case.
    #[serde(default)]
    pub dialogue: Vec<Turn>,
    /// The parts of `expect` that failed. It is empty if the trial broke off, and was not judged.
    #[serde(default)]
    pub unmet: Vec<Unmet>,
    /// In a playback, what the recording had no answer to.
    #[serde(default)]
    pub mismatch: Option<Mismatch>,
}

/// What one case can see of its trial.
pub(super) struct Played<'a> {
    topology: &'a Topology,
    case: &'a Case,
    turns: Vec<&'a Turn>,
    /// The whole conversation's for a simulated customer, and else only the run that answered.
    runs: Vec<&'a RunState>,
    /// The place in `runs` of the one that answered last.
    latest: Option<usize>,
}

impl<'a> Played<'a> {
    pub(super) fn new(
        topology: &'a Topology,
        case: &'a Case,
        customer: &Customer,
        dialogue: &'a Dialogue,
    ) -> Self {
        let is_latest = |run: &&RunState| Some(&run.id) == dialogue.latest.as_ref();
        let runs = if case.is_simulated {
            dialogue.runs_of(customer, topology)
        } else {
            dialogue.runs.iter().filter(is_latest).collect()
        };
        Self {
            topology,
            case,
            turns: dialogue.turns_of(customer),
            latest: runs.iter().position(is_latest),
            runs,
        }
    }

    /// What went otherwise than expected, if anything.
    pub(super) fn judge(&self, now: Millis) -> Option<Miss> {
        let (Some(last), Some(latest)) = (self.turns.last(), self.latest) else {
            let error = "the simulated customer ended the conversation without a message";
            return Some(self.broken_off(error.into(), None));
        };
        let variables = self.variables(last);
        let ledger = self.ledger(latest);
        let mut facts = ledger.facts(now);
        for (name, value) in &variables {
            facts = facts.with(name, value);
        }
        let error = match self.case.expect.holds(&facts) {
            Ok(true) => return None,
            Ok(false) => last.error.clone(),
            Err(cause) => Some(cause),
        };
        Some(self.miss(error, self.case.expect.unmet(&facts), None))
    }

    /// The miss of a trial that could not go on, of which `expect` would say nothing true.
    pub(super) fn broken_off(&self, error: String, mismatch: Option<Mismatch>) -> Miss {
        self.miss(Some(error), Vec::new(), mismatch)
    }

    fn miss(&self, error: Option<String>, unmet: Vec<Unmet>, mismatch: Option<Mismatch>) -> Miss {
        let last = self.turns.last();
        let calls = self.runs.iter().flat_map(|run| run.calls());
        Miss {
            status: last.map_or(Status::Failed, |turn| turn.status),
            answer: last.map(|turn| turn.answer.clone()).unwrap_or_default(),
            calls: calls
                .map(|(_, call)| format!("{} {}", call.tool, call.args()))
                .collect(),
            error,
            dialogue: self.turns.iter().copied().cloned().collect(),
            unmet,
            mismatch,
        }
    }

    /// The variables that only `expect` has.
    fn variables(&self, last: &Turn) -> Vec<(&'static str, Value)> {
        let mut actions = Vec::new();
        let mut pending = Vec::new();
        for run in &self.runs {
            let outcome = run.outcome();
            actions.extend(outcome.actions);
            for item in outcome.pending {
                pending.push(json!({
                    "kind": item.kind,
                    "tool": item.tool,
                    "args": item.args,
                    "approver": item.approver,
                }));
            }
        }
        let answers = self.turns.iter().map(|turn| turn.answer.as_str());
        vec![
            ("status", json!(last.status)),
            ("reason", json!(last.reason.as_deref().unwrap_or(""))),
            ("answer", json!(last.answer)),
            ("answers", answers.collect()),
            ("turns", json!(self.turns.len())),
            ("actions", json!(actions)),
            ("pending", pending.into()),
        ]
    }

    fn ledger(&self, latest: usize) -> Ledger {
        let owned = |runs: &[&RunState]| runs.iter().copied().cloned().collect();
        let history = History {
            earlier: owned(&self.runs[..latest]),
            later: owned(&self.runs[latest + 1..]),
            beyond: Vec::new(),
        };
        history::ledger_of(self.topology, self.runs[latest].clone(), history)
    }
}
