//! Applies a tool's `caps` and `approvals`, and the switch, to one call.
//!
//! What other runs have used of a cap, and whether the switch is on, only the store knows. So the
//! gate makes a call's [`Controls`], the coordinator fills in what the store says, and
//! [`Controls::apply`] gives the final verdict.

use reach_shared::amount::Amount;
use reach_shared::journal::controls::{CapUse, Switch};
use reach_shared::journal::event::{Ground, Hold, Verdict};
use reach_shared::journal::state::{Call, Facts, is_same_person};
use reach_shared::json;
use reach_shared::time::{self, Millis};
use reach_shared::topology::{Approver, Cap, OverCap};
use serde_json::{Value, json};

use crate::tool::Declared;

/// No team has more people approve one call, so a larger number is a mistake in the rule.
const MOST_APPROVALS: u64 = 10;

/// What bounds one call beyond its own run.
#[derive(Debug, Clone)]
pub struct Controls {
    /// The call's share of each cap. Their counts are for the coordinator to read.
    pub caps: Vec<CapUse>,
    /// The switch that is on for its tool, which is for the coordinator to read too.
    pub switch: Option<Switch>,
    tool: String,
    /// The names of the caps that refuse, where the others hold.
    denying: Vec<String>,
    /// The terms that the latest operator to approve it was shown. A cap or a switch that they saw
    /// and approved all the same holds the call no more.
    accepted: Option<Hold>,
    /// How many operators must approve it once it is held.
    approvals: usize,
    /// The different operators whose approval stands.
    approvers: Vec<String>,
    expires_at: Option<Millis>,
}

impl Controls {
    /// The controls of a call with these final arguments, or why a rule gives nothing usable.
    pub(super) fn of(
        tool: &Declared,
        call: &Call,
        args: &Value,
        facts: &Facts<'_>,
        now: Millis,
    ) -> Result<Self, String> {
        let mut caps = Vec::new();
        let mut denying = Vec::new();
        for cap in &tool.policy.caps {
            let share = share(&tool.name, cap, facts);
            caps.push(share.map_err(|cause| format!("for its cap `{}`, {cause}", cap.name))?);
            if cap.then == OverCap::Deny {
                denying.push(cap.name.clone());
            }
        }

        let mut agreements = call.agreements.iter();
        let latest = agreements.rfind(|yes| yes.role == Approver::Operator);
        let expires_after = tool.policy.expires_after;
        Ok(Self {
            caps,
            switch: None,
            tool: tool.name.clone(),
            denying,
            accepted: latest.map(|yes| yes.asked.hold.clone()),
            approvals: approvals(tool, facts)?,
            approvers: approvers(tool, call, args),
            expires_at: expires_after.map(|after| now + time::millis(after.0)),
        })
    }

    /// The terms on which a call waits, with every operator who must still approve it. `hold` is
    /// what the gate's other checks ask for.
    pub(super) fn await_approvers(&self, call: &Call, hold: Option<Hold>) -> Option<Hold> {
        let mut hold = match (hold, call.agreements.last()) {
            (Some(hold), _) => hold,
            // The next approver is given the same reasons as the one before.
            (None, Some(latest)) if self.lacks_approvals() => {
                self.for_an_operator(latest.asked.hold.why.clone())
            }
            (None, _) => return None,
        };
        self.list_approvers(&mut hold);
        Some(hold)
    }

    /// The same controls for a call that nobody has approved, as a replay asks what they would hold.
    #[must_use]
    pub fn before_any_approval(self) -> Self {
        Self {
            accepted: None,
            ..self
        }
    }

    /// Whether the call may leave, by the counts and the switch as they have been read.
    pub fn let_it_leave(&self) -> bool {
        self.denying_cap().is_none() && self.reasons_to_hold().is_empty()
    }

