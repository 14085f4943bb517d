//! Turns a recorded run into cases, so that what went right once can be kept from going wrong.

use reach_shared::id::RunId;
use reach_shared::journal::event::Arrival;
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::RunState;
use reach_shared::topology::Topology;
use reach_store::Store;
use serde_json::{Value, json};

use crate::conversation::history;
use crate::error::Error;
use crate::records;

/// The lines for a file of cases: the customer's earlier turns, and then the run itself.
pub(crate) async fn cases_from_run(
    store: &Store,
    topology: &Topology,
    id: &RunId,
) -> Result<Vec<Value>, Error> {
    let run = records::load(store, id).await?;
    let status = run.status();
    if matches!(status, Status::Erased | Status::Queued | Status::Running) {
        return Err(Error::Invalid(format!(
            "{id} is {status}, so it has no outcome to expect"
        )));
    }
    if !has_text(&run) {
        return Err(Error::Invalid(format!(
            "{id} has no text from the customer, so it cannot be a case"
        )));
    }
    // The second event is the run's first start, and the turns count as they stood then.
    let events = store.events().all(id).await?;
    let started_at = events.get(1).map_or(0, |event| event.at);
    let ledger = history::ledger_as_of(store, topology, run, started_at).await?;

    let turns = ledger.earlier.iter().chain([&ledger.run]);
    Ok(turns.filter(|turn| has_text(turn)).map(line).collect())
}

/// A person's reply is a turn too, and so is a photo alone. Neither is a request that a trial can make.
fn has_text(turn: &RunState) -> bool {
    !turn.arrival.input.trim().is_empty()
}

fn line(run: &RunState) -> Value {
    // These are all the fields of a request that a case can have.
    let request = Arrival {
        input: run.arrival.input.clone(),
        context: run.arrival.context.clone(),
        conversation: run.arrival.conversation.clone(),
        worker: run.arrival.worker.clone(),
        untrusted: run.arrival.untrusted,
        depth: run.arrival.depth,
        ..Arrival::default()
    };
    let mut line = json!(request);
    line["expect"] = expectation(run).into();
    line["id"] = json!(run.id);
    line
}

/// A rule that asks for the run's status and its writes again.
fn expectation(run: &RunState) -> String {
    // A trial has nobody to decide, so it ends where this run first turned to a person.
    if !run.rulings.is_empty() {
        return "status in ['waiting', 'escalated']".into();
    }
    let outcome = run.outcome();
    let mut rule = format!(
        "status == '{}' && size(actions) == {}",
        outcome.status,
        outcome.actions.len()
    );
    for action in &outcome.actions {
        // JSON's values are also CEL's, so writing them as JSON quotes them rightly.
        let tool = json!(action.tool);
        rule += &format!(
            " && actions.exists(a, a.tool == {tool} && a.args == {})",
            action.args
        );
    }
    rule
}
