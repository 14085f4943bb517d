//! What another topology's gate would make of recorded calls. It lets a change of policy be tried
//! on real traffic before it goes live.

use reach_shared::id::RunId;
use reach_shared::journal::event::{Event, Ground, Payload, Verdict};
use reach_shared::journal::outcome;
use reach_shared::journal::state::{Call, CallStage, Ledger, TaskState};
use reach_shared::json;
use reach_shared::topology::{Approver, Topology};
use reach_store::Store;
use reach_worker::{Agents, Gated};
use serde::Serialize;
use serde_json::Value;

use super::caps::{self, StoppedCalls};
use super::recording::{self, OfflineAgents, Playback, kind_of};
use crate::error::Error;
use crate::records;

/// The result of [`Journal::replay_against`](crate::Journal::replay_against).
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::Topology;
///
/// # agent_reach::example::run("", async |runtime| {
/// runtime.run(customer("Refund A-1, 60")).await?;
/// let source = std::fs::read_to_string("agents.toml")?.replace("> 100", "> 50");
/// let stricter = Topology::parse(&source, "agents.toml")?;
/// let comparison = runtime.journal().replay_against(&stricter, None).await?;
/// assert_eq!(comparison.runs, 1);
/// assert_eq!(comparison.calls, 1);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The runs that were gone through.
    pub runs: u64,
    /// The calls that were put through the gate.
    pub calls: u64,
    /// Those that it would decide differently.
    pub divergences: Vec<Divergence>,
}

/// A recorded call that would be decided differently.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::replay::Verdict;
/// use agent_reach::Topology;
///
/// # agent_reach::example::run("", async |runtime| {
/// runtime.run(customer("Refund A-1, 60")).await?;
/// let source = std::fs::read_to_string("agents.toml")?.replace("> 100", "> 50");
/// let stricter = Topology::parse(&source, "agents.toml")?;
/// let comparison = runtime.journal().replay_against(&stricter, None).await?;
/// assert_eq!(comparison.divergences[0].was, Verdict::Allowed);
/// assert_eq!(comparison.divergences[0].now, Verdict::Held);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Divergence {
    /// Its run.
    pub run: String,
    /// Its worker.
    pub worker: String,
    /// Its tool.
    pub tool: String,
    /// The arguments as the model proposed them.
    pub args: Value,
    /// The recorded verdict.
    pub was: outcome::Verdict,
    /// The new one. It may be the same, with other bound arguments, permission or approver.
    pub now: outcome::Verdict,
    /// Why, as far as the gate says.
    pub why: String,
}

/// Puts the calls of one recorded run, or of all, through the gate of `new`.
pub(crate) async fn compare(
    store: &Store,
    new: &Topology,
    run: Option<&str>,
) -> Result<Comparison, Error> {
    let runs = match run {
        Some(run) => vec![run.to_owned()],
        None => store.runs().all_runs().await?,
    };
    let mut offline = OfflineAgents::new(new)?;
    let stopped = caps::stopped_by(store, new, &mut offline).await?;
    let mut comparison = Comparison::default();
    for run in runs {
        let run = RunId::from(run.as_str());
        let events = records::events(store, &run).await?;
        let agents = offline.for_run(&run, &events)?;
        let mut playback = Playback::new(store, new, &run);
        for event in &events {
            let ledger = &playback.ledger;
            check_again(new, agents, &stopped, ledger, event, &mut comparison);
            playback.apply(event).await?;
        }
        comparison.runs += 1;
    }
    Ok(comparison)
}

/// If an event is the first verdict on a call, compares it with the new gate's. `ledger` is the
/// state before the event.
fn check_again(
    new: &Topology,
    agents: &Agents,
    stopped: &StoppedCalls,
    ledger: &Ledger,
    event: &Event,
    comparison: &mut Comparison,
) {
    if let Payload::CallChecked { call, verdict: was } = &event.payload
        && let Some(task) = event.task.and_then(|task| ledger.run.task(task))
        && let Some(call) = task.call(*call)
        && call.stage == CallStage::Proposed
        && would_be_made(new, task, call)
    {
        let worker = &task.node.worker;
        let mut now = match agents.agent(worker) {
            Some(agent) => agent.gate().check(ledger, task, call, event.at),
            None => Gated::from(Verdict::Refused {
                cause: format!("There is no worker `{worker}`."),
                ground: Ground::NoSuchTool,
            }),
        };
        comparison.calls += 1;
        let why = match stopped.get(&(ledger.run.id.clone(), task.node.id, call.id)) {
            Some(stop) if stop.is_as_recorded => None,
            Some(stop) => {
                now.verdict = stop.verdict.clone();
                reason_of(&now.verdict).map(String::from)
            }
            None => difference(&but_for_the_switch(was), &now),
        };
        if let Some(why) = why {
            comparison.divergences.push(Divergence {
                run: ledger.run.id.to_string(),
                worker: worker.clone(),
                tool: call.tool.clone(),
                args: call.args().clone(),
                was: kind_of(was),
                now: kind_of(&now.verdict),
                why,
            });
        }
    }
}

/// The switch is no part of a topology, so a call that only it held counts as one that was allowed.
fn but_for_the_switch(was: &Verdict) -> Verdict {
    if let Verdict::Held { checked, hold } = was
        && let Some(switch) = &hold.switch
        && hold.why == switch.to_string()
    {
        return Verdict::Allowed(checked.clone());
    }
    was.clone()
}

/// Whether the new topology would have this call at all. It has no lookup for a fact that is gone.
fn would_be_made(new: &Topology, task: &TaskState, call: &Call) -> bool {
    let Some(purpose) = &call.purpose else {
        return true;
    };
    if let Some(served) = task.call(purpose.for_call)
        && let Some(tool) = new.file.tools.get(&served.tool)
        && let Some(fact) = tool.facts.get(&purpose.fact)
    {
        return fact.call == call.tool;
    }
    false
}

/// How the new verdict differs from the recorded one, if it does.
fn difference(was: &Verdict, now: &Gated) -> Option<String> {
    // Who held a `once` key at the time is not on record. So what was decided by the key is taken
    // to stand for as long as the tool has one.
    let stands_by_its_key = recording::met_its_key(was) && now.once.is_some();
    let now = &now.verdict;

    if kind_of(was) != kind_of(now) && !stands_by_its_key {
        return Some(match reason_of(now) {
            Some(reason) => reason.into(),
            None => format!("this no longer applies: {}", reason_of(was).unwrap_or("")),
        });
    }
    if let Verdict::Held { hold: old, .. } = was
        && let Verdict::Held { hold: new, .. } = now
        && old.awaited() != new.awaited()
    {
        let names: Vec<&str> = new.awaited().into_iter().map(Approver::as_str).collect();
        return Some(format!(
            "the {} would approve it",
            names.join(" and then the ")
        ));
    }
    let old = was.checked()?;
    let new = now.checked()?;
    if !json::same(&old.args, &new.args) {
        return Some(format!("it would be sent with {}", new.args));
    }
    if old.write != new.write {
        let kind = if new.write { "write" } else { "read" };
        return Some(format!("it would count as a {kind}"));
    }
    None
}

fn reason_of(verdict: &Verdict) -> Option<&str> {
    match verdict {
        Verdict::Refused { cause, .. } => Some(cause),
        Verdict::Held { hold, .. } => Some(&hold.why),
        Verdict::Joined { .. } => Some("it is the same as an earlier write"),
        Verdict::Allowed(_) | Verdict::Delegated { .. } => None,
    }
}
