//! The steps that the coordinator takes by itself, since they follow from the run's state alone.
//!
//! The gate and the verify phase are among them. They run here and not in a worker, so that no
//! other task's event can come between a verdict and its place in the journal.

use std::panic::{AssertUnwindSafe, catch_unwind};

use reach_shared::id::{CallId, TaskId};
use reach_shared::journal::event::{Payload, Verdict};
use reach_shared::journal::state::{Ledger, TaskState};
use reach_shared::panic_message;
use reach_shared::time::Millis;
use reach_worker::{Agent, Effect, Gated};
use tracing::info_span;

use super::resources::Resources;
use super::sequencer::Sequencer;
use super::workers::Spans;
use super::{controls, decide, earlier_drafts, once};
use crate::error::Error;

/// One step of a task that needs no worker.
enum TaskStep {
    /// The gate has given its verdict on a call.
    Checked { call: CallId, gated: Box<Gated> },
    /// These events follow, such as those of the verify phase.
    Events(Vec<Payload>),
}

/// Takes steps until none is left. It returns whether any of them concerns more than one task, in
/// which case every worker must look at its task again.
pub(super) async fn take_all(
    resources: &Resources,
    sequencer: &mut Sequencer,
    spans: &mut Spans,
) -> Result<bool, Error> {
    let mut concerns_others = false;
    loop {
        let next = decide::next_event(
            &resources.topology.file,
            &resources.agents,
            &sequencer.ledger(),
            resources.store.now(),
        );
        if let Some(event) = next {
            sequencer.record(event.task, event.payload);
            concerns_others = true;
            continue;
        }

        let next = next_task_step(resources, &sequencer.ledger(), spans);
        let Some((task, step)) = next else {
            return Ok(concerns_others);
        };
        match step {
            TaskStep::Checked { call, gated } => {
                let mut verdict = gated.verdict;
                // This comes first, since the earlier draft may hold the same `once` key.
                if matches!(verdict, Verdict::Held { .. }) {
                    let replace = earlier_drafts::replace(&resources.store, sequencer, task, call);
                    if Box::pin(replace).await? {
                        continue;
                    }
                }
                if let Some(key) = gated.once {
                    // Few calls have a key, so the future of every message should not have room for
                    // it.
                    verdict =
                        Box::pin(once::claim(resources, sequencer, task, call, &key, verdict))
                            .await?;
                }
                // This comes last, since a call that joins another adds nothing to a cap.
                if controls::concern(resources, sequencer, task, call, &verdict) {
                    verdict = Box::pin(controls::revise(resources, sequencer, task, call, verdict))
                        .await?;
                }
                sequencer.record(Some(task), Payload::CallChecked { call, verdict });
            }
            TaskStep::Events(events) => {
                for event in events {
                    sequencer.record(Some(task), event);
                }
            }
        }
    }
}

/// Runs something that evaluates the topology's rules, templates or schemas. A panic in one must
/// not cost the run the results that it has yet to store, so it becomes the event that stalls the
/// task.
pub(super) fn catch_panic<T>(
    resources: &Resources,
    evaluate: impl FnOnce() -> T,
) -> Result<T, Box<Payload>> {
    catch_unwind(AssertUnwindSafe(evaluate)).map_err(|panic| {
        let mut error = format!(
            "a rule, template or schema panicked: {}",
            panic_message(&*panic)
        );
        resources.topology.redactor.text(&mut error);
        Box::new(Payload::TaskStalled {
            reason: "panicked".into(),
            error,
        })
    })
}

/// The first task that has a step for the coordinator, with that step.
fn next_task_step(
    resources: &Resources,
    ledger: &Ledger,
    spans: &mut Spans,
) -> Option<(TaskId, TaskStep)> {
    let now = resources.store.now();
    for task in ledger.run.tasks.iter().filter(|task| task.ending.is_none()) {
        let Some(agent) = resources.agent_of(task) else {
            continue;
        };
        match catch_panic(resources, || step_of(agent, ledger, task, spans, now)) {
            Ok(None) => {}
            Ok(Some(step)) => return Some((task.node.id, step)),
            Err(stalled) => return Some((task.node.id, TaskStep::Events(vec![*stalled]))),
        }
    }
    None
}

fn step_of(
    agent: &Agent,
    ledger: &Ledger,
    task: &TaskState,
    spans: &mut Spans,
    now: Millis,
) -> Option<TaskStep> {
    let step = task.steps.len();
    for effect in agent.steps().next_effects(ledger, task, now) {
        match effect {
            Effect::Check(id) => {
                let call = task.call(id)?;
                let parent = spans.of(task.node.id, agent);
                let _span = info_span!(parent: parent, "act", step, tool = call.tool).entered();
                if let Some(request) = agent.gate().look_up(ledger, task, call, now) {
                    return Some(TaskStep::Events(vec![request]));
                }
                let gated = Box::new(agent.gate().check(ledger, task, call, now));
                return Some(TaskStep::Checked { call: id, gated });
            }
            Effect::Verify => {
                let parent = spans.of(task.node.id, agent);
                let _span = info_span!(parent: parent, "verify", step).entered();
                return Some(TaskStep::Events(agent.steps().verify(ledger, task, now)));
            }
            // These wait for a model, a tool or the clock, so they are the worker's.
            Effect::Plan
            | Effect::Judge
            | Effect::Wait(..)
            | Effect::Send(_)
            | Effect::Recover(_) => {}
        }
    }
    None
}
