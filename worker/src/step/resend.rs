//! Decides about a call whose reply was lost: whether it can be sent again, or a person must find
//! out what happened.

use reach_shared::journal::event::Payload;
use reach_shared::journal::state::{Call, CallStage, Ledger};
use reach_shared::time::Millis;

use crate::tool::Toolbox;

/// Services may forget an idempotency key after a day, and would then apply the write again.
const KEY_LIFE: Millis = 24 * 60 * 60 * 1000;

/// Whether a write that may have been applied can safely be sent again.
pub(super) fn may_resend(toolbox: &Toolbox, call: &Call, now: Millis) -> bool {
    let Some(tool) = toolbox.declared(&call.tool) else {
        return false;
    };
    let Some(key_first_used_at) = call.round.began_at else {
        return false;
    };
    toolbox.is_unchanged(call) && tool.is_idempotent() && now - key_first_used_at < KEY_LIFE
}

/// Returns the event for a call whose attempt nobody saw through.
pub(super) fn recover(toolbox: &Toolbox, ledger: &Ledger, call: &Call, now: Millis) -> Payload {
    let error = "the call was sent, but its run was interrupted before it had a reply".to_owned();
    let is_write = call.is_write();
    // A write that is not `Sent` was waiting for a retry, and is here because it cannot have one.
    let may_retry = !is_write
        || (call.stage == CallStage::Sent
            && ledger.run.stop.is_none()
            && may_resend(toolbox, call, now));
    if may_retry {
        Payload::CallRetried {
            call: call.id,
            error,
            wait_ms: 0,
            uncertain: is_write,
        }
    } else {
        Payload::CallUnknown {
            call: call.id,
            error,
            duration_ms: 0,
        }
    }
}
