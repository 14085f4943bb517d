//! `once` keys, which keep a write from being made twice across all runs.
//!
//! A key belongs to no customer, so that two customers cannot both refund one order. A second call
//! with the key joins the first, and gets its result, only if it is the same write for the same
//! customer. Any other is refused, and learns nothing of the first.

use reach_shared::id::{CallId, CallRef, TaskId};
use reach_shared::journal::event::{Checked, Ground, Verdict};
use reach_shared::journal::state::{Call, RunState};
use reach_shared::json;
use reach_shared::time::Millis;
use reach_shared::topology::is_same_topology;
use reach_worker::OnceKey;

use super::resources::Resources;
use super::sequencer::Sequencer;
use crate::error::Error;

/// Lets the gate's verdict stand if the call gets its key. Otherwise the call joins the one that
/// holds the key, or is refused.
pub(super) async fn claim(
    resources: &Resources,
    sequencer: &mut Sequencer,
    task: TaskId,
    call: CallId,
    key: &OnceKey,
    verdict: Verdict,
) -> Result<Verdict, Error> {
    let (Verdict::Allowed(checked) | Verdict::Held { checked, .. }) = &verdict else {
        return Ok(verdict);
    };
    // The key is about to point at this call, so other runs must be able to find it.
    sequencer.commit().owned().await?;
    let own = CallRef {
        run: sequencer.ledger().run.id.clone(),
        task,
        call,
    };

    let store = &resources.store;
    let mut lapsed_holder = None;
    loop {
        let holder = store
            .once_keys()
            .hold(key, &own, lapsed_holder.as_ref())
            .await?;
        if holder == own {
            return Ok(verdict);
        }
        if let Some(run) = store.inbox().load_decided(&holder.run, store.now()).await?
            && let Some(first) = run.call(holder.task, holder.call)
            && still_counts(first, key, store.now())
        {
            let own_run = &sequencer.ledger().run;
            let own_topology = own_run.arrival.topology.as_deref();
            if is_same_customer(resources, own_run, &run)
                && is_same_topology(own_topology, run.arrival.topology.as_deref())
                && !has_other_arguments(first, checked)
            {
                return Ok(Verdict::Joined {
                    checked: checked.clone(),
                    first: holder,
                    to_draft: first.is_draft(),
                });
            }
            return Ok(Verdict::Refused {
                cause: refusal(&first.tool),
                ground: Ground::Repeat,
            });
        }
        // Forgetting a customer must not let their order be refunded again.
        if store
            .once_keys()
            .is_held_by_erased(&holder, store.now())
            .await?
            && let Some(own_call) = sequencer.ledger().run.call(task, call)
        {
            return Ok(Verdict::Refused {
                cause: refusal(&own_call.tool),
                ground: Ground::Repeat,
            });
        }
        lapsed_holder = Some(holder);
    }
}

/// Whether the first call is known to differ from one with these arguments, bound ones included.
///
/// A call takes its key just before its verdict is stored, and a person can edit a draft. So this
/// is asked again before a joined call is given the result.
pub(super) fn has_other_arguments(first: &Call, own: &Checked) -> bool {
    match &first.checked {
        Some(checked) => !json::same_ids(&checked.args, &own.args),
        None => false,
    }
}

/// What the model is told. It says nothing of the other call, which may be another customer's.
pub(super) fn refusal(tool: &str) -> String {
    format!(
        "`{tool}` may be called only once for this, and a different call has been made already or \
         is waiting. This one was not made."
    )
}

/// A key is held while its call is open, and for a time after the call has succeeded.
fn still_counts(first: &Call, key: &OnceKey, now: Millis) -> bool {
    match first.settled_at {
        None => true,
        Some(at) => first.succeeded() && now - at < key.within_ms,
    }
}

/// Two visitors count as one here. With equal arguments and nobody named, the second call is the
/// first one sent again, and its tool would have given it the same reply.
fn is_same_customer(resources: &Resources, own: &RunState, other: &RunState) -> bool {
    let keys = &resources.topology.customer_keys;
    keys.identify(&own.context()) == keys.identify(&other.context())
}