    /// The verdict on a call that the gate has allowed or held, once the store has had its say.
    pub fn apply(&self, verdict: Verdict) -> Verdict {
        if let Some(cap) = self.denying_cap() {
            // A count may be the whole shop's, so the model is not told what it stands at.
            let cause = format!(
                "`{}` is not allowed now, because this call would pass its cap `{}`.",
                self.tool, cap.name
            );
            let ground = Ground::Policy;
            return Verdict::Refused { cause, ground };
        }

        let mut reasons = self.reasons_to_hold();
        let (checked, mut hold) = match verdict {
            Verdict::Allowed(checked) if !reasons.is_empty() => {
                let mut hold = self.for_an_operator(reasons.join("; "));
                self.list_approvers(&mut hold);
                (checked, hold)
            }
            // The customer comes first. The counts are read again after their yes.
            Verdict::Held { checked, mut hold } if hold.approver == Approver::Operator => {
                reasons.insert(0, hold.why);
                hold.why = reasons.join("; ");
                (checked, hold)
            }
            other => return other,
        };
        hold.caps.clone_from(&self.caps);
        hold.switch = self.switch.clone().map(Box::new);
        Verdict::Held { checked, hold }
    }

    fn denying_cap(&self) -> Option<&CapUse> {
        let mut caps = self.caps.iter();
        caps.find(|cap| cap.over && self.denying.contains(&cap.name))
    }

    fn reasons_to_hold(&self) -> Vec<String> {
        let accepted = self.accepted.as_ref();
        let mut reasons = Vec::new();
        for cap in self.caps.iter().filter(|cap| cap.over) {
            if !accepted.is_some_and(|terms| terms.says_it_passes(cap)) {
                reasons.push(format!("it would pass the cap `{}`: {cap}", cap.name));
            }
        }
        if let Some(switch) = &self.switch
            && accepted.and_then(|terms| terms.switch.as_deref()) != Some(switch)
        {
            reasons.push(switch.to_string());
        }
        reasons
    }

    fn for_an_operator(&self, why: String) -> Hold {
        Hold {
            why,
            approver: Approver::Operator,
            expires_at: self.expires_at,
            ..Hold::default()
        }
    }

    /// One approval needs no counting: it is whoever the call is held for, the customer too.
    fn lacks_approvals(&self) -> bool {
        self.approvals > 1 && self.approvers.len() < self.approvals
    }

    /// Adds the operators whom `approvals` asks for, beyond those that a draft lists already.
    fn list_approvers(&self, hold: &mut Hold) {
        if !self.lacks_approvals() {
            return;
        }
        let awaited = hold.awaited();
        let listed = awaited.iter().filter(|role| **role == Approver::Operator);
        for _ in listed.count()..self.approvals - self.approvers.len() {
            hold.then.push(Approver::Operator);
        }
        hold.approvers.clone_from(&self.approvers);

        let why = format!("{} different people must approve it", self.approvals);
        if !hold.why.contains(&why) {
            hold.why += &format!("; {why}");
        }
    }
}

/// What a call adds to one cap, and to which of its counts.
fn share(tool: &str, cap: &Cap, facts: &Facts<'_>) -> Result<CapUse, String> {
    let adds = match &cap.sum {
        Some(sum) => Amount::try_from(sum.value(facts)?)?,
        None => Amount::ONE,
    };
    let mut whose = Value::Null;
    if let Some(per) = &cap.per {
        whose = per.value(facts)?;
        if json::is_blank(&whose) {
            return Err(format!("`{}` has no value", per.source().trim()));
        }
    }
    let key = json::digest(&json!([tool, cap.name, json::ids_as_text(&whose)]));
    Ok(CapUse::new(&cap.name, key, adds, cap.most, cap.within.0))
}

fn approvals(tool: &Declared, facts: &Facts<'_>) -> Result<usize, String> {
    let Some(rule) = &tool.policy.approvals else {
        return Ok(1);
    };
    match json::canonical(&rule.value(facts)?).as_u64() {
        Some(number) if number <= MOST_APPROVALS => Ok(number as usize),
        _ => Err(format!(
            "`{}` is not a whole number up to {MOST_APPROVALS}",
            rule.source().trim()
        )),
    }
}

/// The different operators who have approved the call since it was last changed, oldest first.
fn approvers(tool: &Declared, call: &Call, args: &Value) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for (age, yes) in call.agreements.iter().rev().enumerate() {
        // The latest yes is to the call as it is now, with any edit that came with it.
        let is_latest = age == 0 && call.approved_by.is_some();
        let is_to_these_arguments = is_latest || json::same_ids(&yes.draft.args, args);
        if !is_to_these_arguments || yes.draft.definition != tool.definition {
            break;
        }
        if yes.role == Approver::Operator {
            names.retain(|name| !is_same_person(name, &yes.by));
            names.insert(0, yes.by.clone());
        }
    }
    names
}
