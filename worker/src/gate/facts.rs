//! A tool's `facts`: the reads that the runtime makes so that the tool's rules can use their
//! results.
//!
//! Each *lookup* is a call like any other, which passes the gate and is journaled. They are made one
//! after the other, and afresh each time that their call comes to the gate.

use reach_shared::journal::event::{Failure, Payload};
use reach_shared::journal::state::{Call, Facts, TaskState, TaskView};
use reach_shared::json::Object;
use reach_shared::text;
use reach_shared::topology::{Approver, Fact, Untrusted};
use serde_json::Value;

use super::verdict::Refusal;
use crate::tool::{Declared, Toolbox};

/// How much of a lookup's error the model is told.
const MAX_ERROR_CHARS: usize = 500;

/// A fact that has yet to be looked up, with the arguments for that.
pub(super) struct Missing<'a> {
    name: &'a str,
    fact: &'a Fact,
    args: Object,
}

impl Missing<'_> {
    /// The event that adds its lookup to a call.
    pub(super) fn request(self, task: &TaskState, call: &Call) -> Payload {
        Payload::FactRequested {
            call: task.next_lookup_id(),
            for_call: call.id,
            fact: self.name.into(),
            tool: self.fact.call.clone(),
            args: self.args.into(),
        }
    }

    /// The refusal of a call for which nothing can be looked up, as in a replay.
    pub(super) fn refusal(&self, call: &Call) -> Refusal {
        Refusal::by_policy(format!(
            "`{}` needs the fact `{}`, which was not looked up.",
            call.tool, self.name
        ))
    }
}

/// Returns the first of a tool's facts that has no fresh lookup. If one before it has failed, the
/// call is refused. `variables` are what the facts' `args` read.
pub(super) fn first_missing<'a>(
    toolbox: &Toolbox,
    tool: &'a Declared,
    call: &Call,
    variables: &Facts<'_>,
) -> Result<Option<Missing<'a>>, Refusal> {
    for (name, fact) in &tool.policy.facts {
        let refusal = |cause: String| {
            Refusal::by_policy(format!(
                "`{}` was not called, because its fact `{name}` could not be looked up: {cause}",
                tool.name
            ))
        };
        let is_its_lookup = |lookup: &&Call| {
            let purpose = lookup.purpose.as_ref();
            lookup.tool == fact.call && purpose.is_some_and(|purpose| purpose.fact == *name)
        };
        let Some(lookup) = call.fresh_lookups().iter().find(is_its_lookup) else {
            let args = arguments(fact, variables).map_err(refusal)?;
            return Ok(Some(Missing { name, fact, args }));
        };
        if let Some(cause) = why_unusable(toolbox, lookup) {
            return Err(refusal(cause));
        }
    }
    Ok(None)
}

/// An argument whose rule gives null is left out.
fn arguments(fact: &Fact, variables: &Facts<'_>) -> Result<Object, String> {
    let mut args = Object::new();
    for (name, rule) in &fact.args {
        let value = rule
            .hidden_value(variables)
            .map_err(|cause| format!("`args.{name}` cannot be evaluated: {cause}."))?;
        if !value.is_null() {
            args.insert(name.clone(), value);
        }
    }
    Ok(args)
}

/// Says why rules cannot go by a lookup, if they cannot.
fn why_unusable(toolbox: &Toolbox, lookup: &Call) -> Option<String> {
    let tool = &lookup.tool;
    let Some(result) = lookup.result() else {
        return Some(format!("`{tool}` has not answered."));
    };
    let error = text::head(result.value.text(), MAX_ERROR_CHARS);
    let has_ok_when = toolbox
        .declared_for(lookup)
        .is_some_and(|read| read.policy.ok_when.is_some());
    match result.failure {
        None if result.cut => Some(format!("the result of `{tool}` is too large, and was cut.")),
        None => None,
        Some(Failure::Refused) => Some(error.into()),
        // A reply that `ok_when` has turned down may be the very record that no model is to see.
        Some(Failure::Rejected) if has_ok_when => Some(format!("`{tool}` found nothing usable.")),
        // A refusal is not marked as data in a prompt, so it must not quote an outsider.
        Some(_) if result.untrusted != Untrusted::default() => Some(format!("`{tool}` failed.")),
        Some(_) => Some(format!("`{tool}` failed with {error}")),
    }
}

/// Returns those of a lookup's arguments that come from a model, and so may have been made up. It
/// returns `None` for a call that is no lookup.
///
/// Once the call that it is for has been agreed to, their source is not asked for again. An
/// operator's edit needs no source either.
pub(super) fn arguments_from_the_model(
    toolbox: &Toolbox,
    view: TaskView<'_>,
    lookup: &Call,
    unbound: &Value,
) -> Option<Value> {
    let purpose = lookup.purpose.as_ref()?;
    let call = view.task().call(purpose.for_call)?;
    let fact = toolbox
        .declared(&call.tool)?
        .policy
        .facts
        .get(&purpose.fact)?;
    let is_agreed = call.has_agreement_of(Approver::Operator)
        || (call.has_agreement_of(Approver::Customer) && call.edited.is_none());

    let mut chosen = Object::new();
    for (name, rule) in &fact.args {
        if !is_agreed && view.reads(rule, "args") {
            chosen.insert(name.clone(), unbound[name].clone());
        }
    }
    Some(chosen.into())
}
