//! A request with what is expected of it.

use reach_shared::journal::state::{Ledger, RunState};
use reach_shared::topology::rule::{EVERYWHERE, Rule};
use reach_shared::{text, time};
use serde_json::{Value, json};

use super::Miss;
use crate::{Action, Error, Journal, Outcome, Request, Status, Topology};

/// What `expect` reads besides the variables of every rule.
const OUTCOME: [&str; 4] = ["status", "reason", "answer", "actions"];

/// A request, and a rule that its outcome must meet.
#[derive(Debug, Clone)]
pub struct Case {
    pub(super) name: String,
    pub(super) request: Request,
    expect: Rule,
}

impl Case {
    /// `expect` is CEL over `status`, `reason`, `answer`, `actions` and the variables of every rule. Its `calls` are
    /// this run's alone.
    pub fn new(topology: &Topology, request: Request, expect: &str) -> Result<Self, Error> {
        topology.check_request(&request)?;
        let expect = Rule::try_from(expect.to_owned())
            .map_err(|cause| Error::Invalid(format!("`expect` is {cause}")))?;
        let known = || {
            OUTCOME
                .iter()
                .chain(EVERYWHERE)
                .copied()
                .chain(topology.0.file.define.keys().map(String::as_str))
        };
        if let Some(name) = expect
            .reads()
            .variables
            .iter()
            .find(|name| !known().any(|known| known == *name))
        {
            return Err(Error::Invalid(format!(
                "`expect` has no variable `{name}`; {}",
                text::suggest(name, known())
            )));
        }
        Ok(Self {
            name: text::head(&request.0.input, 200).into(),
            request,
            expect,
        })
    }

    /// Names it in the report. The default is the start of its input.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..self
        }
    }

    /// `None` if the run is as expected.
    pub(super) fn judge(&self, ledger: &Ledger, outcome: Outcome) -> Option<Miss> {
        let (reason, answer) = (
            outcome.reason.as_deref().unwrap_or(""),
            outcome.answer.as_deref().unwrap_or(""),
        );
        let values = [
            json!(outcome.status),
            json!(reason),
            json!(answer),
            json!(outcome.actions),
        ];
        let alone = Ledger {
            earlier: Vec::new(),
            later: Vec::new(),
            ..ledger.clone()
        };
        let facts = OUTCOME
            .into_iter()
            .zip(&values)
            .fold(alone.facts(time::now()), |facts, (name, value)| {
                facts.with(name, value)
            });
        let error = match self.expect.holds(&facts) {
            Ok(true) => return None,
            Ok(false) => outcome.error,
            Err(cause) => Some(cause),
        };
        let call = |(_, call): (_, &reach_shared::journal::state::Call)| {
            format!("{} {}", call.tool, call.args())
        };
        Some(Miss {
            status: outcome.status,
            answer: answer.into(),
            calls: ledger.run.calls().map(call).collect(),
            error,
        })
    }
}

/// A line of a file of cases that expects a run's status and writes again.
fn line(run: &RunState) -> Value {
    let Outcome {
        status, actions, ..
    } = run.outcome();
    // JSON's values are also CEL's.
    let made = |Action { tool, args, .. }: &Action| {
        format!(
            " && actions.exists(a, a.tool == {} && a.args == {args})",
            json!(tool)
        )
    };
    let mut expect = format!(
        "status == '{status}' && size(actions) == {}{}",
        actions.len(),
        String::from_iter(actions.iter().map(made))
    );
    // A trial has nobody to decide, so it ends where this run first turned to a person.
    if !run.rulings.is_empty() {
        expect = "status in ['waiting', 'escalated']".into();
    }
    let mut line = json!(reach_shared::journal::event::Arrival {
        client: None,
        history: Vec::new(),
        ..run.arrival.clone()
    });
    (line["expect"], line["id"]) = (expect.into(), json!(run.id));
    line
}

impl Journal {
    /// A recorded run as lines for a file of cases: the earlier turns of its conversation, and then its own.
    pub async fn to_cases(&self, run: &str) -> Result<Vec<Value>, Error> {
        let run = self.load(run).await?;
        if matches!(
            run.status(),
            Status::Erased | Status::Queued | Status::Running
        ) {
            return Err(Error::Invalid(format!(
                "{} is {}, so it has no outcome to expect",
                run.id,
                run.status()
            )));
        }
        let history = self.topology.0.file.limits.history.get();
        let started = self
            .store
            .events()
            .events(&run.id)
            .await?
            .get(1)
            .map_or(0, |event| event.at);
        let (earlier, _) = self
            .store
            .conversations()
            .conversation_as_of(&run.id, history, started)
            .await?;
        let ledger =
            crate::conversation::history::ledger(&self.topology, run, (earlier, Vec::new()));
        Ok(ledger
            .runs()
            .filter(|run| run.arrival.reply.is_none())
            .map(line)
            .collect())
    }
}
