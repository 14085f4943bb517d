//! Applies what the topology says of a declared tool to one call: `choices`, `bind`, `deny_when`,
//! whatever holds it for someone's yes, and `once`.
//!
//! A rule that cannot be evaluated always counts against the call.

use std::sync::Arc;

use reach_shared::journal::event::{Checked, Verdict};
use reach_shared::journal::state::{Call, Facts, Ledger, TaskState};
use reach_shared::time::Millis;
use reach_shared::topology::Permission;
use reach_shared::topology::choices::Choices;
use reach_shared::topology::rule::Rule;
use serde_json::Value;

use super::controls::Controls;
use super::hold::HoldCheck;
use super::repeat::First;
use super::verdict::{Gated, OnceKey, Refusal};
use super::{export, repeat};
use crate::tool::{Declared, Toolbox};

/// One call to a declared tool, with all that the tool's rules may read.
pub(super) struct PolicyCheck<'a> {
    pub toolbox: &'a Toolbox,
    pub tool: &'a Declared,
    pub ledger: &'a Ledger,
    pub task: &'a TaskState,
    pub call: &'a Call,
    pub now: Millis,
}

impl PolicyCheck<'_> {
    /// Gives the verdict on a call whose `unbound` arguments fit the schema.
    pub(super) fn run(&self, unbound: &Value) -> Result<Gated, Refusal> {
        self.check_choices(unbound)?;
        let args = self.final_arguments(unbound)?;
        self.tool.vet(&args).map_err(Refusal::mistake)?;
        self.check_export()?;

        let facts = self.facts(&args);
        self.check_deny_rules(&facts)?;
        let hold_check = HoldCheck {
            toolbox: self.toolbox,
            tool: self.tool,
            ledger: self.ledger,
            call: self.call,
            unbound,
            args: &args,
            facts: &facts,
        };
        let controls = self.controls(&args)?;
        let hold = controls.await_approvers(self.call, hold_check.hold(self.now)?);
        let once = self.once_key(&facts)?;

        let checked = Checked {
            args: args.clone(),
            write: self.tool.permission > Permission::Read,
            definition: self.tool.definition.clone(),
        };
        if checked.write
            && !self.tool.policy.repeatable
            && let Some(first) = repeat::identical_write(self.ledger, self.task, self.call, &args)
            && !self.exports_other_rows(&first)
        {
            let verdict = Verdict::Joined {
                checked,
                first: first.id,
                to_draft: first.call.is_draft(),
            };
            return Ok(verdict.into());
        }
        let verdict = match hold {
            Some(hold) => Verdict::Held { checked, hold },
            None => Verdict::Allowed(checked),
        };
        Ok(Gated { verdict, once })
    }

    /// Returns the draft that a person has approved, if the approval still stands.
    ///
    /// An approval is for the exact call that the person saw, to the tool as it was then.
    fn approved_draft(&self) -> Option<&Checked> {
        let draft = self.call.checked.as_ref()?;
        if self.call.approved_by.is_some() && draft.definition == self.tool.definition {
            Some(draft)
        } else {
            None
        }
    }

    /// Returns the arguments that the tool would be called with.
    fn final_arguments(&self, unbound: &Value) -> Result<Arc<Value>, Refusal> {
        if let Some(draft) = self.approved_draft()
            && self.call.edited.is_none()
        {
            return Ok(draft.args.clone());
        }
        let args = self.bind(unbound)?;
        // Most calls come through unchanged, and their arguments are then kept in memory only once.
        if let Ok(proposed) = &self.call.proposed
            && **proposed == args
        {
            return Ok(proposed.clone());
        }
        Ok(args.into())
    }

    /// Adds the arguments that the runtime sets.
    fn bind(&self, unbound: &Value) -> Result<Value, Refusal> {
        let mut args = unbound.as_object().cloned().unwrap_or_default();
        for (name, rule) in &self.tool.policy.bind {
            let Some(value) = bound_value(rule, &self.facts(unbound)) else {
                return Err(Refusal::by_policy(format!(
                    "`{}` needs `{name}`, which only the system can supply, \
                     and it is not known here.",
                    self.tool.name
                )));
            };
            args.insert(name.clone(), value);
        }
        Ok(args.into())
    }

    fn check_choices(&self, unbound: &Value) -> Result<(), Refusal> {
        let choices = Choices::of(&self.tool.policy.choices, &self.facts(unbound))
            .map_err(|cause| self.cannot_evaluate(&cause))?;
        choices.check(unbound).map_err(|cause| {
            let name = &self.tool.name;
            Refusal::mistake(format!("The arguments for `{name}` are wrong: {cause}."))
        })
    }

    /// Refuses an export that has nothing to write yet.
    fn check_export(&self) -> Result<(), Refusal> {
        if let Some(export) = &self.tool.policy.export {
            export::source(export, self.ledger, self.task, self.call)?;
        }
        Ok(())
    }

    /// Whether this is an export of other rows than `first`, which has the same arguments.
    fn exports_other_rows(&self, first: &First<'_>) -> bool {
        let Some(export) = &self.tool.policy.export else {
            return false;
        };
        let run = &self.ledger.run;
        let Some(first_task) = run.task(first.id.task).filter(|_| first.id.run == run.id) else {
            return false;
        };
        let rows = |task, call| export::source(export, self.ledger, task, call).ok();
        rows(first_task, first.call) != rows(self.task, self.call)
    }

    fn check_deny_rules(&self, facts: &Facts<'_>) -> Result<(), Refusal> {
        for guard in &self.tool.policy.deny_when {
            let is_denied = guard
                .rule
                .holds(facts)
                .map_err(|cause| self.cannot_evaluate(&cause))?;
            if !is_denied {
                continue;
            }
            let cause = match &guard.message {
                Some(message) => message.clone(),
                None => format!(
                    "The policy forbids this call to `{}`: `{}`.",
                    self.tool.name,
                    guard.rule.source().trim()
                ),
            };
            return Err(Refusal::by_policy(cause));
        }
        Ok(())
    }

    /// Works out the call's share of each cap, and how many approvals it would need.
    pub(super) fn controls(&self, args: &Value) -> Result<Controls, Refusal> {
        Controls::of(self.tool, self.call, args, &self.facts(args), self.now)
            .map_err(|cause| self.cannot_evaluate(&cause))
    }

    fn once_key(&self, facts: &Facts<'_>) -> Result<Option<OnceKey>, Refusal> {
        let Some(once) = &self.tool.policy.once else {
            return Ok(None);
        };
        match once.key.value(facts) {
            Ok(value) => Ok(Some(OnceKey::new(&self.tool.name, &value, once.within.0))),
            Err(cause) => Err(self.cannot_evaluate(&cause)),
        }
    }

    fn cannot_evaluate(&self, cause: &str) -> Refusal {
        let name = &self.tool.name;
        Refusal::by_policy(format!("`{name}` is not allowed, because {cause}."))
    }

    /// Returns what rules may read, with these arguments as `args`.
    fn facts<'a>(&'a self, args: &'a Value) -> Facts<'a> {
        self.ledger
            .facts(self.now)
            .in_task(self.task)
            .with("args", args)
    }
}

/// Evaluates the rule of a bound argument, and returns `None` if that gives no usable value.
fn bound_value(rule: &Rule, facts: &Facts<'_>) -> Option<Value> {
    let value = rule.value(facts).ok()?;
    // An empty `customer_id` is a variable that the host did not set, and is nobody's id.
    let is_unset_context = value == "" && rule.reads().only_context.is_some();
    if value.is_null() || is_unset_context {
        return None;
    }
    Some(value)
}
