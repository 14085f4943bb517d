//! A conversation whose customer has asked for a person.
//!
//! Until that escalation is answered, no model speaks: each further message joins it, and gets no
//! answer. Nobody may be on duty, so after `wait_for_person` the workers answer again.

use reach_shared::id::ItemId;
use reach_shared::journal::event::Ending;
use reach_shared::journal::outcome::{ItemKind, Status};
use reach_shared::journal::state::Ledger;
use reach_shared::time::{self, Millis};
use reach_shared::topology::File;

/// The reason of a message that has joined an escalation.
const WITH_A_PERSON: &str = "with_a_person";

/// An open escalation that asked for a person.
struct HandOver {
    item: ItemId,
    opened_at: Millis,
}

/// The ending of a new message's only task, if the message joins an escalation.
pub(super) fn join(file: &File, ledger: &Ledger, now: Millis) -> Option<Ending> {
    let latest = hand_overs(ledger).pop()?;
    let someone_has_come = ledger.run.taken_over_by.is_some();
    let waited = now.saturating_sub(latest.opened_at);
    if !someone_has_come && waited >= time::millis(file.limits.wait_for_person.0) {
        return None;
    }
    Some(Ending {
        waits_on: vec![latest.item.to_string()],
        ..Ending::new(Status::Done).because(WITH_A_PERSON)
    })
}

/// The ending of a run that has joined an escalation. It is done once that is closed.
pub(super) fn ending(ledger: &Ledger) -> Option<Ending> {
    let joined = ledger.run.joined_escalation()?;
    let mut ending = Ending::answered(Status::Done, "").because(WITH_A_PERSON);
    let is_open = hand_overs(ledger).iter().any(|open| open.item == joined);
    if is_open && !ledger.run.cancelled() {
        ending.status = Status::Escalated;
        ending.waits_on = vec![joined.to_string()];
    }
    Some(ending)
}

/// Those of the customer's turns, oldest first.
fn hand_overs(ledger: &Ledger) -> Vec<HandOver> {
    let mut found = Vec::new();
    for run in ledger.all_runs() {
        for item in run.open_items() {
            if item.kind == ItemKind::Escalation && item.task.was_handed_over() {
                found.push(HandOver {
                    item: run.item_id(item.seq),
                    opened_at: item.task.ended_at,
                });
            }
        }
    }
    found.sort_by_key(|hand_over| hand_over.opened_at);
    found
}
