//! What the runtime itself says to a customer.

use reach_shared::id::ItemId;
use reach_shared::journal::state::{Call, CallStage, Ledger, TaskState};
use reach_shared::json;
use reach_shared::time::Millis;
use reach_shared::topology::File;
use reach_shared::topology::template::Template;

use crate::{Approver, Status};

fn default_notice(status: Status, chinese: bool) -> Option<&'static str> {
    let (en, zh) = match status {
        Status::Waiting => (
            "A colleague needs to confirm your request first. We will get back to you.",
            "您的请求需要人工确认，确认后我们会尽快回复您。",
        ),
        Status::Escalated => (
            "I have passed your request to a colleague, who will get back to you.",
            "您的请求已转交人工客服，我们会尽快回复您。",
        ),
        Status::Failed => (
            "Sorry, something went wrong on our side, and I could not finish your request.",
            "抱歉，系统出现问题，未能处理完您的请求。",
        ),
        Status::Incomplete => (
            "Sorry, I could not finish your request.",
            "抱歉，我未能处理完您的请求。",
        ),
        Status::Cancelled => ("Your request was cancelled.", "您的请求已取消。"),
        _ => return None,
    };
    Some(if chinese { zh } else { en })
}

/// A template that fails gives way to the default, because the customer must be told something.
fn rendered(
    template: Option<&Template>,
    facts: &dyn reach_shared::topology::rule::Variables,
) -> Option<String> {
    template?
        .render(facts)
        .inspect_err(|cause| tracing::warn!(cause, "a notice falls back to its default"))
        .ok()
}

/// The drafts that a run asks its customer to confirm: its own, and earlier turns' that its calls have joined.
pub(crate) fn put_to_the_customer(
    ledger: &Ledger,
) -> impl Iterator<Item = (ItemId, &TaskState, &Call)> {
    ledger.run.calls().filter_map(|(task, call)| {
        let (run, draft) = match call
            .joined
            .as_ref()
            .filter(|_| call.stage == CallStage::Joined)
        {
            Some(first) => {
                let run = ledger.earlier.iter().find(|run| run.id == first.run)?;
                (run, run.call(first.task, first.call)?)
            }
            None => (&ledger.run, call),
        };
        let CallStage::Held { item, hold, .. } = &draft.stage else {
            return None;
        };
        (hold.approver == Approver::Customer).then(|| {
            (
                ItemId {
                    run: run.id.clone(),
                    seq: *item,
                },
                task,
                draft,
            )
        })
    })
}

pub(super) fn notice(file: &File, ledger: &Ledger, status: Status, now: Millis) -> Option<String> {
    let chinese = ledger.language() == "zh";
    let drafts = put_to_the_customer(ledger).filter(|_| status == Status::Waiting);
    let questions: Vec<_> = drafts
        .map(|(_, task, call)| confirmation(file, ledger, task, call, now))
        .collect();
    if !questions.is_empty() {
        return Some(
            questions.join("\n")
                + if chinese {
                    "\n请回复“是”或“否”。"
                } else {
                    "\nPlease answer yes or no."
                },
        );
    }
    let notices = &file.notices;
    let own = match status {
        Status::Waiting => &notices.waiting,
        Status::Escalated => &notices.escalated,
        Status::Failed => &notices.failed,
        Status::Incomplete => &notices.incomplete,
        Status::Cancelled => &notices.cancelled,
        _ => &None,
    };
    rendered(own.as_ref(), &ledger.facts(now))
        .or_else(|| default_notice(status, chinese).map(Into::into))
}

/// Comes from the draft itself, never from the model, so that the customer confirms exactly what will run.
fn confirmation(
    file: &File,
    ledger: &Ledger,
    task: &TaskState,
    call: &Call,
    now: Millis,
) -> String {
    let tool = file.tools.get(&call.tool);
    let facts = ledger.facts(now).in_task(task).with("args", call.args());
    rendered(tool.and_then(|tool| tool.confirm.as_ref()), &facts).unwrap_or_else(|| {
        let shown = call
            .args()
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| tool.is_none_or(|tool| !tool.bind.contains_key(*name)));
        let args: Vec<_> = shown
            .map(|(name, value)| format!("{name}: {}", json::text(value)))
            .collect();
        let lead = if ledger.language() == "zh" {
            "请确认："
        } else {
            "Please confirm: "
        };
        format!(
            "{lead}{} ({})",
            call.tool.replace('_', " "),
            args.join(", ")
        )
    })
}
