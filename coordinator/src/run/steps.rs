//! What the coordinator journals by itself, since it follows from the run's state alone.

use std::panic::{AssertUnwindSafe, catch_unwind};

use reach_shared::id::{CallId, TaskId};
use reach_shared::journal::event::Payload;
use reach_shared::{panic_message, time};
use reach_worker::{Effect, Gated};
use tracing::info_span;

use super::actor::Run;
use super::decide;
use crate::Error;

enum Step {
    Checked(TaskId, CallId, Gated),
    Events(TaskId, Vec<Payload>),
}

impl Run {
    /// Says whether any of it concerns the workers of other tasks.
    pub(super) async fn take_own_steps(&mut self) -> Result<bool, Error> {
        let mut concerns_others = false;
        loop {
            let next = decide::next(
                &self.engine.topology.0.file,
                &self.engine.agents,
                &self.sequencer.ledger(),
                time::now(),
            );
            if let Some((task, payload)) = next {
                self.sequencer.record(task, payload);
                concerns_others = true;
                continue;
            }
            match self.step_of_a_task() {
                Some(Step::Checked(task, call, Gated { mut verdict, once })) => {
                    if let Some(once) = once {
                        verdict = Box::pin(self.hold_once(task, call, &once, verdict)).await?;
                    }
                    self.sequencer
                        .record(Some(task), Payload::CallChecked { call, verdict });
                }
                Some(Step::Events(task, events)) => events
                    .into_iter()
                    .for_each(|payload| self.sequencer.record(Some(task), payload)),
                None => return Ok(concerns_others),
            }
        }
    }

    fn step_of_a_task(&mut self) -> Option<Step> {
        let (ledger, now) = (self.sequencer.ledger(), time::now());
        ledger.run.tasks.iter().filter(|task| task.ending.is_none()).find_map(|task| {
            let (agent, id, step) = (self.engine.agents.agent(&task.node.worker)?, task.node.id, task.steps.len());
            let next = || {
                agent.steps().next_effects(&ledger, task, now).into_iter().find_map(|effect| match effect {
                    Effect::Check(call) => {
                        let call = task.call(call)?;
                        let _span =
                            info_span!(parent: self.spans.of(id, agent), "act", step, tool = call.tool).entered();
                        Some(Step::Checked(id, call.id, agent.gate().check(&ledger, task, call, now)))
                    }
                    Effect::Verify => {
                        let _span = info_span!(parent: self.spans.of(id, agent), "verify", step).entered();
                        Some(Step::Events(id, agent.steps().verify(&ledger, task, now)))
                    }
                    Effect::Plan | Effect::Judge | Effect::Wait(..) | Effect::Send(_) | Effect::Recover(_) => None,
                })
            };
            // Rules and templates run here. A panic in one must not cost the run the results that it has yet to store.
            catch_unwind(AssertUnwindSafe(next)).unwrap_or_else(|panic| {
                let mut error = format!("a rule, template or schema panicked: {}", panic_message(&*panic));
                self.engine.topology.0.redactor.text(&mut error);
                Some(Step::Events(id, vec![Payload::TaskStalled { reason: "panicked".into(), error }]))
            })
        })
    }
}
