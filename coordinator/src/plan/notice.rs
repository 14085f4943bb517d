//! What the runtime itself says to a customer: why a run is not done, what it has done and not
//! done, and which drafts to confirm.
//!
//! No model writes any of it. The texts come from the topology's templates, or else from the
//! [`phrases`], in the customer's language.

use reach_shared::id::ItemId;
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, CallStage, Facts, Ledger, RunState, TaskState};
use reach_shared::json;
use reach_shared::time::Millis;
use reach_shared::topology::template::Template;
use reach_shared::topology::{Approver, File};
use serde_json::Value;

use super::writes::Write;
use crate::phrases::{self, Phrase};

/// What the customer is told of a run with this status, if the status has a notice.
pub(super) fn notice(file: &File, ledger: &Ledger, status: Status, now: Millis) -> Option<String> {
    let own = &file.notices;
    let or_default = |template: &Option<Template>, default: Phrase| {
        render(
            &["notices", status.as_str()],
            template.as_ref(),
            &ledger.facts(now),
        )
        .unwrap_or_else(|| default.to(ledger).to_owned())
    };
    match status {
        Status::Waiting => Some(or_default(&own.waiting, phrases::WAITING)),
        Status::Escalated => Some(or_default(&own.escalated, phrases::ESCALATED)),
        Status::Failed => Some(or_default(&own.failed, phrases::FAILED)),
        Status::Incomplete => Some(or_default(&own.incomplete, phrases::INCOMPLETE)),
        Status::Cancelled => Some(or_default(&own.cancelled, phrases::CANCELLED)),
        _ => None,
    }
}

/// The drafts that a run asks its customer to confirm: its own, and those of earlier turns that its
/// calls have joined. Each is given as its inbox item, the task that waits for it, and the draft.
pub(crate) fn put_to_the_customer(
    ledger: &Ledger,
) -> impl Iterator<Item = (ItemId, &TaskState, &Call)> {
    ledger.run.calls().filter_map(|(task, call)| {
        let draft = Awaited::by(ledger, call)?;
        Some((draft.item_for_the_customer()?, task, draft.call))
    })
}

/// The call on whose decision a call waits: the write that it has joined, or else itself.
struct Awaited<'a> {
    run: &'a RunState,
    call: &'a Call,
}

impl<'a> Awaited<'a> {
    /// A call that has joined a write of its own run gives `None`, so that none is listed twice.
    fn by(ledger: &'a Ledger, call: &'a Call) -> Option<Self> {
        match &call.joined {
            Some(first) if call.stage == CallStage::Joined => {
                let run = ledger.earlier.iter().find(|run| run.id == first.run)?;
                let call = run.call(first.task, first.call)?;
                Some(Self { run, call })
            }
            _ => Some(Self {
                run: &ledger.run,
                call,
            }),
        }
    }

    /// Its inbox item, if it is a draft that the customer may approve.
    fn item_for_the_customer(&self) -> Option<ItemId> {
        match &self.call.stage {
            CallStage::Held { item, hold, .. } if hold.approver == Approver::Customer => {
                Some(self.run.item_id(*item))
            }
            _ => None,
        }
    }
}

/// A line for each draft that the customer must confirm, and then how to reply.
pub(super) fn request_to_confirm(file: &File, ledger: &Ledger, now: Millis) -> Option<String> {
    let run = &ledger.run;
    let drafts: Vec<Write<'_>> = put_to_the_customer(ledger)
        .map(|(_item, task, call)| Write { run, task, call })
        .collect();
    if drafts.is_empty() {
        return None;
    }
    Some(question(file, ledger, &drafts, now))
}

/// Puts these drafts to the customer as one question.
pub(super) fn question(file: &File, ledger: &Ledger, drafts: &[Write<'_>], now: Millis) -> String {
    let mut lines = Vec::new();
    for draft in drafts {
        lines.push(confirmation(file, ledger, *draft, now));
    }
    lines.push(phrases::YES_OR_NO.to(ledger).to_owned());
    lines.join("\n")
}

/// Why a draft that was put to the customer has not been carried out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// A later draft has replaced it.
    Withdrawn,
    /// The customer has not answered.
    Unconfirmed,
    /// Their yes comes too late.
    Lapsed,
    /// They have confirmed it, and an operator has yet to.
    WithAColleague,
}

/// The line that says so.
pub(super) fn fate_of(
    file: &File,
    ledger: &Ledger,
    fate: Fate,
    draft: Write<'_>,
    now: Millis,
) -> String {
    let lead = match fate {
        Fate::Withdrawn => phrases::WITHDRAWN,
        Fate::Unconfirmed => phrases::UNCONFIRMED,
        Fate::Lapsed => phrases::LAPSED,
        Fate::WithAColleague => phrases::CONFIRMED,
    };
    format!("{}{}", lead.to(ledger), summary(file, ledger, draft, now))
}

