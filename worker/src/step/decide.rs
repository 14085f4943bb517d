//! Names a task's next effects.

use reach_shared::id::CallId;
use reach_shared::journal::state::{Call, CallStage, Ledger, TaskState};
use reach_shared::time::Millis;

use super::observe::may_resend;
use crate::tool::Toolbox;

/// Something to do for a task. The run's sequencer carries out `Check` and `Verify`, which are pure and may depend on
/// other tasks; the task's worker carries out the rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Ask the model for the next step.
    Plan,
    /// Put a call through the gate.
    Check(CallId),
    /// Back off until a moment.
    Wait(CallId, Millis),
    /// Make one attempt at a call.
    Send(CallId),
    /// See a sent call through. Unless its attempt is still under way in this worker, the reply has been lost.
    Recover(CallId),
    /// Ask a model whether the last step's answer is borne out.
    Judge,
    /// Find out what follows from the step that has just ended.
    Verify,
}

/// Only one effect runs in a slot at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Slot {
    Step,
    Call(CallId),
    Wait(CallId),
}

impl Effect {
    /// `None` for the sequencer's.
    pub(crate) fn slot(self) -> Option<Slot> {
        match self {
            Self::Plan | Self::Judge => Some(Slot::Step),
            Self::Send(call) | Self::Recover(call) => Some(Slot::Call(call)),
            Self::Wait(call, _) => Some(Slot::Wait(call)),
            Self::Check(_) | Self::Verify => None,
        }
    }
}

/// What a task calls for now. Nothing means that it has ended or waits, and needs no actor.
pub(super) fn next_effects(
    toolbox: &Toolbox,
    ledger: &Ledger,
    task: &TaskState,
    now: Millis,
    needs_judging: impl Fn() -> bool,
) -> Vec<Effect> {
    if task.held_back || ledger.run.awaits_nodes(task) {
        return Vec::new();
    }
    let awake = task.ending.is_none()
        && task.stalled.is_none()
        && !ledger.draining
        && !ledger.run.cancelled();
    let Some(step) = task
        .steps
        .last()
        .filter(|step| step.finding.is_none() && task.ending.is_none())
    else {
        return Vec::from_iter((awake && ledger.run.stop.is_none()).then_some(Effect::Plan));
    };
    let calls = task.calls_of(step);
    if calls.iter().all(|call| call.result().is_some()) {
        let next = || {
            if needs_judging() {
                Effect::Judge
            } else {
                Effect::Verify
            }
        };
        return Vec::from_iter((awake && ledger.run.stop.is_none()).then(next));
    }
    let effect = |call: &Call| {
        // What a person decided is carried out even after a limit has stopped the run: it costs no tokens.
        let decided = call.approved_by.is_some() || call.decided_by.is_some();
        next_for_call(
            toolbox,
            call,
            awake && (ledger.run.stop.is_none() || decided),
            ledger.draining,
            now,
        )
    };
    calls.iter().filter_map(effect).collect()
}

fn next_for_call(
    toolbox: &Toolbox,
    call: &Call,
    may_start: bool,
    draining: bool,
    now: Millis,
) -> Option<Effect> {
    match call.stage {
        CallStage::Proposed | CallStage::Approved => may_start.then_some(Effect::Check(call.id)),
        CallStage::Sent => (may_start || call.is_write()).then_some(Effect::Recover(call.id)),
        CallStage::Ready { .. }
            if call.round.uncertain && !(may_start && may_resend(toolbox, call, now)) =>
        {
            (!draining).then_some(Effect::Recover(call.id))
        }
        CallStage::Ready { .. } if !may_start => None,
        CallStage::Ready { .. } if !toolbox.is_unchanged(call) => Some(Effect::Check(call.id)),
        CallStage::Ready { not_before } if now < not_before => {
            Some(Effect::Wait(call.id, not_before))
        }
        CallStage::Ready { .. } => Some(Effect::Send(call.id)),
        CallStage::Held { .. }
        | CallStage::Unknown { .. }
        | CallStage::Joined
        | CallStage::Delegated { .. }
        | CallStage::Settled(_) => None,
    }
}
