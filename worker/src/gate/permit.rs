//! The right to call a tool.
//!
//! [`Permit::send`] is the only caller of [`Declared::call`], and a permit's fields are private to
//! this file. So nothing but the gate can cause a tool to be called.

use std::sync::Arc;

use reach_shared::id::{CallId, ItemId};
use reach_shared::journal::event::{CallResult, Failure};
use reach_shared::journal::state::{Call, CallStage, Ledger, RunState, TaskState, TaskView};
use reach_shared::topology::Export;
use reach_shared::topology::secret::Redactor;
use serde_json::Value;

use crate::tool::{Attempt, Builtin, Declared, Invocation, Kind, Toolbox};

/// A call that the gate has allowed: the tool, and exactly what it is to be called with.
pub struct Permit {
    tool: Arc<Declared>,
    invocation: Invocation,
}

impl Permit {
    /// The name of the tool that may be called.
    pub fn tool_name(&self) -> &str {
        &self.tool.name
    }

    /// The arguments that the gate allowed.
    pub fn args(&self) -> &Value {
        &self.invocation.args
    }

    /// Makes one attempt at the call. Nothing else may call `Declared::call`.
    pub async fn send(&self, redactor: &Redactor) -> Attempt {
        self.tool.call(&self.invocation, redactor).await
    }
}

/// The latest result for an export among those that its step could see, so that an approval is for known rows.
pub(super) fn source(
    export: &Export,
    ledger: &Ledger,
    task: &TaskState,
    call: &Call,
) -> Option<Arc<CallResult>> {
    let step = task.step_of(call)?.calls.start as CallId + 1;
    let own = ledger
        .run
        .calls()
        .take_while(|(other, first)| (other.node.id, first.id) != (task.node.id, step));
    let before = ledger
        .earlier
        .iter()
        .flat_map(RunState::calls)
        .chain(own)
        .map(|(_, call)| call);
    before
        .filter(|call| call.succeeded() && export.from.contains(&call.tool))
        .last()?
        .result()
        .cloned()
}

/// Where a started call goes.
pub enum Release {
    /// It goes to a tool.
    Tool(Permit),
    /// It needs no backend.
    Result(CallResult),
    /// It withdraws this draft of an earlier run.
    Withdraw(ItemId),
}

/// A call is only ever `Sent` after the gate allowed it, and the permit carries the arguments of that verdict.
pub(super) fn release(
    toolbox: &Toolbox,
    page_chars: usize,
    ledger: &Ledger,
    task: &TaskState,
    call: &Call,
) -> Release {
    let checked = call
        .checked
        .as_ref()
        .filter(|_| call.stage == CallStage::Sent && toolbox.is_unchanged(call));
    let refused = |cause: &str| Release::Result(CallResult::failed(Failure::Refused, cause));
    match checked.zip(toolbox.entry(&call.tool).map(|entry| &entry.kind)) {
        Some((checked, Kind::Declared(tool))) => {
            let run = ledger.run.id.clone();
            let key = format!("{run}-{}-{}-{}", task.node.id, call.id, call.round.number);
            let source = tool
                .policy
                .export
                .as_ref()
                .and_then(|export| source(export, ledger, task, call));
            Release::Tool(Permit {
                tool: tool.clone(),
                invocation: Invocation {
                    args: checked.args.clone(),
                    run,
                    idempotency_key: key,
                    source,
                },
            })
        }
        Some((checked, Kind::Builtin(Builtin::Withdraw))) => {
            let drafts = TaskView::new(ledger, task).withdrawable_drafts();
            let mut ids = drafts.into_iter().map(|draft| draft.id);
            match ids.find(|id| checked.args["draft"] == id.to_string()) {
                Some(id) => Release::Withdraw(id),
                None => refused("You have no such draft."),
            }
        }
        Some((checked, Kind::Builtin(builtin))) => {
            Release::Result(builtin.run(&checked.args, task, page_chars))
        }
        Some((_, Kind::Worker)) | None => refused("This call did not pass the gate."),
    }
}
