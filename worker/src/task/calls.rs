//! The act phase: sending a call that the gate has allowed, and reporting what came back.

use std::time::{Duration, Instant};

use reach_shared::id::CallId;
use reach_shared::journal::state::Call;
use reach_shared::time;
use tracing::{Instrument, info_span};

use super::assignment::{Assignment, Ownership};
use super::hooked_call::HookedCall;
use super::proposal::{Proposal, Receipt};
use crate::step::Observed;
use crate::telemetry;
use crate::tool::Attempt;

/// Under a lease, a write leaves this soon after it was journaled, or not at all. So a node that
/// takes a run over knows how long to wait for a write of the node before it.
const SEND_WITHIN: Duration = Duration::from_secs(5);

/// Makes one attempt at a call.
pub(super) async fn send(assignment: &Assignment, call: CallId, step: usize) {
    let act = read_call(assignment, call, |call| {
        info_span!("act", step, tool = call.tool)
    });
    let is_write = read_call(assignment, call, Call::is_write);
    let mut hooked = None;
    if !assignment.agent.hooks.is_empty() {
        let before = Box::pin(HookedCall::begin(assignment, call));
        hooked = before.instrument(act.clone()).await;
    }
    if is_write {
        // An outage of the store is not the tool's fault, and must not use its attempts up.
        assignment.ownership.until_held().await;
    }

    let asked = Instant::now();
    let asked_at = assignment.clock.millis();
    let ask_for_permit = async {
        match assignment.propose(Proposal::StartCall(call)).await? {
            Receipt::Read(permit) => Some(permit),
            Receipt::Write(stored) => {
                let permit = stored.await;
                if permit.is_none() {
                    report_not_sent(assignment, call).await;
                }
                permit
            }
            // The call needed no backend, so the coordinator has given it its result.
            Receipt::Recorded => None,
        }
    };
    let Some(permit) = ask_for_permit.instrument(act.clone()).await else {
        return;
    };

    // A write may have queued for its caps before its start was journaled.
    let started_at = read_call(assignment, call, |call| call.last_sent_at);
    let announced = asked + time::duration(started_at - asked_at);
    let began = Instant::now();
    let may_leave = !is_write || is_sure_to_own(&*assignment.ownership, announced).await;
    let span = assignment.read(|view| {
        act.in_scope(|| telemetry::tool(view, call, permit.tool_name(), permit.args()))
    });
    let stopped = hooked.as_mut().and_then(|hooked| hooked.stopped.take());
    let is_sent = may_leave && stopped.is_none();
    let mut attempt = if let Some(stopped) = stopped {
        stopped
    } else if may_leave {
        permit
            .send(&assignment.agent.redactor)
            .instrument(span.clone())
            .await
    } else {
        Attempt::not_sent("this node could not be sure that it still owns the run")
    };
    let duration = began.elapsed();
    if is_sent && let Some(hooked) = &hooked {
        let after = Box::pin(hooked.end(attempt, duration));
        attempt = after.instrument(act.clone()).await;
    }
    telemetry::tool_ended(
        span,
        &attempt.value,
        attempt.fault.is_some(),
        attempt.status,
    );
    drop(act);

    let observed = Observed {
        attempt,
        duration_ms: time::millis(duration),
    };
    let observe = info_span!("observe", step, tool = permit.tool_name());
    assignment
        .propose(Proposal::Attempted(call, observed))
        .instrument(observe)
        .await;
}

/// Reports a write that got no permit. Its start may have reached the journal although the commit
/// seemed to fail, and its outcome would then pass for unknown.
async fn report_not_sent(assignment: &Assignment, call: CallId) {
    let observed = Observed {
        attempt: Attempt::not_sent("the store did not confirm that it had recorded the call"),
        duration_ms: 0,
    };
    assignment
        .propose(Proposal::Attempted(call, observed))
        .await;
}

/// Reports a call whose attempt nobody saw through, as after a crash.
pub(super) async fn recover(assignment: &Assignment, call: CallId) {
    // A node whose lease has lapsed may only be frozen, with its write still to leave or under way.
    // Nothing is decided about that write until its time is up.
    let over_at = read_call(assignment, call, |call| {
        if !assignment.ownership.is_leased() || !call.is_write() {
            return None;
        }
        let timeout = assignment.agent.steps().timeout_of(call)?;
        Some(call.last_sent_at + time::millis(SEND_WITHIN + timeout))
    });
    if let Some(over_at) = over_at {
        assignment.sleep_until(over_at).await;
    }
    assignment.propose(Proposal::ReplyLost(call)).await;
}

/// Whether a write that was announced at this moment may still leave.
async fn is_sure_to_own(ownership: &dyn Ownership, announced: Instant) -> bool {
    if !ownership.is_leased() {
        return true;
    }
    let deadline = announced + SEND_WITHIN;
    let held = tokio::time::timeout_at(deadline.into(), ownership.until_held()).await;
    held.is_ok() && Instant::now() < deadline
}

fn read_call<T>(assignment: &Assignment, call: CallId, read: impl FnOnce(&Call) -> T) -> T {
    assignment.read(|view| {
        let call = view.task().call(call);
        read(call.expect("effects name only calls of their own task"))
    })
}
