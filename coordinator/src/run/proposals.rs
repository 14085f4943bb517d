//! Turns what a worker reports into events.
//!
//! A worker acts on the state as it was a moment ago, so a proposal is taken only if it still
//! applies. Whatever needs the topology's rules or the rest of the run is decided here, such as
//! what a tool's reply means.

use reach_shared::id::{CallId, ItemId, TaskId};
use reach_shared::journal::event::{CallResult, Choice, Failure, Payload, Ruling};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, CallStage, Ledger, TaskState};
use reach_shared::time::Millis;
use reach_worker::{Agent, Effect, Proposal, Receipt, Release};

use super::controls;
use super::resources::Resources;
use super::sequencer::Sequencer;
use super::steps::catch_panic;
use crate::error::Error;

/// Records a proposal of a task's worker. There is no receipt if it no longer applies.
pub(super) async fn consider(
    resources: &Resources,
    sequencer: &mut Sequencer,
    task: TaskId,
    proposal: Proposal,
) -> Result<Option<Receipt>, Error> {
    let is_open = sequencer
        .ledger()
        .run
        .task(task)
        .is_some_and(|task| task.ending.is_none());
    if !is_open {
        return Ok(None);
    }
    let mut answered = None;
    let event = match proposal {
        Proposal::Recalled(recall) => Some(Payload::Recalled(recall)),
        Proposal::LookupFailed(error) => Some(Payload::TaskStalled {
            reason: "store_failed".into(),
            error,
        }),
        Proposal::DepthChosen { depth, why } => Some(Payload::DepthChosen { depth, why }),
        Proposal::ModelReplied {
            model,
            reply,
            duration_ms,
        } => Some(Payload::ModelReplied {
            model,
            reply: reply.into(),
            duration_ms,
        }),
        Proposal::Unanswered(unanswered) => Some(unanswered.into()),
        Proposal::AnswerJudged {
            model,
            missing,
            usage,
        } => Some(Payload::AnswerJudged {
            model,
            missing,
            usage,
        }),
        Proposal::OutOfTokens => {
            sequencer.stop(Status::Incomplete, "token_budget");
            return Ok(Some(Receipt::Recorded));
        }
        Proposal::StartCall(call) => return start_call(resources, sequencer, task, call).await,
        Proposal::Attempted(call, observed) => {
            answered = Some(call);
            let ledger = sequencer.ledger();
            match OwnCall::find(resources, &ledger, task, call) {
                Some(own) if own.call.stage == CallStage::Sent => {
                    let steps = own.agent.steps();
                    let observe = || {
                        steps.observe(
                            &ledger,
                            own.task,
                            own.call,
                            observed,
                            resources.store.now(),
                            fastrand::f64(),
                        )
                    };
                    Some(catch_panic(resources, observe).unwrap_or_else(|stalled| *stalled))
                }
                _ => None,
            }
        }
        Proposal::ReplyLost(call) => {
            let ledger = sequencer.ledger();
            match OwnCall::find(resources, &ledger, task, call) {
                Some(own) if own.calls_for(&ledger, Effect::Recover(call)) => Some(
                    own.agent
                        .steps()
                        .recover(&ledger, own.call, resources.store.now()),
                ),
                _ => None,
            }
        }
    };
    let Some(event) = event else {
        return Ok(None);
    };
    match answered {
        Some(call) => sequencer.record_answer(task, call, event),
        None => sequencer.record(Some(task), event),
    }
    Ok(Some(Receipt::Recorded))
}

/// A call of the task whose worker made the proposal.
struct OwnCall<'a> {
    agent: &'a Agent,
    task: &'a TaskState,
    call: &'a Call,
    now: Millis,
}

impl<'a> OwnCall<'a> {
    fn find(
        resources: &'a Resources,
        ledger: &'a Ledger,
        task: TaskId,
        call: CallId,
    ) -> Option<Self> {
        let task = ledger.run.task(task)?;
        Some(Self {
            agent: resources.agent_of(task)?,
            task,
            call: task.call(call)?,
            now: resources.store.now(),
        })
    }

    /// Whether the task calls for this effect now.
    fn calls_for(&self, ledger: &Ledger, effect: Effect) -> bool {
        self.agent
            .steps()
            .next_effects(ledger, self.task, self.now)
            .contains(&effect)
    }
}

/// Records that a call leaves, and gives its worker the permit. A call that needs no backend gets
/// its result here.
async fn start_call(
    resources: &Resources,
    sequencer: &mut Sequencer,
    task: TaskId,
    call: CallId,
) -> Result<Option<Receipt>, Error> {
    // The run may have been stopped since the worker looked.
    let is_due = {
        let ledger = sequencer.ledger();
        OwnCall::find(resources, &ledger, task, call)
            .is_some_and(|own| own.calls_for(&ledger, Effect::Send(call)))
    };
    if !is_due {
        return Ok(None);
    }
    let is_write = sequencer
        .ledger()
        .run
        .call(task, call)
        .is_some_and(Call::is_write);
    if is_write
        && let Some(stop) =
            Box::pin(controls::count_or_stop(resources, sequencer, task, call)).await?
    {
        sequencer.record(Some(task), stop);
        return Ok(Some(Receipt::Recorded));
    }
    sequencer.record(Some(task), Payload::CallStarted { call });

    let release;
    {
        let ledger = sequencer.ledger();
        let Some(own) = OwnCall::find(resources, &ledger, task, call) else {
            return Ok(None);
        };
        release = own.agent.gate().release(&ledger, own.task, own.call);
    }
    let result = match release {
        Release::Tool(permit) if is_write => {
            let commit = sequencer.commit();
            let once_stored = async { commit.owned().await.ok().map(|_| permit) };
            return Ok(Some(Receipt::Write(Box::pin(once_stored))));
        }
        Release::Tool(permit) => return Ok(Some(Receipt::Read(permit))),
        Release::Result(result) => result,
        Release::Withdraw(item) => Box::pin(withdraw(resources, sequencer, &item)).await?,
    };
    let finished = Payload::CallFinished {
        call,
        result: result.into(),
        duration_ms: 0,
    };
    sequencer.record(Some(task), finished);
    Ok(Some(Receipt::Recorded))
}

/// Withdraws a draft of one of the customer's earlier turns, unless it has been decided already.
async fn withdraw(
    resources: &Resources,
    sequencer: &Sequencer,
    item: &ItemId,
) -> Result<CallResult, Error> {
    let inbox = resources.store.inbox();
    let ruling = Ruling::new(Choice::Withdrawn, "customer");
    let is_withdrawn = inbox.decide(item, &ruling, None, None).await?;
    // Either way the draft is no longer open, and the model must not be told that it still waits.
    if let Some(decided) = inbox.load_decided(&item.run, resources.store.now()).await? {
        sequencer.update_earlier(decided);
    }
    if is_withdrawn {
        Ok(CallResult::ok("The draft is withdrawn, and will not run."))
    } else {
        Ok(CallResult::failed(
            Failure::Rejected,
            "It is too late: the draft has been decided.",
        ))
    }
}