/// Whether a call is a draft that the customer has confirmed, and that now waits for an operator.
pub(super) fn is_with_a_colleague(call: &Call) -> bool {
    call.is_draft() && !call.awaits_the_customer() && call.has_agreement_of(Approver::Customer)
}

/// The question about one draft.
///
/// It comes from the draft itself and never from the model, so that the customer confirms exactly
/// what will run.
fn confirmation(file: &File, ledger: &Ledger, draft: Write<'_>, now: Millis) -> String {
    let tool = file.tools.get(&draft.call.tool);
    let template = tool.and_then(|tool| tool.confirm.as_ref());
    let key = ["tools", &draft.call.tool, "confirm"];
    if let Some(question) = render(&key, template, &facts_about(ledger, draft, now)) {
        return question;
    }

    let lead = phrases::PLEASE_CONFIRM.to(ledger);
    let what = own_summary(file, ledger, draft, now)
        .unwrap_or_else(|| spelt_out(file, draft.call, |_name, _value| true));
    format!("{lead}{what}")
}

/// A line for each of these writes that was made, and one for each that was not.
pub(super) fn account(
    file: &File,
    ledger: &Ledger,
    made: &[Write<'_>],
    not_made: &[Write<'_>],
    now: Millis,
) -> Vec<String> {
    let mut lines = Vec::new();
    for write in made {
        lines.push(format!(
            "{}{}",
            phrases::MADE.to(ledger),
            summary(file, ledger, *write, now)
        ));
    }
    for write in not_made {
        // The turn that replaced it has said so, and may have made the very same write since.
        if write.call.replaced_by().is_some() {
            continue;
        }
        let lead = if write.call.may_have_taken_effect() {
            phrases::DOUBTFUL.to(ledger)
        } else {
            phrases::NOT_MADE.to(ledger)
        };
        let line = format!("{lead}{}", summary(file, ledger, *write, now));
        // A model may have tried one write several times.
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines
}

/// What a write does: its tool's `summary`, or else the tool's name and those arguments that the
/// customer may see. Any other text may be a note for staff, or the model's own claim.
fn summary(file: &File, ledger: &Ledger, write: Write<'_>, now: Millis) -> String {
    if let Some(summary) = own_summary(file, ledger, write, now) {
        return summary;
    }
    let tool = file.tools.get(&write.call.tool);
    let is_grounded = |name: &str| {
        let has_passed_the_gate = write.call.checked.is_some();
        has_passed_the_gate && tool.is_some_and(|tool| tool.grounded.iter().any(|own| own == name))
    };
    spelt_out(file, write.call, |name, value| match value {
        Value::Number(_) | Value::Bool(_) => true,
        Value::String(text) => {
            is_grounded(name) || ledger.messages().any(|message| message.contains(text))
        }
        _ => false,
    })
}

/// The text of the tool's `summary`, if it has one.
fn own_summary(file: &File, ledger: &Ledger, write: Write<'_>, now: Millis) -> Option<String> {
    let tool = file.tools.get(&write.call.tool);
    let template = tool.and_then(|tool| tool.summary.as_ref());
    // The start of a result that was cut must not be taken for all of it.
    let result = match write.call.result() {
        Some(result) if write.call.succeeded() && !result.cut => result.value.to_value(),
        _ => Value::Null,
    };
    render(
        &["tools", &write.call.tool, "summary"],
        template,
        &facts_about(ledger, write, now).with("result", &result),
    )
}

/// What a tool's templates read. A write of an earlier turn is worded from that turn's results.
fn facts_about<'a>(ledger: &'a Ledger, write: Write<'a>, now: Millis) -> Facts<'a> {
    let facts = ledger.facts_of(write.run, now).in_task(write.task);
    facts
        .with("args", write.call.args())
        .with_facts_of(write.call)
}

/// The tool's name, and those of a call's arguments that `is_shown` lets through.
fn spelt_out(file: &File, call: &Call, is_shown: impl Fn(&str, &Value) -> bool) -> String {
    let tool = file.tools.get(&call.tool);
    // Bound arguments are the host's facts, which are not for the customer to see.
    let is_bound = |name: &str| tool.is_some_and(|tool| tool.bind.contains_key(name));
    let mut shown = Vec::new();
    if let Some(args) = call.args().as_object() {
        for (name, value) in args {
            if !is_bound(name) && is_shown(name, value) {
                shown.push(format!("{name}: {}", json::text(value)));
            }
        }
    }
    let action = call.tool.replace('_', " ");
    if shown.is_empty() {
        return action;
    }
    format!("{action} ({})", shown.join(", "))
}

/// The text of the template under this key, if there is one and it works.
///
/// One that fails gives way to the default, because the customer must be told something.
fn render(key: &[&str], template: Option<&Template>, facts: &Facts<'_>) -> Option<String> {
    match template?.render(facts) {
        Ok(text) => Some(text),
        Err(cause) => {
            let key = key.join(".");
            tracing::warn!(
                key,
                cause,
                "a template has failed, so the default text is used"
            );
            None
        }
    }
}
