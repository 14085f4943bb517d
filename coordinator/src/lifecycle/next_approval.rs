//! Lets a draft that needs several approvals be decided under the id that it was first shown by.
//!
//! Each approval closes an inbox item and opens another, so that the next approver is notified. Two
//! people who both had the first item before them should still both be heard.

use std::sync::Arc;

use reach_shared::id::{ItemId, Seq};
use reach_shared::journal::event::{Choice, Hold, Ruling};
use reach_shared::journal::state::{
    Agreement, Call, CallStage, OpenItem, RunState, covers, is_same_person,
};
use reach_shared::topology::Approver;

use super::activations::Activations;
use crate::error::Error;

/// Whether a decision is a plain approval by someone whose approval of that draft stands already.
pub(super) fn is_repeated(open: OpenItem<'_>, ruling: &Ruling) -> bool {
    let Some(CallStage::Held { hold, .. }) = open.call.map(|call| &call.stage) else {
        return false;
    };
    let mut approvers = hold.approvers.iter();
    ruling.choice == Choice::Approved { args: None }
        && approvers.any(|name| is_same_person(name, &ruling.by))
}

/// The item that has taken the place of one which an operator has approved, if the draft waits for
/// another. Whoever saw the old item must not approve more than it showed, so there is none after
/// any edit but a lower number, or once a cap, the switch or a new reason has come in the way.
pub(super) async fn item_after(
    activations: &Arc<Activations>,
    id: &str,
) -> Result<Option<ItemId>, Error> {
    let resources = activations.resources();
    let Some(item) = ItemId::parse(id) else {
        return Ok(None);
    };
    let inbox = resources.store.inbox();
    let Some(mut run) = inbox.load_decided(&item.run, resources.store.now()).await? else {
        return Ok(None);
    };

    // The approval may have been stored only just now, and the gate has yet to ask for the next.
    if let Some((call, _)) = approved_as(&run, item.seq)
        && call.stage == CallStage::Approved
        && let Some(tool) = resources.topology.file.tools.get(&call.tool)
        && tool.approvals.is_some()
    {
        activations.wake(&item.run).outcome().await?;
        run = crate::records::load(&resources.store, &item.run).await?;
    }

    if let Some((call, approval)) = approved_as(&run, item.seq)
        && let CallStage::Held { item, hold, .. } = &call.stage
        && !hold.approvers.is_empty()
        && hold.why == approval.asked.hold.why
        && covers(&approval.asked.args, call.args())
        && !passes_more(hold, &approval.asked.hold)
    {
        return Ok(Some(run.item_id(*item)));
    }
    Ok(None)
}

/// Whether approving on these terms would pass a cap or a switch that the terms `seen` did not name.
fn passes_more(terms: &Hold, seen: &Hold) -> bool {
    let has_new_switch = terms.switch.is_some() && terms.switch != seen.switch;
    let mut passed_caps = terms.caps.iter().filter(|cap| cap.over);
    has_new_switch || passed_caps.any(|cap| !seen.says_it_passes(cap))
}

/// The call that an operator approved as this item, with that approval.
fn approved_as(run: &RunState, item: Seq) -> Option<(&Call, &Agreement)> {
    for (_, call) in run.calls() {
        for yes in &call.agreements {
            if yes.asked.item == item && yes.role == Approver::Operator {
                return Some((call, yes));
            }
        }
    }
    None
}
