//! Finds what has happened in a conversation that makes a write need a person, although its own
//! arguments would let it through.
//!
//! Rules look at one call at a time. Without this check a model could get round a person's no by
//! sending the sum in parts, or pay twice by trying again.

use reach_shared::journal::event::Choice;
use reach_shared::journal::state::{Call, Ledger, RunState, names_an_id};
use reach_shared::json;
use reach_shared::topology::Approver;
use serde_json::Value;

use crate::tool::{Declared, Toolbox};

/// Why another call makes a write wait, and for whom.
pub(super) struct Precedent {
    pub why: String,
    pub approver: Approver,
}

/// A write that the gate is about to judge.
pub(super) struct Write<'a> {
    pub tool: &'a Declared,
    pub call: &'a Call,
    /// Its final arguments.
    pub args: &'a Value,
}

impl Write<'_> {
    /// Returns the precedent among the conversation's calls to this tool and to its alternatives.
    /// One that asks for an operator goes before one that asks for the customer.
    pub(super) fn precedent(&self, toolbox: &Toolbox, ledger: &Ledger) -> Option<Precedent> {
        let name = &self.tool.name;
        let alternatives: Vec<&str> = toolbox.alternatives(name).collect();
        let mut found = None;
        for run in ledger.all_runs() {
            for (_, other) in run.calls() {
                let does_the_job =
                    other.tool == *name || alternatives.contains(&other.tool.as_str());
                let has_passed_as_a_write =
                    other.checked.as_ref().is_some_and(|checked| checked.write);
                if !does_the_job || !has_passed_as_a_write || std::ptr::eq(other, self.call) {
                    continue;
                }
                let precedent = self
                    .after_being_sent(other, run.id == ledger.run.id)
                    .or_else(|| self.after_being_drafted(other, run, ledger));
                match precedent {
                    Some(precedent) if precedent.approver == Approver::Operator => {
                        return Some(precedent);
                    }
                    Some(precedent) => found = Some(precedent),
                    None => {}
                }
            }
        }
        found
    }

    /// The precedent of a call that has taken effect, or may have.
    fn after_being_sent(&self, other: &Call, in_this_run: bool) -> Option<Precedent> {
        let policy = &self.tool.policy;
        // An idempotency header does not help here, because each call has a key of its own.
        if policy.idempotent || policy.export.is_some() {
            return None;
        }
        let what = if other.succeeded() {
            if in_this_run || policy.repeatable || !json::same_ids(other.args(), self.args) {
                return None;
            }
            "was made already in another turn"
        } else if other.may_have_taken_effect() && self.may_concern_the_same(other) {
            "may have taken effect already"
        } else {
            return None;
        };
        Some(precedent(other, what, Approver::Operator))
    }

    /// The precedent of a draft to which nobody has agreed as the model proposed it.
    fn after_being_drafted(
        &self,
        other: &Call,
        its_run: &RunState,
        ledger: &Ledger,
    ) -> Option<Precedent> {
        // A draft that this run is about to replace will never come before an operator.
        let needs_an_operator = other.is_draft()
            && other.awaited.contains(&Approver::Operator)
            && !ledger.may_replace(its_run, other);
        let approver = if needs_an_operator || other.is_decided_by_an_operator() {
            Approver::Operator
        } else {
            other.held_for()?
        };
        let what = match other.ruling.as_ref().map(|ruling| &ruling.choice) {
            Some(Choice::Rejected { .. }) => "was rejected",
            Some(Choice::Expired) => "expired without an approval",
            // The customer wants something else now, and nobody has said no to that.
            Some(Choice::Withdrawn) => return None,
            _ if !self.may_concern_the_same(other) => return None,
            Some(Choice::Replaced { run }) if *run == ledger.run.id => "was not confirmed",
            Some(_) if was_changed(other, self.tool) => "is what a person made of a draft",
            Some(_) => return None,
            None => "has not been approved",
        };
        Some(precedent(other, what, approver))
    }

    /// Whether this write may be a part, or a rewording, of another. It is not if the two name what
    /// they are about, such as an order, and every such name differs.
    fn may_concern_the_same(&self, other: &Call) -> bool {
        let Some(args) = self.args.as_object() else {
            return true;
        };
        let mut any_differs = false;
        for (name, value) in args {
            let others = &other.args()[name];
            if others.is_null() || !self.names_a_subject(name, value) {
                continue;
            }
            let proposed = other.before_edit().map_or(others, |args| &args[name]);
            if !overlap(value, others) && !overlap(value, proposed) {
                any_differs = true;
            } else if !self.tool.policy.bind.contains_key(name) {
                // A bound one, such as the customer, is the same in every call.
                return true;
            }
        }
        !any_differs
    }

    /// Whether an argument says what a write is about: it is an id, or is grounded and no sum.
    fn names_a_subject(&self, name: &str, value: &Value) -> bool {
        let is_grounded = self.tool.policy.grounded.iter().any(|other| other == name);
        names_an_id(name) || (is_grounded && json::text(value).parse::<f64>().is_err())
    }
}

fn precedent(other: &Call, what: &str, approver: Approver) -> Precedent {
    Precedent {
        why: format!("`{}` with {} {what}", other.tool, other.args()),
        approver,
    }
}

/// Whether an approver's edit differs from what the model chose.
fn was_changed(call: &Call, tool: &Declared) -> bool {
    let Some(Value::Object(proposed)) = call.before_edit() else {
        return false;
    };
    proposed.iter().any(|(name, value)| {
        !tool.policy.bind.contains_key(name) && !json::same_ids(value, &call.args()[name])
    })
}

/// Whether two values, or lists of them, have a name in common, however that is spelt.
fn overlap(a: &Value, b: &Value) -> bool {
    let spelling = |leaf: &Value| -> String {
        let text = json::text(&json::canonical(leaf)).to_lowercase();
        text.chars().filter(|c| c.is_alphanumeric()).collect()
    };
    let names: Vec<String> = json::leaves(a).map(spelling).collect();
    names.is_empty() || json::leaves(b).any(|leaf| names.contains(&spelling(leaf)))
}
