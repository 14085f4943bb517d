//! Says who must still agree to a call, and why.
//!
//! The gate asks this when a call is proposed, and again after each yes. The customer comes first,
//! so that no operator spends time on what the customer does not want.

use reach_shared::journal::event::Hold;
use reach_shared::journal::state::{Agreement, Call, Facts, Ledger, covers};
use reach_shared::time::{self, Millis};
use reach_shared::topology::rule::Rule;
use reach_shared::topology::{Approver, Guard, Permission};
use serde_json::{Value, json};

use super::precedent::Write;
use super::verdict::Refusal;
use super::{provenance, recipients};
use crate::tool::{Declared, Toolbox};

/// A call that no rule refuses.
pub(super) struct HoldCheck<'a> {
    pub toolbox: &'a Toolbox,
    pub tool: &'a Declared,
    pub ledger: &'a Ledger,
    pub call: &'a Call,
    /// The arguments that its caller chose.
    pub unbound: &'a Value,
    /// Its final arguments.
    pub args: &'a Value,
    pub facts: &'a Facts<'a>,
}

/// Why a call needs someone's yes.
struct Reason {
    why: String,
    approver: Approver,
}

impl HoldCheck<'_> {
    /// Returns the terms on which the call must wait, if it must. An invented value is refused.
    pub(super) fn hold(&self, now: Millis) -> Result<Option<Hold>, Refusal> {
        let mut reasons = self.reasons_to_confirm();
        // An operator has seen every reason to approve, and may also answer for the customer there.
        if self.has_agreed(Approver::Operator) {
            reasons.extend(self.reason_to_approve_again());
        } else {
            reasons.extend(self.reasons_to_approve()?);
        }
        if self.has_agreed(Approver::Customer) {
            reasons.retain(|reason| reason.approver != Approver::Customer);
        }

        let mut awaited = Vec::new();
        for approver in [Approver::Customer, Approver::Operator] {
            if reasons.iter().any(|reason| reason.approver == approver) {
                awaited.push(approver);
            }
        }
        if awaited.is_empty() {
            return Ok(None);
        }
        let mut whys: Vec<String> = reasons.into_iter().map(|reason| reason.why).collect();
        whys.dedup();
        let expires_after = self.tool.policy.expires_after;
        Ok(Some(Hold {
            why: whys.join("; "),
            approver: awaited.remove(0),
            then: awaited,
            expires_at: expires_after.map(|after| now + time::millis(after.0)),
            ..Hold::default()
        }))
    }

    /// Whether someone in this role has given a yes that still stands.
    fn has_agreed(&self, role: Approver) -> bool {
        let agreements = &self.call.agreements;
        agreements.iter().enumerate().any(|(index, yes)| {
            // The latest yes is to the call as it is now, with any edit that came with it.
            let is_latest = index + 1 == agreements.len() && self.call.approved_by.is_some();
            yes.role == role
                && self.is_to_this_tool(yes)
                && (is_latest || covers(&yes.draft.args, self.args))
        })
    }

    fn is_to_this_tool(&self, yes: &Agreement) -> bool {
        yes.draft.definition == self.tool.definition
    }

    /// The reasons for which only the customer's own yes will do.
    fn reasons_to_confirm(&self) -> Vec<Reason> {
        let approver = self.able_to_answer(Approver::Customer);
        if self.has_agreed(approver) {
            return Vec::new();
        }
        let mut reasons = Vec::new();
        for Ok(why) | Err(why) in self.guards_that_hold(&self.tool.policy.confirm_when) {
            let why = format!("the customer must confirm it ({why})");
            reasons.push(Reason { why, approver });
        }
        reasons
    }

    /// Collects every other reason, so that whoever decides sees them all.
    fn reasons_to_approve(&self) -> Result<Vec<Reason>, Refusal> {
        let mut reasons = Vec::new();
        let mut add = |why: String, approver: Approver| {
            let approver = self.able_to_answer(approver);
            reasons.push(Reason { why, approver });
        };
        if let Some(latest) = self.call.agreements.last()
            && !self.is_to_this_tool(latest)
            && let Some(approver) = self.call.held_for()
        {
            let why = "the tool has changed since this call was approved";
            add(why.into(), approver);
        }

        let policy = &self.tool.policy;
        if self.tool.permission == Permission::Approval {
            let why = format!("`{}` always needs approval", self.tool.name);
            add(why, policy.approver);
        }
        let mut doubts = Vec::new();
        for guard in self.guards_that_hold(&policy.approve_when) {
            match guard {
                Ok(why) => add(why, policy.approver),
                Err(cause) => doubts.push(cause),
            }
        }
        doubts.extend(self.doubt()?);
        // The customer is never shown a reason, so their yes does not settle a doubt.
        for doubt in doubts {
            add(doubt.clone(), policy.approver);
            add(doubt, Approver::Operator);
        }
        if self.tool.permission > Permission::Read {
            let write = Write {
                tool: self.tool,
                call: self.call,
                args: self.args,
            };
            if let Some(precedent) = write.precedent(self.toolbox, self.ledger) {
                add(precedent.why, precedent.approver);
            }
        }

        // Whoever a draft has listed stays on its list, even if their reason has passed since.
        let is_listed = |reason: &Reason| reason.approver == Approver::Operator;
        if self.call.awaited.contains(&Approver::Operator) && !reasons.iter().any(is_listed) {
            let first = self.call.first_held_because.as_deref().unwrap_or_default();
            reasons.push(Reason {
                why: format!("when it was drafted, {first}"),
                approver: Approver::Operator,
            });
        }
        Ok(reasons)
    }

    /// What the facts have brought that the latest operator to approve was not shown: a further
    /// reason to approve, or a bound argument that an edit has changed.
    fn reason_to_approve_again(&self) -> Option<Reason> {
        let mut agreements = self.call.agreements.iter();
        let shown = &agreements
            .rfind(|yes| yes.role == Approver::Operator)?
            .asked;
        let policy = &self.tool.policy;
        let reads_facts = |rule: &Rule| {
            let reads = rule.reads().through(&self.ledger.definitions);
            reads.variables.contains("facts")
        };

        let mut news = Vec::new();
        let guards = policy.approve_when.iter();
        for Ok(why) | Err(why) in
            self.guards_that_hold(guards.filter(|guard| reads_facts(&guard.rule)))
        {
            if !shown.hold.why.contains(&why) {
                news.push(why);
            }
        }
        for (name, rule) in &policy.bind {
            let value = &self.args[name];
            if reads_facts(rule) && !covers(&json!({name: shown.args[name]}), &json!({name: value}))
            {
                news.push(format!("`{name}` would now be {value}"));
            }
        }
        if news.is_empty() {
            return None;
        }
        Some(Reason {
            why: format!(
                "{}; the facts have changed since it was approved; {}",
                shown.hold.why,
                news.join("; ")
            ),
            approver: Approver::Operator,
        })
    }

    /// What provenance has against the call. It is not asked twice about the same values, since the
    /// turn that grounded one may have left the history while the draft waited.
    fn doubt(&self) -> Result<Option<String>, Refusal> {
        if !self.call.agreements.is_empty() && self.call.edited.is_none() {
            return Ok(None);
        }
        let recipients = recipients::chosen_by_the_model(self.tool, self.args, self.ledger);
        match provenance::doubt(self.tool, self.unbound, recipients, self.ledger)? {
            // The model can ask the customer at once, while an operator may take hours.
            Some(doubt) if self.tool.policy.is_plain_read() => Err(Refusal::mistake(format!(
                "{doubt}. Use the whole value as one of those gave it, or ask the customer."
            ))),
            doubt => Ok(doubt),
        }
    }

    /// Words for each guard that holds, and an error for each that cannot be evaluated.
    fn guards_that_hold<'g>(
        &self,
        guards: impl IntoIterator<Item = &'g Guard>,
    ) -> Vec<Result<String, String>> {
        let mut whys = Vec::new();
        for guard in guards {
            match (guard.rule.holds(self.facts), &guard.message) {
                (Ok(false), _) => {}
                (Ok(true), Some(message)) => whys.push(Ok(message.clone())),
                (Ok(true), None) => {
                    whys.push(Ok(format!("`{}` holds", guard.rule.source().trim())))
                }
                (Err(cause), _) => whys.push(Err(cause)),
            }
        }
        whys
    }

    /// The sender of an untrusted request is nobody whose yes would count, so an operator is asked.
    fn able_to_answer(&self, approver: Approver) -> Approver {
        if self.ledger.run.arrival.untrusted {
            Approver::Operator
        } else {
            approver
        }
    }
}
