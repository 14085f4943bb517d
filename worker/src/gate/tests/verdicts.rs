//! Ways to look at a verdict that the tests of the gate share.

use reach_shared::journal::event::{Ground, Hold, Verdict};
use serde_json::Value;

use crate::scenario::Scenario;

/// A verdict without its details, as a table states it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Allowed,
    Held,
    Joined,
    Delegated,
    Refused(Ground),
}

pub(super) const MISTAKE: Outcome = Outcome::Refused(Ground::Mistake);
pub(super) const FORBIDDEN: Outcome = Outcome::Refused(Ground::Policy);
pub(super) const NO_SUCH_TOOL: Outcome = Outcome::Refused(Ground::NoSuchTool);

pub(super) fn outcome(verdict: &Verdict) -> Outcome {
    match verdict {
        Verdict::Allowed(_) => Outcome::Allowed,
        Verdict::Held { .. } => Outcome::Held,
        Verdict::Joined { .. } => Outcome::Joined,
        Verdict::Delegated { .. } => Outcome::Delegated,
        Verdict::Refused { ground, .. } => Outcome::Refused(*ground),
    }
}

/// Proposes a call in a new step, and returns the gate's verdict without recording it.
pub(super) fn verdict_on(scenario: &mut Scenario, tool: &str, args: Value) -> Verdict {
    let call = scenario.propose(tool, args);
    scenario.ask_gate(call).verdict
}

#[track_caller]
pub(super) fn cause_of(verdict: &Verdict) -> &str {
    match verdict {
        Verdict::Refused { cause, .. } => cause,
        other => panic!("not refused: {other:?}"),
    }
}

#[track_caller]
pub(super) fn hold_of(verdict: &Verdict) -> &Hold {
    match verdict {
        Verdict::Held { hold, .. } => hold,
        other => panic!("not held: {other:?}"),
    }
}

#[track_caller]
pub(super) fn args_of(verdict: &Verdict) -> &Value {
    match verdict.checked() {
        Some(checked) => &checked.args,
        None => panic!("has no arguments: {verdict:?}"),
    }
}
