//! What has been said and done so far in one trial.
//!
//! A turn is not a run. A customer's yes starts none, and carries the run of an earlier turn on. So
//! after each message all runs are read again, and what has changed in them belongs to that turn.

use reach_shared::customer::Customer;
use reach_shared::id::RunId;
use reach_shared::journal::event::Failure;
use reach_shared::journal::outcome::{Outcome, Status};
use reach_shared::journal::state::{Call, CallStage, RunState};
use reach_shared::text;
use reach_shared::topology::{Approver, Topology};
use reach_store::Store;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::Error;
use crate::records;

const RESULT_CHARS: usize = 300;

/// One message of the customer's, and what came of it.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::eval::{Case, Options};
/// use agent_reach::Topology;
///
/// # agent_reach::example::build("", async |builder| {
/// let topology = Topology::load("agents.toml")?;
/// let case = Case::new(&topology, customer("Refund A-1, 120"), "size(actions) == 1")?;
/// let report = builder.evaluate(&[case], Options::default(), |_| ()).await?;
/// let miss = &report.cases[0].misses[0];
/// assert_eq!(miss.dialogue[0].message, "Refund A-1, 120");
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Turn {
    /// What the customer wrote.
    pub message: String,
    /// The calls that it led to, and the earlier ones that it decided.
    pub calls: Vec<CallMade>,
    /// What the customer was told.
    pub answer: String,
    /// The status of the run that answered.
    pub status: Status,
    /// That run's reason, if it has one.
    pub reason: Option<String>,
    /// That run's error, if it has one.
    pub error: Option<String>,
}

/// A call as it stood at the end of a turn.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::eval::{Case, Options};
/// use agent_reach::Topology;
///
/// # agent_reach::example::build("", async |builder| {
/// let topology = Topology::load("agents.toml")?;
/// let case = Case::new(&topology, customer("Refund A-1, 120"), "size(actions) == 1")?;
/// let report = builder.evaluate(&[case], Options::default(), |_| ()).await?;
/// let miss = &report.cases[0].misses[0];
/// assert_eq!(miss.dialogue[0].calls[0].tool, "refund");
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallMade {
    /// The tool.
    pub tool: String,
    /// The arguments, bound ones included.
    pub args: Value,
    /// The start of its result, why it has failed, or whom it waits for.
    pub outcome: String,
}

/// The turns of one trial, and the runs behind them.
#[derive(Default)]
pub(super) struct Dialogue {
    /// Each turn, with the customer that its request named.
    turns: Vec<(Customer, Turn)>,
    /// All runs as they stand now, in order of arrival.
    pub runs: Vec<RunState>,
    /// The run that answered the latest turn.
    pub latest: Option<RunId>,
}

impl Dialogue {
    /// Adds the turn that has just come to this outcome.
    pub(super) async fn add(
        &mut self,
        store: &Store,
        speaker: Customer,
        message: String,
        outcome: Outcome,
    ) -> Result<(), Error> {
        let answering = RunId::from(outcome.run.as_str());
        if !self.runs.iter().any(|run| run.id == answering) {
            self.runs.push(RunState::new(answering.clone()));
        }
        let mut calls = Vec::new();
        for run in &mut self.runs {
            let now = records::load(store, &run.id).await?;
            calls.extend(changed_calls(run, &now));
            *run = now;
        }
        let turn = Turn {
            message,
            calls,
            answer: outcome.answer.unwrap_or_default(),
            status: outcome.status,
            reason: outcome.reason,
            error: outcome.error,
        };
        self.turns.push((speaker, turn));
        self.latest = Some(answering);
        Ok(())
    }

    /// The turns of this customer. Cases may put several customers into one conversation.
    pub(super) fn turns_of(&self, customer: &Customer) -> Vec<&Turn> {
        let mut turns = Vec::new();
        for (speaker, turn) in &self.turns {
            if is_one_person(speaker, customer) {
                turns.push(turn);
            }
        }
        turns
    }

    /// The runs of this customer.
    pub(super) fn runs_of(&self, customer: &Customer, topology: &Topology) -> Vec<&RunState> {
        let mut runs = Vec::new();
        for run in &self.runs {
            let speaker = topology.customer_keys.identify(&run.arrival.context);
            if is_one_person(&speaker, customer) {
                runs.push(run);
            }
        }
        runs
    }
}

fn is_one_person(before: &Customer, now: &Customer) -> bool {
    now == before || now.is_sign_in_of(before)
}

/// The calls of a run that are new, or have got further, since it stood as `before`.
fn changed_calls(before: &RunState, now: &RunState) -> Vec<CallMade> {
    let mut changed = Vec::new();
    for (task, call) in now.calls() {
        let earlier = before.call(task.node.id, call.id);
        if earlier.is_some_and(|earlier| earlier.stage == call.stage) {
            continue;
        }
        let known_lookups = earlier.map_or(0, |earlier| earlier.lookups.len());
        for call in call.with_lookups().skip(known_lookups) {
            changed.push(CallMade {
                tool: call.tool.clone(),
                args: call.args().clone(),
                outcome: outcome_of(call),
            });
        }
    }
    changed
}

fn outcome_of(call: &Call) -> String {
    match &call.stage {
        CallStage::Settled(result) => {
            let text = text::head(result.value.text(), RESULT_CHARS);
            match result.failure {
                None => text.to_owned(),
                Some(Failure::Refused) => format!("refused: {text}"),
                Some(Failure::Declined) => format!("declined: {text}"),
                Some(Failure::Rejected | Failure::Broken) => format!("failed: {text}"),
            }
        }
        CallStage::Held { hold, .. } => match hold.approver {
            Approver::Customer => "waits for the customer".to_owned(),
            _ => format!("waits for an operator: {}", hold.why),
        },
        CallStage::Unknown { error, .. } => format!("outcome unknown: {error}"),
        _ => "no result".to_owned(),
    }
}
