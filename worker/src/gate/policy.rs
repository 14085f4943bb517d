//! Applies what the topology says of a declared tool to one call: `choices`, `bind`, `deny_when`,
//! whatever holds it for someone's yes, and `once`.
//!
//! A rule that cannot be evaluated always counts against the call.

use std::sync::Arc;

use reach_shared::journal::event::{Checked, Verdict};
use reach_shared::journal::state::{Call, Facts, Ledger, TaskState, TaskView};
use reach_shared::time::Millis;
use reach_shared::topology::Permission;
use reach_shared::topology::choices::Choices;
use reach_shared::topology::rule::Rule;
use serde_json::Value;

use super::controls::Controls;
use super::facts::{self, Missing};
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
        let of_a_lookup =
            facts::arguments_from_the_model(self.toolbox, self.view(), self.call, unbound);
        let hold_check = HoldCheck {
            toolbox: self.toolbox,
            tool: self.tool,
            ledger: self.ledger,
            call: self.call,
            unbound: of_a_lookup.as_ref().unwrap_or(unbound),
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

    /// Returns the first of the tool's `facts` that has yet to be looked up.
    pub(super) fn missing_fact(&self, unbound: &Value) -> Result<Option<Missing<'_>>, Refusal> {
        if self.tool.policy.facts.is_empty() {
            return Ok(None);
        }
        self.check_choices(unbound)?;
        let args = match self.approved_draft() {
            Some(draft) => draft.args.clone(),
            None => {
                let needs_no_fact = |rule: &Rule| !self.view().reads(rule, "facts");
                self.bind(unbound, needs_no_fact)?.into()
            }
        };
        facts::first_missing(self.toolbox, self.tool, self.call, &self.facts(&args))
    }

    /// Returns the draft that a person has approved as it is, if the approval still stands.
    ///
    /// An approval is for the exact call that the person saw, to the tool as it was then.
    fn approved_draft(&self) -> Option<&Checked> {
        let draft = self.call.checked.as_ref()?;
        let is_approved = self.call.approved_by.is_some() && !self.call.has_unchecked_edit();
        if is_approved && draft.definition == self.tool.definition {
            Some(draft)
        } else {
            None
        }
    }

    /// Returns the arguments that the tool would be called with.
    fn final_arguments(&self, unbound: &Value) -> Result<Arc<Value>, Refusal> {
        if let Some(draft) = self.approved_draft() {
            return Ok(draft.args.clone());
        }
        let args = self.bind(unbound, |_| true)?;
        // Most calls come through unchanged, and their arguments are then kept in memory only once.
        if let Ok(proposed) = &self.call.proposed
            && **proposed == args
        {
            return Ok(proposed.clone());
        }
        Ok(args.into())
    }

    /// Adds the arguments that the runtime sets, as far as `is_due` holds of their rules.
    fn bind(&self, unbound: &Value, is_due: impl Fn(&Rule) -> bool) -> Result<Value, Refusal> {
        let mut args = unbound.as_object().cloned().unwrap_or_default();
        let facts = self.facts(unbound);
        for (name, rule) in &self.tool.policy.bind {
            if !is_due(rule) {
                continue;
            }
            let value = self.bound_value(rule, &facts).map_err(|cause| {
                Refusal::by_policy(format!(
                    "`{}` needs `{name}`, which only the system can supply, \
                     and it is not known here (`bind.{name}`: {cause}).",
                    self.tool.name
                ))
            })?;
            args.insert(name.clone(), value);
        }
        Ok(args.into())
    }

    /// Evaluates the rule of a bound argument. The error is for the model, and so has no value.
    fn bound_value(&self, rule: &Rule, facts: &Facts<'_>) -> Result<Value, String> {
        let value = rule.hidden_value(facts)?;
        if value.is_null() {
            return Err("its rule gives null".into());
        }
        // An empty `customer_id` is a variable that the host did not set, and is nobody's id.
        if value == ""
            && let Some(key) = rule.context_key(&self.ledger.definitions)
        {
            return Err(format!("the context's `{key}` is empty"));
        }
        Ok(value)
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
            .with_facts_of(self.call)
    }

    fn view(&self) -> TaskView<'_> {
        TaskView::new(self.ledger, self.task)
    }
}
