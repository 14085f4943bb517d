//! What becomes of a draft to which the customer's next message was no plain yes or no.
//!
//! Such a customer may believe that they have confirmed it, so the next answer says that it was not
//! done. A yes that comes later decides nothing, since it may be meant for something else, and has
//! the question put again.

use std::iter;

use reach_shared::id::ItemId;
use reach_shared::journal::event::{Choice, Ending, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, CallStage, Ledger, OpenDraft, RunState, TaskState};
use reach_shared::json;
use reach_shared::time::Millis;
use reach_shared::topology::{Approver, File};

use super::notice::{self, Fate};
use super::writes::Write;

/// The reason of a task, and of a run, whose draft a later one has replaced.
const REPLACED: &str = "replaced";

/// The reason of a run that puts an earlier turn's drafts to the customer again.
const CONFIRMATION: &str = "confirmation";

/// Ends a task whose draft was replaced, and then its planner. No model is asked, or it might draft
/// the same again.
pub(crate) fn end_if_replaced(run: &RunState, task: &TaskState) -> Option<Payload> {
    if run.rulings.is_empty() || !has_lost_a_draft(run, task) {
        return None;
    }
    if run.awaits_nodes(task) || task.calls.iter().any(|call| call.result().is_none()) {
        return None;
    }
    let ending = Ending::new(Status::Done).because(REPLACED);
    Some(Payload::TaskFinished(ending))
}

/// Whether a draft of this task, or of one that it has planned, was replaced.
fn has_lost_a_draft(run: &RunState, task: &TaskState) -> bool {
    run.calls().any(|(owner, call)| {
        let mut line = iter::successors(Some(owner), |task| run.parent_of(task));
        call.replaced_by().is_some() && line.any(|one| one.node.id == task.node.id)
    })
}

/// Whether the message is a yes that can only be meant for a draft which it has not decided. No
/// model answers such a yes, since it might say that all is done.
pub(super) fn needs_no_worker(ledger: &Ledger, now: Millis) -> bool {
    if !ledger.run.arrival.stray_yes || ledger.earlier.last().is_some_and(asked_something_else) {
        return false;
    }
    !to_ask_again(ledger, now).is_empty() || !past_confirming(ledger, now).is_empty()
}

/// Adds to a run's ending what the customer must know of their earlier turns' drafts.
pub(super) fn account_for(file: &File, ledger: &Ledger, mut ending: Ending, now: Millis) -> Ending {
    let run = &ledger.run;
    // The later turn has told the customer. Anything said now would come after its question.
    if run.has_only_lost_drafts() {
        ending.answer = Some(String::new());
        if ending.status == Status::Done {
            return ending.because(REPLACED);
        }
        return ending;
    }
    // The customer has been told that it waits, and would only hear the same again.
    if ending.status == Status::Waiting && run.has_only_gained_approvals() {
        ending.answer = Some(String::new());
        return ending;
    }
    if run.is_late() || run.arrival.untrusted || run.taken_over_by.is_some() {
        return ending;
    }

    let line = |fate, write| notice::fate_of(file, ledger, fate, write, now);
    let mut before: Vec<String> = Vec::new();
    for write in withdrawn(ledger) {
        before.push(line(Fate::Withdrawn, write));
    }
    let mut after = Vec::new();
    if run.arrival.stray_yes {
        let past = past_confirming(ledger, now);
        for (fate, write) in &past {
            after.push(line(*fate, *write));
        }
        if past.iter().any(|(fate, _)| *fate == Fate::WithAColleague) {
            after.extend(notice::notice(file, ledger, Status::Waiting, now));
        }
    }
    let again = to_ask_again(ledger, now);
    if run.arrival.stray_yes && ending.status == Status::Done && !again.is_empty() {
        let drafts: Vec<Write<'_>> = again.iter().map(|draft| draft.write).collect();
        after.push(notice::question(file, ledger, &drafts, now));
        ending.status = Status::NeedsInput;
        ending.reason = Some(CONFIRMATION.into());
        ending.waits_on = again.iter().map(|draft| draft.item.to_string()).collect();
    } else if let Some(asking) = last_to_ask(ledger) {
        // A question comes last, so that it is clear what a yes is for.
        let is_question = matches!(ending.status, Status::Waiting | Status::NeedsInput);
        let lines = if is_question { &mut before } else { &mut after };
        for draft in unanswered(asking, now) {
            if !is_drafted_again(run, draft.write.call) {
                lines.push(line(Fate::Unconfirmed, draft.write));
            }
        }
    }

    if before.is_empty() && after.is_empty() {
        return ending;
    }
    before.extend(ending.answer.take().filter(|answer| !answer.is_empty()));
    before.extend(after);
    ending.answer = Some(before.join("\n"));
    ending
}

