//! Carries out what `step` decides. This is the only part of a worker that waits, reads the clock or draws lots.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::learning::shelves::{LookupError, Shelves};
use futures::future::BoxFuture;
use reach_shared::id::{CallId, ItemId, TaskId};
use reach_shared::journal::event::{Payload, Stop};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, Ledger, TaskState, TaskView};
use reach_shared::time;
use tokio::sync::{oneshot, watch};
use tracing::{Instrument, Span, info_span};

use crate::gate::Release;
use crate::model::{Answered, Prompter, Unanswered};
use crate::step::{Effect, Observed, Slot};
use crate::tool::Attempt;
use crate::{Agent, Recollection, telemetry};

/// Under a lease, a write leaves this soon after it was journaled, or not at all.
const SEND_WITHIN: Duration = Duration::from_secs(5);

/// What a worker asks of its run's sequencer.
#[derive(Debug)]
pub enum Proposal {
    /// Journal this event of the task.
    Record(Payload),
    /// Journal that this call is about to leave, unless the run has stopped meanwhile.
    Start(CallId),
    /// Withdraw an earlier run's draft, and journal the result as this call's.
    Withdraw(CallId, ItemId),
}

/// The sequencer's answer to a proposal that it took. One that it drops gets none.
pub enum Receipt {
    /// The events are part of the run's state.
    Recorded,
    /// They are, and nothing may happen until they are on disk too.
    Committing(BoxFuture<'static, bool>),
}

/// What a worker knows of its node's hold on the run.
pub trait Ownership: Send + Sync {
    /// Whether others may have taken the node for dead while it still runs.
    fn is_leased(&self) -> bool;
    /// Resolves once nobody else can have taken the node for dead.
    fn until_held(&self) -> BoxFuture<'_, ()>;
}

/// One task, and its worker's only ways to the rest of the run.
pub struct Assignment {
    /// The worker.
    pub agent: Arc<Agent>,
    /// The task.
    pub task: TaskId,
    /// The run's state, which only the sequencer changes.
    pub ledger: watch::Receiver<Ledger>,
    /// Hands a proposal to the sequencer.
    pub propose: Box<dyn Fn(Proposal, oneshot::Sender<Receipt>) + Send + Sync>,
    /// Where the worker's memories and cards are.
    pub store: Box<dyn Shelves>,
    /// Whose lease a write leaves under.
    pub owner: Arc<dyn Ownership>,
    /// The parent of the phases' spans.
    pub span: Span,
}

impl Assignment {
    fn look<R>(&self, at: impl FnOnce(&Ledger, &TaskState) -> R) -> R {
        let ledger = self.ledger.borrow();
        at(
            &ledger,
            ledger
                .run
                .task(self.task)
                .expect("a worker is only started for a task of the plan"),
        )
    }

