//! What another topology's caps would have made of the recorded writes.
//!
//! A count spans runs, so all recorded writes are gone through in the order of time, whichever run
//! is being compared.

use std::collections::HashMap;

use reach_shared::amount::Amount;
use reach_shared::id::{CallId, RunId, TaskId};
use reach_shared::journal::event::{Payload, Verdict};
use reach_shared::time::Millis;
use reach_shared::topology::{Approver, Topology};
use reach_store::Store;
use reach_worker::Controls;

use super::recording::{self, OfflineAgents, Playback};
use crate::error::Error;
use crate::records;

/// Names a recorded call.
type CallKey = (RunId, TaskId, CallId);

/// A recorded call that the new gate lets through to its caps, as it was last checked.
struct CappedCall {
    key: CallKey,
    at: Millis,
    controls: Controls,
    /// The new gate's verdict, taking every yes that the call needs as given.
    allowed: Verdict,
    /// It was applied, or may have been.
    was_applied: bool,
    /// An operator approved it.
    was_approved: bool,
    /// It was never sent, and nothing but a cap would keep it from being sent now.
    would_be_sent: bool,
    /// A cap held it at the time too.
    was_held_by_a_cap: bool,
    was_refused: bool,
}

/// A call that one of the new caps holds or refuses.
pub(super) struct Stopped {
    pub verdict: Verdict,
    /// Whether it fared the same at the time.
    pub is_as_recorded: bool,
}

/// Such calls, by their run, task and number.
pub(super) type StoppedCalls = HashMap<CallKey, Stopped>;

/// The calls that the caps of `new` would have stopped.
pub(super) async fn stopped_by(
    store: &Store,
    new: &Topology,
    offline: &mut OfflineAgents,
) -> Result<StoppedCalls, Error> {
    let mut calls = Vec::new();
    if new.file.tools.values().any(|tool| !tool.caps.is_empty()) {
        for run in store.runs().all_runs().await? {
            calls.extend(capped_calls(store, new, offline, run.as_str().into()).await?);
        }
    }
    // A write is counted between its check and its start. So of two that raced, the winner's check
    // is never later than the loser's last one, while its start may be.
    calls.sort_by_key(|call| (call.at, !call.was_applied));

    let mut counts: HashMap<String, Vec<(Millis, Amount)>> = HashMap::new();
    let mut stopped = HashMap::new();
    for mut call in calls {
        for cap in &mut call.controls.caps {
            let count = counts.entry(cap.key.clone()).or_default();
            count.retain(|(at, _)| *at > call.at - cap.within_ms());
            cap.set_used(count.iter().map(|(_, adds)| *adds).sum());
        }

        let verdict = call.controls.apply(call.allowed);
        let is_counted = match verdict {
            Verdict::Allowed(_) => call.was_applied || call.would_be_sent,
            // Whoever approved it then is taken to approve it now.
            Verdict::Held { .. } => call.was_applied && call.was_approved,
            _ => false,
        };
        if is_counted {
            for cap in &call.controls.caps {
                counts
                    .entry(cap.key.clone())
                    .or_default()
                    .push((call.at, cap.adds));
            }
        }

        let is_as_recorded = match verdict {
            Verdict::Allowed(_) => continue,
            Verdict::Held { .. } => call.was_held_by_a_cap,
            _ => call.was_refused,
        };
        let stop = Stopped {
            verdict,
            is_as_recorded,
        };
        stopped.insert(call.key, stop);
    }
    Ok(stopped)
}

async fn capped_calls(
    store: &Store,
    new: &Topology,
    offline: &mut OfflineAgents,
    run: RunId,
) -> Result<Vec<CappedCall>, Error> {
    let events = records::events(store, &run).await?;
    let agents = offline.for_run(&run, &events)?;
    let mut playback = Playback::new(store, new, &run);
    let mut calls: Vec<CappedCall> = Vec::new();

    for event in &events {
        let ledger = &playback.ledger;
        if let Payload::CallChecked { call, verdict } = &event.payload
            && let Some(task) = event.task.and_then(|task| ledger.run.task(task))
            && let Some(call) = task.call(*call)
            && let Some(agent) = agents.agent(&task.node.worker)
            && new
                .file
                .tools
                .get(&call.tool)
                .is_some_and(|tool| !tool.caps.is_empty())
            && !recording::met_its_key(verdict)
        {
            let key = (run.clone(), task.node.id, call.id);
            let mut was_held_by_a_cap = match verdict {
                Verdict::Held { hold, .. } => hold.caps.iter().any(|cap| cap.over),
                _ => false,
            };
            if let Some(earlier) = calls.iter().position(|earlier| earlier.key == key) {
                was_held_by_a_cap |= calls.remove(earlier).was_held_by_a_cap;
            }

            let gate = agent.gate();
            let now = gate.check(ledger, task, call, event.at).verdict;
            if let Verdict::Allowed(checked) | Verdict::Held { checked, .. } = &now
                && let Some(Ok(controls)) =
                    gate.controls(ledger, task, call, &checked.args, event.at)
            {
                calls.push(CappedCall {
                    key,
                    at: event.at,
                    controls: controls.before_any_approval(),
                    allowed: Verdict::Allowed(checked.clone()),
                    was_applied: false,
                    was_approved: false,
                    would_be_sent: matches!(now, Verdict::Allowed(_)),
                    was_held_by_a_cap,
                    was_refused: false,
                });
            }
        }
        playback.apply(event).await?;
    }

    for capped in &mut calls {
        let (_, task, call) = capped.key;
        if let Some(call) = playback.ledger.run.call(task, call) {
            capped.was_applied = call.succeeded() || call.may_have_taken_effect();
            capped.was_approved = call.has_agreement_of(Approver::Operator);
            capped.would_be_sent &= call.attempts == 0;
            capped.was_refused = call.refused.is_some();
        }
    }
    Ok(calls)
}
