//! Names what a task calls for next. Nothing here carries anything out.

use reach_shared::id::CallId;
use reach_shared::journal::state::{Call, CallStage, Ledger, Step, TaskState};
use reach_shared::time::Millis;
use reach_shared::topology::Permission;

use super::order::Ahead;
use super::resend::may_resend;
use crate::tool::Toolbox;

/// Something to do for a task.
///
/// The run's sequencer carries out `Check` and `Verify`, which are pure and may depend on other
/// tasks. The others take time, and need the task's worker.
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
    /// See a sent call through. Its reply has been lost, unless the attempt is still under way in
    /// this worker.
    Recover(CallId),
    /// Ask a model whether the last step's answer is borne out.
    Judge,
    /// Find out what follows from the step that has just ended.
    Verify,
}

/// A place in a worker where only one effect runs at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Slot {
    /// The task's request to a model.
    Step,
    /// The attempt at a call.
    Call(CallId),
    /// The wait before a call's next attempt.
    Wait(CallId),
}

impl Effect {
    /// Returns the slot that this effect runs in, or `None` if it is the sequencer's.
    pub(crate) fn slot(self) -> Option<Slot> {
        match self {
            Self::Plan | Self::Judge => Some(Slot::Step),
            Self::Send(call) | Self::Recover(call) => Some(Slot::Call(call)),
            Self::Wait(call, _) => Some(Slot::Wait(call)),
            Self::Check(_) | Self::Verify => None,
        }
    }
}

/// One task at one moment.
pub(super) struct Situation<'a> {
    pub toolbox: &'a Toolbox,
    pub ledger: &'a Ledger,
    pub task: &'a TaskState,
    pub now: Millis,
}

impl Situation<'_> {
    /// Returns what the task calls for. `needs_judging` is asked only once a step has ended.
    pub(super) fn next_effects(&self, needs_judging: impl FnOnce() -> bool) -> Vec<Effect> {
        // The nodes of a Ralph plan and the task that planned them take turns.
        if self.task.held_back || self.ledger.run.awaits_nodes(self.task) {
            return Vec::new();
        }

        let Some(step) = self.open_step() else {
            if self.may_go_on() {
                return vec![Effect::Plan];
            }
            return Vec::new();
        };

        let calls = self.task.calls_of(step);
        if calls.iter().any(|call| call.result().is_none()) {
            return self.next_for_calls(calls);
        }

        if !self.may_go_on() {
            Vec::new()
        } else if needs_judging() {
            vec![Effect::Judge]
        } else {
            vec![Effect::Verify]
        }
    }

    /// Returns the last step, if it has yet to be verified.
    fn open_step(&self) -> Option<&Step> {
        let step = self.task.steps.last()?;
        if step.finding.is_some() || self.task.ending.is_some() {
            return None;
        }
        Some(step)
    }

    /// Whether the task may start anything at all.
    fn is_active(&self) -> bool {
        self.task.ending.is_none()
            && self.task.stalled.is_none()
            && !self.ledger.draining
            && !self.ledger.run.cancelled()
    }

    /// Whether the task is active, and no limit has stopped its run.
    fn may_go_on(&self) -> bool {
        self.is_active() && self.ledger.run.stop.is_none()
    }

    /// Whether a call may be checked or sent. What a person has decided is carried out even after
    /// a limit has stopped the run, because it costs no tokens.
    fn may_start(&self, call: &Call) -> bool {
        if self.ledger.run.withholds(call) {
            return false;
        }
        let is_decided = call.approved_by.is_some() || call.decided_by.is_some();
        if is_decided {
            self.is_active()
        } else {
            self.may_go_on()
        }
    }

    /// Returns the effects of those calls of a step whose turn it is.
    fn next_for_calls(&self, calls: &[Call]) -> Vec<Effect> {
        // A draft holds up nothing, so once it is approved it may find later calls ahead of it.
        let mut ahead = Ahead::default();
        for call in calls.iter().filter(|call| self.is_in_flight(call)) {
            ahead.add(self.writes(call));
        }

        let mut effects = Vec::new();
        for call in calls {
            // Only a task that may go on follows a joined write to its result.
            if call.stage == CallStage::Joined && !call.joined_a_draft && self.may_go_on() {
                ahead.add(true);
            }
            let Some(effect) = self.next_for_call(call) else {
                continue;
            };
            if !matches!(call.stage, CallStage::Proposed | CallStage::Approved) {
                effects.push(effect);
                continue;
            }
            let is_write = self.writes(call);
            if ahead.lets_through(is_write) {
                effects.push(effect);
            }
            ahead.add(is_write);
        }
        effects
    }

    /// Whether a call has passed the gate, and is still to get its result. One that a stop has
    /// dropped never will, and must not keep an approved draft from being sent.
    fn is_in_flight(&self, call: &Call) -> bool {
        match call.stage {
            CallStage::Ready { .. } | CallStage::Sent => self.next_for_call(call).is_some(),
            CallStage::Unknown { .. } => true,
            _ => false,
        }
    }

    /// Whether a call changes anything. Before the gate has seen it, only its tool can say.
    fn writes(&self, call: &Call) -> bool {
        let tool = self.toolbox.declared(&call.tool);
        call.is_write() || tool.is_some_and(|tool| tool.permission > Permission::Read)
    }

    fn next_for_call(&self, call: &Call) -> Option<Effect> {
        let effect = self.next_for_stage(call, self.may_start(call))?;
        // A call comes to the gate only with its facts, and a lookup may start whenever it may.
        if effect == Effect::Check(call.id)
            && let Some(lookup) = call.fresh_lookups().last()
            && lookup.result().is_none()
        {
            return self.next_for_stage(lookup, true);
        }
        Some(effect)
    }

    fn next_for_stage(&self, call: &Call, may_start: bool) -> Option<Effect> {
        match call.stage {
            CallStage::Proposed | CallStage::Approved if may_start => Some(Effect::Check(call.id)),
            // A stop drops a read, but a write that has left is always seen through.
            CallStage::Sent if may_start || call.is_write() => Some(Effect::Recover(call.id)),
            CallStage::Ready { not_before } => {
                self.next_for_ready_call(call, not_before, may_start)
            }
            CallStage::Proposed | CallStage::Approved | CallStage::Sent => None,
            // These wait for a person, another call or another task, or else they are over.
            CallStage::Held { .. }
            | CallStage::Unknown { .. }
            | CallStage::Joined
            | CallStage::Delegated { .. }
            | CallStage::Settled(_) => None,
        }
    }

    /// Decides for a call that the gate has allowed, and that waits for its next attempt.
    fn next_for_ready_call(
        &self,
        call: &Call,
        not_before: Millis,
        may_start: bool,
    ) -> Option<Effect> {
        // A write that may have been applied is never just dropped. If it cannot be sent again, a
        // person must hear of it. During a shutdown that is left to the run's next owner, who may
        // be able to send it.
        if call.round.uncertain && !(may_start && may_resend(self.toolbox, call, self.now)) {
            if self.ledger.draining {
                return None;
            }
            return Some(Effect::Recover(call.id));
        }

        if !may_start {
            None
        } else if !self.toolbox.is_unchanged(call) {
            Some(Effect::Check(call.id))
        } else if self.now < not_before {
            Some(Effect::Wait(call.id, not_before))
        } else if call.needs_fresh_facts() {
            Some(Effect::Check(call.id))
        } else {
            Some(Effect::Send(call.id))
        }
    }
}