/// A draft that the customer can still confirm.
struct Unanswered<'a> {
    item: ItemId,
    write: Write<'a>,
}

fn unanswered(run: &RunState, now: Millis) -> Vec<Unanswered<'_>> {
    let mut drafts = Vec::new();
    for OpenDraft { item, task, call } in run.drafts_for_the_customer() {
        if !is_overdue(call, now) {
            drafts.push(Unanswered {
                item,
                write: Write { run, task, call },
            });
        }
    }
    drafts
}

/// The unanswered drafts of the earlier turn that was the last to draft one.
fn to_ask_again(ledger: &Ledger, now: Millis) -> Vec<Unanswered<'_>> {
    let of_each_turn = ledger.earlier.iter().map(|run| unanswered(run, now));
    let latest = of_each_turn.max_by_key(|drafts| drafts.last()?.write.call.drafted_at);
    latest.unwrap_or_default()
}

/// The drafts of earlier turns that a run's answer has put to the customer again.
pub(crate) fn asked_again_by(run: &RunState) -> Vec<ItemId> {
    match &run.settled {
        Some(ending) if ending.status == Status::NeedsInput => {
            let items = ending.waits_on.iter();
            items.filter_map(|item| ItemId::parse(item)).collect()
        }
        _ => Vec::new(),
    }
}

/// The turn whose drafts the previous answer put to the customer, if it put any.
fn last_to_ask(ledger: &Ledger) -> Option<&RunState> {
    let previous = ledger.earlier.last()?;
    let Some(item) = asked_again_by(previous).pop() else {
        return Some(previous);
    };
    ledger.earlier.iter().find(|run| run.id == item.run)
}

/// The drafts of the last question for which a yes comes too late, or is not enough.
fn past_confirming(ledger: &Ledger, now: Millis) -> Vec<(Fate, Write<'_>)> {
    let mut drafts = Vec::new();
    let Some(asking) = last_to_ask(ledger) else {
        return drafts;
    };
    for (task, call) in asking.calls() {
        let write = Write {
            run: asking,
            task,
            call,
        };
        if has_lapsed(asking, call, now) {
            // A model that has understood the yes may have drafted the same again.
            if !is_drafted_again(&ledger.run, call) {
                drafts.push((Fate::Lapsed, write));
            }
        } else if notice::is_with_a_colleague(call) && !is_drafted_again(&ledger.run, call) {
            drafts.push((Fate::WithAColleague, write));
        }
    }
    drafts
}

/// Whether a draft was put to the customer, and has been closed by someone or something else.
fn has_lapsed(run: &RunState, call: &Call, now: Millis) -> bool {
    if call.held_for() != Some(Approver::Customer) {
        return false;
    }
    match call.ruling.as_ref().map(|ruling| &ruling.choice) {
        Some(Choice::Expired) => true,
        Some(Choice::Rejected { .. }) => call.is_decided_by_an_operator(),
        Some(_) => false,
        None => run.cancelled() || is_overdue(call, now),
    }
}

fn is_overdue(call: &Call, now: Millis) -> bool {
    match &call.stage {
        CallStage::Held { hold, .. } => hold.expires_at.is_some_and(|at| at <= now),
        _ => false,
    }
}

/// The drafts that this run has replaced, without those that its own question covers.
fn withdrawn(ledger: &Ledger) -> Vec<Write<'_>> {
    let mut writes = Vec::new();
    for run in ledger.all_runs() {
        for (task, call) in run.calls() {
            if call.replaced_by() == Some(&ledger.run.id) && !is_drafted_again(&ledger.run, call) {
                writes.push(Write { run, task, call });
            }
        }
    }
    writes
}

fn is_drafted_again(run: &RunState, draft: &Call) -> bool {
    run.calls().any(|(_, call)| {
        call.tool == draft.tool
            && call.checked.is_some()
            && json::same_ids(call.args(), draft.args())
    })
}

/// Whether a turn's answer has a question of its own, which a yes may be the reply to.
fn asked_something_else(turn: &RunState) -> bool {
    let Some(ending) = &turn.settled else {
        return false;
    };
    let has_question_mark = |answer: &String| answer.contains(['?', '？']);
    match ending.status {
        Status::Waiting => false,
        Status::NeedsInput => ending.waits_on.is_empty(),
        _ => ending.answer.as_ref().is_some_and(has_question_mark),
    }
}
