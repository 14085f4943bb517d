//! What another topology's gate would make of recorded calls.

use reach_shared::journal::event::{Ground, Payload, Verdict};
use reach_shared::journal::state::CallStage;
use reach_shared::json;
use reach_worker::Gated;
use serde::Serialize;
use serde_json::Value;

use super::{Inert, Rewind};
use crate::{Error, Journal, Topology};

/// The result of [`Journal::replay_against`].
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
    pub was: super::Verdict,
    /// The new one. It may be the same, with other bound arguments, permission or approver.
    pub now: super::Verdict,
    /// Why, as far as the gate says.
    pub why: String,
}

/// A verdict as callers see it, and its reason if it has one.
pub(super) fn describe(verdict: &Verdict) -> (super::Verdict, Option<&str>) {
    match verdict {
        Verdict::Refused { cause, .. } => (super::Verdict::Refused, Some(cause)),
        Verdict::Allowed(_) => (super::Verdict::Allowed, None),
        Verdict::Held { hold, .. } => (super::Verdict::Held, Some(&hold.why)),
        Verdict::Joined { .. } => (
            super::Verdict::Joined,
            Some("it is the same as an earlier write"),
        ),
        Verdict::Delegated { .. } => (super::Verdict::Delegated, None),
    }
}

fn difference(was: &Verdict, now: &Gated) -> Option<String> {
    // Who held a `once` key at the time is not on record, so a join is taken to stand while there is a key.
    let still_joined = matches!(was, Verdict::Joined { .. }) && now.once.is_some();
    let ((before, old_reason), (after, new_reason)) = (describe(was), describe(&now.verdict));
    match (was, &now.verdict, was.checked().zip(now.verdict.checked())) {
        _ if before != after && !still_joined => Some(new_reason.map_or_else(
            || format!("this no longer applies: {}", old_reason.unwrap_or("")),
            Into::into,
        )),
        (Verdict::Held { hold: old, .. }, Verdict::Held { hold: new, .. }, _)
            if old.approver != new.approver =>
        {
            Some(format!("the {} would approve it", new.approver))
        }
        (.., Some((old, new))) if !json::same(&old.args, &new.args) => {
            Some(format!("it would be sent with {}", new.args))
        }
        (.., Some((old, new))) if old.write != new.write => Some(format!(
            "it would count as a {}",
            if new.write { "write" } else { "read" }
        )),
        _ => None,
    }
}

impl Journal {
    /// Puts the calls of one recorded run, or of all, through another topology's gate. Each is judged in the state
    /// that was recorded for it, so one difference does not hide the next.
    pub async fn replay_against(
        &self,
        new: &Topology,
        run: Option<&str>,
    ) -> Result<Comparison, Error> {
        let runs = match run {
            Some(run) => vec![run.to_owned()],
            None => self.store.runs().all_runs().await?,
        };
        let (mut inert, mut comparison) = (
            Inert::new(new)?,
            Comparison {
                runs: runs.len() as u64,
                ..Comparison::default()
            },
        );
        for run in runs {
            let (mut rewind, events) = Rewind::start(&self.store, new, &run).await?;
            let agents = inert.agents_for(&events)?;
            for event in &events {
                if let Payload::CallChecked { call, verdict: was } = &event.payload
                    && let Some(task) = event.task.and_then(|task| rewind.ledger.run.task(task))
                    && let Some(call) = task
                        .call(*call)
                        .filter(|call| call.stage == CallStage::Proposed)
                {
                    let worker = &task.node.worker;
                    let now = match agents.agent(worker) {
                        Some(agent) => agent.gate().check(&rewind.ledger, task, call, event.at),
                        None => Verdict::Refused {
                            cause: format!("There is no worker `{worker}`."),
                            ground: Ground::NoSuchTool,
                        }
                        .into(),
                    };
                    comparison.calls += 1;
                    comparison
                        .divergences
                        .extend(difference(was, &now).map(|why| Divergence {
                            run: run.clone(),
                            worker: worker.clone(),
                            tool: call.tool.clone(),
                            args: call.args().clone(),
                            was: describe(was).0,
                            now: describe(&now.verdict).0,
                            why,
                        }));
                }
                rewind.apply(event).await?;
            }
        }
        Ok(comparison)
    }
}
