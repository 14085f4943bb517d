//! The questions that a run's coordinator asks about one worker's task.

use std::time::Duration;

use reach_shared::customer::CustomerKeys;
use reach_shared::journal::event::Payload;
use reach_shared::journal::state::{Call, Ledger, TaskState};
use reach_shared::time::Millis;
use reach_shared::topology::{Limits, Worker};

use super::effects::{Effect, Situation};
use super::observe::{Observed, Observer};
use super::resend;
use crate::learning::ralph::{self, Ralph};
use crate::tool::Toolbox;
use crate::verify::goal::Goal;
use crate::verify::verifier::{Criteria, Verifier};

/// Decides how one worker's tasks go on. Every method is pure.
#[derive(Clone, Copy)]
pub struct Steps<'a> {
    pub(crate) worker: &'a str,
    pub(crate) settings: &'a Worker,
    pub(crate) limits: &'a Limits,
    pub(crate) toolbox: &'a Toolbox,
    pub(crate) customer_keys: &'a CustomerKeys,
}

impl<'a> Steps<'a> {
    /// Returns what a task calls for now. A task that has ended or waits calls for nothing, and so
    /// needs no actor.
    pub fn next_effects(&self, ledger: &Ledger, task: &TaskState, now: Millis) -> Vec<Effect> {
        let situation = Situation {
            toolbox: self.toolbox,
            ledger,
            task,
            now,
        };
        situation.next_effects(|| self.unjudged(ledger, task, now).is_some())
    }

    /// Returns the events that follow from a task's last step. There are none while a model has yet
    /// to judge its answer.
    pub fn verify(&self, ledger: &Ledger, task: &TaskState, now: Millis) -> Vec<Payload> {
        let Some(verifier) = self.verifier(ledger, task, now) else {
            return Vec::new();
        };
        if task.is_ralph() {
            let ralph = Ralph {
                worker: self.worker,
                limits: self.limits,
                toolbox: self.toolbox,
            };
            return ralph.iterate(&verifier, ledger, task);
        }
        match verifier.verify() {
            Some(event) => vec![event],
            None => Vec::new(),
        }
    }

    /// Returns the answer of a task's last step, if a model must judge it and has not done so.
    pub fn unjudged(&self, ledger: &Ledger, task: &TaskState, now: Millis) -> Option<String> {
        let step = task.steps.last()?;
        if step.judged.is_some() || !Goal::of(self.settings, task).needs_a_judge() {
            return None;
        }
        if task.is_ralph() {
            return ralph::answer_in(&step.reply);
        }
        // A step with calls, or with a malformed answer, is verified without the judge.
        match self.verifier(ledger, task, now)?.verify() {
            Some(_) => None,
            None => Some(step.reply.text.clone()),
        }
    }

    /// Returns the event that an attempt at a call leads to: a result, another attempt, or a
    /// question for a person. `random` lies between 0 and 1, and spreads out the retries.
    pub fn observe(
        &self,
        ledger: &Ledger,
        task: &TaskState,
        call: &Call,
        observed: Observed,
        now: Millis,
        random: f64,
    ) -> Payload {
        // Only a declared tool gets a permit. Without its policy, a reply is as good as lost.
        let Some(tool) = self.toolbox.declared_for(call) else {
            return self.recover(ledger, call, now);
        };
        let observer = Observer {
            toolbox: self.toolbox,
            limits: self.limits,
            customer_keys: self.customer_keys,
            tool,
            ledger,
            task,
            call,
            now,
            random,
        };
        observer.observe(observed)
    }

    /// Returns the event for a call whose attempt nobody saw through, because of a crash, a panic
    /// or a stop.
    pub fn recover(&self, ledger: &Ledger, call: &Call, now: Millis) -> Payload {
        resend::recover(self.toolbox, ledger, call, now)
    }

    /// Returns how long one attempt at a call may take, if the call is to a declared tool.
    pub(crate) fn timeout_of(&self, call: &Call) -> Option<Duration> {
        let tool = self.toolbox.declared(&call.tool)?;
        Some(tool.timeout)
    }

    /// Returns `None` for a task that has not made a step yet.
    fn verifier(
        &self,
        ledger: &'a Ledger,
        task: &'a TaskState,
        now: Millis,
    ) -> Option<Verifier<'a>> {
        let criteria = Criteria {
            worker: self.worker,
            goal: Goal::of(self.settings, task),
            max_steps: self.limits.max_steps.get(),
            toolbox: self.toolbox,
        };
        Verifier::new(criteria, ledger, task, now)
    }
}
