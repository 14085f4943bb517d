//! The gate itself, which takes a call through the checks in their order.

use reach_shared::journal::event::{Checked, Ground, Payload, Verdict};
use reach_shared::journal::state::{Call, Ledger, TaskState};
use reach_shared::json;
use reach_shared::privacy::stand_in_within;
use reach_shared::time::Millis;
use reach_shared::topology::Privacy;
use serde_json::Value;

use super::controls::Controls;
use super::permit::{self, Release};
use super::policy::PolicyCheck;
use super::proposal;
use super::verdict::{Gated, Refusal};
use crate::tool::{Kind, Toolbox};

/// Decides which of one worker's calls may run, and hands out the permits to send them.
#[derive(Clone, Copy)]
pub struct Gate<'a> {
    pub(crate) toolbox: &'a Toolbox,
    /// How much of a result `reach_read` returns at a time.
    pub(crate) page_chars: usize,
    /// Which personal values models are shown stand-ins for.
    pub(crate) privacy: &'a Privacy,
    /// Whether rules go by the facts that were last looked up, however long ago.
    pub(crate) takes_stale_facts: bool,
}

impl Gate<'_> {
    /// The same gate for trying an edit out before it is stored, when nothing can be looked up. It
    /// goes by the facts with which the draft was made.
    #[must_use]
    pub fn on_earlier_facts(self) -> Self {
        Self {
            takes_stale_facts: true,
            ..self
        }
    }

    /// Returns the event that begins the next lookup which a call needs before it is checked. There
    /// is none for a call that [`Gate::check`] will refuse anyway.
    pub fn look_up(
        &self,
        ledger: &Ledger,
        task: &TaskState,
        call: &Call,
        now: Millis,
    ) -> Option<Payload> {
        let tool = self.toolbox.declared(&call.tool)?;
        if tool.policy.facts.is_empty() {
            return None;
        }
        proposal::check_step(task, call).ok()?;
        let entry = proposal::find_tool(self.toolbox, task, call).ok()?;
        let unbound = proposal::unbound_arguments(entry, call).ok()?;
        let policy = PolicyCheck {
            toolbox: self.toolbox,
            tool,
            ledger,
            task,
            call,
            now,
        };
        let missing = policy.missing_fact(&unbound).ok()??;
        Some(missing.request(task, call))
    }

    /// Decides whether a call may run.
    ///
    /// This is pure. The run's sequencer calls it, so that no other task's events can come between
    /// the verdict and its place in the journal.
    pub fn check(&self, ledger: &Ledger, task: &TaskState, call: &Call, now: Millis) -> Gated {
        let Refusal { cause, mut ground } = match self.run_checks(ledger, task, call, now) {
            Ok(gated) => return gated,
            Err(refusal) => refusal,
        };
        // The audit shows a call to a tool that is not held as such, whichever check failed first.
        if self.toolbox.entry_for(call).is_none() {
            ground = Ground::NoSuchTool;
        }
        Verdict::Refused { cause, ground }.into()
    }

    /// What bounds a call with these final arguments beyond its run, if it is to a declared tool.
    /// The error is the verdict on a call whose rules give nothing usable.
    pub fn controls(
        &self,
        ledger: &Ledger,
        task: &TaskState,
        call: &Call,
        args: &Value,
        now: Millis,
    ) -> Option<Result<Controls, Box<Verdict>>> {
        let policy = PolicyCheck {
            toolbox: self.toolbox,
            tool: self.toolbox.declared(&call.tool)?,
            ledger,
            task,
            call,
            now,
        };
        let refused = |Refusal { cause, ground }| Box::new(Verdict::Refused { cause, ground });
        Some(policy.controls(args).map_err(refused))
    }

    /// Says where a call goes once its start has been journaled.
    pub fn release(&self, ledger: &Ledger, task: &TaskState, call: &Call) -> Release {
        permit::release(
            self.toolbox,
            self.page_chars,
            self.privacy,
            ledger,
            task,
            call,
        )
    }

    fn run_checks(
        &self,
        ledger: &Ledger,
        task: &TaskState,
        call: &Call,
        now: Millis,
    ) -> Result<Gated, Refusal> {
        proposal::check_step(task, call)?;
        let entry = proposal::find_tool(self.toolbox, task, call)?;
        let unbound = proposal::unbound_arguments(entry, call)?;

        match &entry.kind {
            Kind::Declared(tool) => {
                // Those of this conversation were replaced by their values when the reply came in.
                if self.privacy.masks()
                    && let Some(stand_in) = stand_in_within(&unbound)
                {
                    return Err(Refusal::mistake(format!(
                        "{stand_in} stands for nothing in this conversation. \
                         Copy such a value exactly, or ask the customer for it."
                    )));
                }
                let policy = PolicyCheck {
                    toolbox: self.toolbox,
                    tool,
                    ledger,
                    task,
                    call,
                    now,
                };
                if !self.takes_stale_facts
                    && let Some(missing) = policy.missing_fact(&unbound)?
                {
                    return Err(missing.refusal(call));
                }
                policy.run(&unbound)
            }
            Kind::Builtin(_) => {
                let checked = Checked {
                    args: unbound.into(),
                    write: false,
                    definition: String::new(),
                };
                Ok(Verdict::Allowed(checked).into())
            }
            Kind::Worker => {
                let task = json::text(&unbound["task"]).into_owned();
                Ok(Verdict::Delegated { task }.into())
            }
        }
    }
}
