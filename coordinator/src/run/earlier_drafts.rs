//! The drafts of earlier turns that the customer has yet to confirm.
//!
//! A customer who says "only 10 though" wants the new draft in place of the old one. Were both
//! left open, both could be paid.

use reach_shared::id::{CallId, ItemId, RunId, TaskId};
use reach_shared::journal::event::{Choice, Ruling};
use reach_shared::journal::state::{CallStage, Ledger};
use reach_store::Store;

use super::sequencer::Sequencer;
use crate::error::Error;

/// Takes in the decisions on them that their own runs have yet to journal.
pub(super) async fn refresh(store: &Store, sequencer: &Sequencer) -> Result<(), Error> {
    let mut asking: Vec<RunId> = Vec::new();
    for run in &sequencer.ledger().earlier {
        if !run.drafts_for_the_customer().is_empty() {
            asking.push(run.id.clone());
        }
    }
    for run in asking {
        if let Some(decided) = store.inbox().load_decided(&run, store.now()).await? {
            sequencer.update_earlier(decided);
        }
    }
    Ok(())
}

/// Withdraws those that give way to a call which is about to become a draft. It returns whether any
/// has been closed, by this or by someone who was quicker, so that the gate must look again.
pub(super) async fn replace(
    store: &Store,
    sequencer: &mut Sequencer,
    task: TaskId,
    call: CallId,
) -> Result<bool, Error> {
    let drafts = giving_way(&sequencer.ledger(), task, call);
    if drafts.is_empty() {
        return Ok(false);
    }
    // After a crash the call must still be there, for the sake of which the others are gone.
    sequencer.commit().owned().await?;
    let run = sequencer.ledger().run.id.clone();
    let ruling = Ruling::new(Choice::Replaced { run }, "the runtime");
    for draft in &drafts {
        store.inbox().decide(draft, &ruling, None, None).await?;
    }
    refresh(store, sequencer).await?;
    let left = giving_way(&sequencer.ledger(), task, call);
    Ok(left.len() < drafts.len())
}

fn giving_way(ledger: &Ledger, task: TaskId, call: CallId) -> Vec<ItemId> {
    let mut drafts = Vec::new();
    let Some(call) = ledger.run.call(task, call) else {
        return drafts;
    };
    if call.stage != CallStage::Proposed {
        return drafts;
    }
    for run in &ledger.earlier {
        for draft in run.drafts_for_the_customer() {
            if draft.call.tool == call.tool && ledger.may_replace(run, draft.call) {
                drafts.push(draft.item);
            }
        }
    }
    drafts
}
