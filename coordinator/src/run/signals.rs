//! Takes in what has reached a run from outside: decisions, a take-over, a cancel and a newer
//! message.
//!
//! Any process can store such a signal, but only the run's owner may write to its journal. So the
//! owner reads the signals here and records each as an event.

use reach_shared::id::ItemId;
use reach_shared::journal::event::{Choice, Payload, Ruling, SUPERSEDED};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::RunState;
use reach_shared::time::Millis;
use reach_shared::topology::WITHDRAW_TOOL;
use reach_store::Store;

use super::sequencer::Sequencer;
use crate::error::Error;

/// Records the run's signals, and returns the count of them that it has now seen.
pub(super) async fn record(store: &Store, sequencer: &mut Sequencer) -> Result<i64, Error> {
    // An expiry is stored like any other decision, so that it cannot overtake an approval that was
    // made just in time.
    let expired = expired_items(&sequencer.ledger().run, store.now());
    for item in expired {
        let ruling = Ruling::new(Choice::Expired, "the runtime");
        store.inbox().decide(&item, &ruling, None, None).await?;
    }

    let signals = store.signals().pending(sequencer.lease()).await?;
    for (item, ruling) in signals.rulings {
        // An item that is no longer open has had its decision recorded at an earlier look.
        let task = sequencer.ledger().run.task_of_item(item);
        if task.is_some() {
            sequencer.record(task, Payload::ItemDecided { item, ruling });
        }
    }
    if signals.taken_over_by != sequencer.ledger().run.taken_over_by {
        let by = signals.taken_over_by;
        sequencer.record(None, Payload::TakenOver { by });
    }
    if signals.cancel {
        sequencer.stop(Status::Cancelled, "cancelled");
    }
    if signals.has_newer_message && can_give_way(&sequencer.ledger().run) {
        sequencer.stop(Status::Cancelled, SUPERSEDED);
    }
    Ok(signals.attention)
}

/// Whether a channel's run could be begun again with a newer message, as if it had never been.
///
/// That holds until it has changed anything, or anyone has heard of it.
fn can_give_way(run: &RunState) -> bool {
    let is_unheard_of = !run.is_late()
        && run.answered_at.is_none()
        && run.taken_over_by.is_none()
        && run.joined_escalation().is_none()
        && run.open_items().is_empty();
    let has_changed_anything = run.calls().any(|(_, call)| {
        let has_left = call.is_write() && call.attempts > 0;
        let has_withdrawn = call.tool == WITHDRAW_TOOL && call.succeeded();
        has_left || has_withdrawn || call.result().is_some_and(|result| !result.sets.is_empty())
    });
    run.channel().is_some() && run.stop.is_none() && is_unheard_of && !has_changed_anything
}

fn expired_items(run: &RunState, now: Millis) -> Vec<ItemId> {
    let mut expired = Vec::new();
    for item in run.open_items() {
        if item.expires_at.is_some_and(|at| at <= now) {
            expired.push(run.item_id(item.seq));
        }
    }
    expired
}