    fn view<R>(&self, at: impl FnOnce(TaskView<'_>) -> R) -> R {
        self.look(|ledger, task| at(TaskView::new(ledger, task)))
    }

    fn look_at_call<R>(&self, call: CallId, at: impl FnOnce(&Ledger, &TaskState, &Call) -> R) -> R {
        self.look(|ledger, task| {
            at(
                ledger,
                task,
                task.call(call)
                    .expect("effects name calls of their own task"),
            )
        })
    }

    pub(crate) fn wanted(&self) -> Vec<(Slot, Effect)> {
        let effects =
            self.look(|ledger, task| self.agent.steps().next_effects(ledger, task, time::now()));
        effects
            .into_iter()
            .filter_map(|effect| Some((effect.slot()?, effect)))
            .collect()
    }

    /// Whether the sequencer took the proposal and, where that matters, stored it.
    async fn propose(&self, proposal: Proposal) -> bool {
        let (reply, receipt) = oneshot::channel();
        (self.propose)(proposal, reply);
        match receipt.await {
            Ok(Receipt::Recorded) => true,
            Ok(Receipt::Committing(commit)) => commit.await,
            Err(_) => false,
        }
    }

    async fn record(&self, payload: Payload) {
        self.propose(Proposal::Record(payload)).await;
    }

    /// The large futures are boxed, so that the small effects do not pay for them.
    pub(crate) async fn carry_out(&self, effect: Effect) {
        let step = self.look(|_, task| task.steps.len());
        match effect {
            Effect::Plan => {
                Box::pin(self.plan())
                    .instrument(info_span!("plan", step = step + 1))
                    .await
            }
            Effect::Wait(_, until) => tokio::time::sleep(time::duration(until - time::now())).await,
            Effect::Send(call) => Box::pin(self.send(call, step)).await,
            Effect::Recover(call) => {
                self.wait_out(call).await;
                self.record(self.look_at_call(call, |ledger, _, call| {
                    self.agent.steps().recover(ledger, call, time::now())
                }))
                .await;
            }
            Effect::Judge => {
                Box::pin(self.judge())
                    .instrument(info_span!("verify", step))
                    .await
            }
            Effect::Check(_) | Effect::Verify => {}
        }
    }

    async fn plan(&self) {
        let recalled = match Box::pin(self.recollect()).await {
            Ok(recalled) => recalled,
            // The task still calls for a plan, so this is tried again.
            Err(LookupError::Away(_)) => {
                return tokio::time::sleep(self.agent.limits.backoff.0).await;
            }
            Err(error) => {
                return self
                    .record(Payload::TaskStalled {
                        reason: "store_failed".into(),
                        error: error.to_string(),
                    })
                    .await;
            }
        };
        let now = time::now();
        let request = || self.view(|view| self.agent.prompter().request(view, &recalled, now));
        if let Some(Answered {
            model,
            reply,
            duration_ms,
        }) = self.ask(&request).await
        {
            self.record(Payload::ModelReplied {
                model,
                reply: reply.into(),
                duration_ms,
            })
            .await;
        }
    }

    /// Before a task's first step this searches, and settles its depth. Later it looks up what was found then.
    async fn recollect(&self) -> Result<Recollection, LookupError> {
        let learner = self.agent.learner();
        let recalled = if let Some(cue) = self.view(|view| learner.cue(view)) {
            let recalled = learner.recall(&*self.store, &cue).await?;
            if let Some(recall) = recalled.event() {
                self.record(Payload::Recalled(recall)).await;
            }
            recalled
        } else {
            let recall = self.view(|view| view.principal().task().recall.clone());
            Recollection::load(&*self.store, recall).await?
        };
        let record = if self.view(|view| learner.needs_track_record(view)) {
            self.store.own_record().await?
        } else {
            None
        };
        if let Some(choice) = self.view(|view| learner.choose_depth(view, &recalled, record)) {
            self.record(Payload::DepthChosen {
                depth: choice.depth,
                why: choice.why,
            })
            .await;
        }
        Ok(recalled)
    }

    async fn judge(&self) {
        let Some(unjudged) =
            self.look(|ledger, task| self.agent.steps().unjudged(ledger, task, time::now()))
        else {
            return;
        };
        let request = || self.view(|view| self.agent.prompter().judgement(view, &unjudged));
        if let Some(Answered { model, reply, .. }) = self.ask(&request).await {
            self.record(Payload::AnswerJudged {
                model,
                missing: crate::verify::verifier::judged_missing(&reply.text),
                usage: reply.usage,
            })
            .await;
        }
    }

    /// Asks the model, within the run's budget. If there is no reply, the reason has been journaled.
    async fn ask(&self, request: Prompter<'_>) -> Option<Answered> {
        let can_fold = self.view(|view| self.agent.prompter().can_fold(view));
        let mut asking = self
            .agent
            .route
            .ask(request, &self.agent.limits, &self.agent.redactor)
            .foldable(can_fold);
        loop {
            if self.look(|ledger, _| ledger.run.usage.tokens())
                >= self.agent.limits.max_run_tokens.get()
            {
                self.record(Payload::RunStopping(Stop {
                    status: Status::Incomplete,
                    reason: "token_budget".into(),
                }))
                .await;
                return None;
            }
            match asking.attempt().await {
                Ok(answered) => return Some(answered),
                Err(retried @ Unanswered::Retried { .. }) => self.record(retried.into()).await,
                Err(folded_or_stalled) => {
                    self.record(folded_or_stalled.into()).await;
                    return None;
                }
            }
        }
    }

    /// A node whose lease has lapsed may only be frozen, with its write still to leave or under way.
    async fn wait_out(&self, call: CallId) {
        let over_at = self.look_at_call(call, |_, _, call| {
            let timeout = self
                .agent
                .steps()
                .timeout_of(call)
                .filter(|_| self.owner.is_leased() && call.is_write())?;
            Some(call.last_sent_at + time::millis(SEND_WITHIN + timeout))
        });
        tokio::time::sleep(time::duration(over_at.map_or(0, |at| at - time::now()))).await;
    }

    async fn is_sure_to_own(&self, announced: Instant) -> bool {
        let renewed =
            tokio::time::timeout_at((announced + SEND_WITHIN).into(), self.owner.until_held());
        !self.owner.is_leased() || (renewed.await.is_ok() && announced.elapsed() < SEND_WITHIN)
    }

    async fn send(&self, call: CallId, step: usize) {
        let act = self.look_at_call(call, |_, _, call| info_span!("act", step, tool = call.tool));
        let is_write = self.look_at_call(call, |_, _, call| call.is_write());
        // An outage is not the tool's fault, and must not use its attempts up.
        if is_write {
            self.owner.until_held().await;
        }
        let announced = Instant::now();
        if !self
            .propose(Proposal::Start(call))
            .instrument(act.clone())
            .await
        {
            return;
        }
        let began = Instant::now();
        let observe = || {
            self.look_at_call(call, |_, _, call| {
                info_span!("observe", step, tool = call.tool)
            })
        };
        match self.look_at_call(call, |ledger, task, call| {
            self.agent.gate().release(ledger, task, call)
        }) {
            Release::Tool(permit) => {
                let may_leave = !is_write || self.is_sure_to_own(announced).await;
                let span = act.in_scope(|| telemetry::tool(permit.tool_name(), permit.args()));
                let attempt = if may_leave {
                    permit
                        .send(&self.agent.redactor)
                        .instrument(span.clone())
                        .await
                } else {
                    Attempt::not_sent("this node could not be sure that it still owns the run")
                };
                telemetry::tool_ended(
                    span,
                    &attempt.value,
                    attempt.fault.is_some(),
                    attempt.status,
                );
                drop(act);
                let (duration_ms, now, random) =
                    (time::millis(began.elapsed()), time::now(), fastrand::f64());
                let observed = async {
                    let observed = self.look_at_call(call, |ledger, task, call| {
                        self.agent.steps().observe(
                            ledger,
                            task,
                            call,
                            Observed {
                                attempt,
                                duration_ms,
                            },
                            now,
                            random,
                        )
                    });
                    self.record(observed).await;
                };
                observed.instrument(observe()).await;
            }
            Release::Result(result) => {
                self.record(Payload::CallFinished {
                    call,
                    result: result.into(),
                    duration_ms: 0,
                })
                .instrument(observe())
                .await
            }
            Release::Withdraw(item) => drop(
                self.propose(Proposal::Withdraw(call, item))
                    .instrument(observe())
                    .await,
            ),
        }
    }
}
