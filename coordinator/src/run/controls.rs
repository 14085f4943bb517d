//! Holds a write to its tool's caps and to the switch, both of which span all runs and nodes.
//!
//! They are looked at twice. The look that comes with the gate's verdict changes nothing, and lets
//! a draft show all its reasons at once. The one just before each attempt is what counts: it reads
//! the caps and adds the write to them in one transaction.

use reach_shared::id::{CallId, TaskId};
use reach_shared::journal::event::{Checked, Payload, Verdict};
use reach_store::CountedCall;
use reach_worker::Controls;

use super::resources::Resources;
use super::sequencer::Sequencer;
use crate::error::Error;

/// Whether the store must be asked about a call that the gate has just given this verdict.
///
/// An allowed write without caps meets the switch when it starts, which it does at once.
pub(super) fn concern(
    resources: &Resources,
    sequencer: &Sequencer,
    task: TaskId,
    call: CallId,
    verdict: &Verdict,
) -> bool {
    match verdict {
        Verdict::Held { checked, .. } => checked.write,
        Verdict::Allowed(checked) if checked.write => {
            let ledger = sequencer.ledger();
            let call = ledger.run.call(task, call);
            let tool = call.and_then(|call| resources.topology.file.tools.get(&call.tool));
            tool.is_some_and(|tool| !tool.caps.is_empty())
        }
        _ => false,
    }
}

/// Revises the gate's verdict on a write by the caps and the switch as they stand.
pub(super) async fn revise(
    resources: &Resources,
    sequencer: &Sequencer,
    task: TaskId,
    call: CallId,
    verdict: Verdict,
) -> Result<Verdict, Error> {
    let Some(write) = Write::find(resources, sequencer, task, call, verdict.checked()) else {
        return Ok(verdict);
    };
    let mut controls = match write.controls {
        Ok(controls) => controls,
        Err(refused) => return Ok(*refused),
    };
    let store = &resources.store;
    controls.switch = store.switches().holding(&write.tool).await?;
    store
        .caps()
        .read(&mut controls.caps, Some(write.id), store.now())
        .await?;
    Ok(controls.apply(verdict))
}

/// Counts a write that is about to leave. If it may not leave, this returns the event that takes
/// the place of its start.
pub(super) async fn count_or_stop(
    resources: &Resources,
    sequencer: &mut Sequencer,
    task: TaskId,
    call: CallId,
) -> Result<Option<Payload>, Error> {
    let Some(write) = Write::find(resources, sequencer, task, call, None) else {
        return Ok(None);
    };
    let store = &resources.store;
    let switch = store.switches().holding(&write.tool).await?;

    // A write that may have been applied counts already, and can become neither a draft nor a
    // refusal. If it must not be sent again, a person has to find out what became of it.
    if write.may_be_applied {
        let is_stopped = match write.controls {
            Ok(mut controls) => {
                controls.switch.clone_from(&switch);
                let caps = std::mem::take(&mut controls.caps);
                store.caps().renew(write.id, &caps, store.now()).await?;
                !controls.let_it_leave()
            }
            Err(_) => switch.is_some(),
        };
        return Ok(match switch {
            Some(switch) if is_stopped => Some(Payload::CallUnknown {
                call,
                error: format!("it got no clear reply, and was not sent again: {switch}"),
                duration_ms: 0,
            }),
            _ => None,
        });
    }

    let mut controls = match write.controls {
        Ok(controls) => controls,
        Err(refused) => {
            let verdict = *refused;
            return Ok(Some(Payload::CallChecked { call, verdict }));
        }
    };
    controls.switch = switch;
    if !controls.caps.is_empty() {
        // The count is about to name this call. After a crash the call must still be there, to be
        // sent or to give its share back.
        sequencer.commit().owned().await?;
        let counting = store.caps().begin(write.id, &mut controls.caps).await?;
        counting
            .end(&controls.caps, controls.let_it_leave())
            .await?;
    }
    if controls.let_it_leave() {
        return Ok(None);
    }
    let verdict = controls.apply(Verdict::Allowed(write.checked));
    Ok(Some(Payload::CallChecked { call, verdict }))
}

/// What is needed of a write while the store is asked, since the ledger cannot be held meanwhile.
struct Write {
    id: CountedCall,
    tool: String,
    checked: Checked,
    may_be_applied: bool,
    /// The error is the verdict on a call whose rules give nothing usable.
    controls: Result<Controls, Box<Verdict>>,
}

impl Write {
    /// `checked` is for a call whose verdict has yet to be recorded.
    fn find(
        resources: &Resources,
        sequencer: &Sequencer,
        task: TaskId,
        call: CallId,
        checked: Option<&Checked>,
    ) -> Option<Self> {
        let id = CountedCall {
            lease: sequencer.lease(),
            task,
            call,
        };
        let ledger = sequencer.ledger();
        let task = ledger.run.task(task)?;
        let call = task.call(call)?;
        let checked = checked.or(call.checked.as_ref())?;
        let gate = resources.agent_of(task)?.gate();
        Some(Self {
            id,
            tool: call.tool.clone(),
            checked: checked.clone(),
            may_be_applied: call.round.uncertain,
            controls: gate.controls(&ledger, task, call, &checked.args, resources.store.now())?,
        })
    }
}
