//! The right to call a tool.
//!
//! [`Permit::send`] is the only caller of [`Declared::call`], and a permit's fields are private to
//! this file. So nothing but the gate can cause a tool to be called.

use std::sync::Arc;

use reach_shared::exhibit::Exhibit;
use reach_shared::id::ItemId;
use reach_shared::journal::event::{CallResult, Checked, Failure};
use reach_shared::journal::state::{Call, CallStage, Ledger, TaskState, TaskView};
use reach_shared::json;
use reach_shared::topology::Privacy;
use reach_shared::topology::secret::Redactor;
use serde_json::Value;

use super::export;
use crate::tool::{Attempt, Builtin, Declared, Invocation, Kind, Toolbox, exhibits_before};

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

    /// Makes one attempt at the call.
    #[expect(clippy::disallowed_methods, reason = "this is the one way to a tool")]
    pub async fn send(&self, redactor: &Redactor) -> Attempt {
        self.tool.call(&self.invocation, redactor).await
    }
}

/// Where a call goes once its start has been journaled.
pub enum Release {
    /// It goes to a tool's backend.
    Tool(Permit),
    /// It needs no backend, and this is its result.
    Result(CallResult),
    /// It withdraws this draft of an earlier run.
    Withdraw(ItemId),
}

/// Releases a call that the journal shows as started, and refuses any other.
///
/// A call only ever becomes `Sent` after the gate has allowed it, and its permit carries the
/// arguments of that verdict.
pub(super) fn release(
    toolbox: &Toolbox,
    page_chars: usize,
    privacy: &Privacy,
    ledger: &Ledger,
    task: &TaskState,
    call: &Call,
) -> Release {
    const NOT_PASSED: &str = "This call did not pass the gate.";

    if call.stage != CallStage::Sent || !toolbox.is_unchanged(call) {
        return refused(NOT_PASSED);
    }
    let (Some(checked), Some(entry)) = (&call.checked, toolbox.entry_for(call)) else {
        return refused(NOT_PASSED);
    };
    match &entry.kind {
        Kind::Declared(tool) => Release::Tool(permit(tool, checked, privacy, ledger, task, call)),
        Kind::Builtin(Builtin::Withdraw) => withdrawal(&checked.args, TaskView::new(ledger, task)),
        Kind::Builtin(builtin) => {
            Release::Result(builtin.run(&checked.args, &ledger.run, task, page_chars))
        }
        // A call to a worker is delegated, and never sent.
        Kind::Worker => refused(NOT_PASSED),
    }
}

fn permit(
    tool: &Arc<Declared>,
    checked: &Checked,
    privacy: &Privacy,
    ledger: &Ledger,
    task: &TaskState,
    call: &Call,
) -> Permit {
    let run = ledger.run.id.clone();
    let idempotency_key = format!("{run}-{}-{}-{}", task.node.id, call.id, call.round.number);
    let source = match &tool.policy.export {
        Some(export) => export::source(export, ledger, task, call).ok().cloned(),
        None => None,
    };
    let mut attachments = Vec::new();
    if tool.policy.attaches_exhibits() {
        attachments = Exhibit::files(&exhibits_before(ledger, task, call));
    }
    let mut query_to_embed = None;
    if tool.policy.knowledge.is_some() && privacy.masks() {
        let mut query = json::text(&checked.args["query"]).into_owned();
        ledger.stand_ins(privacy).remove_unfindable(&mut query);
        query_to_embed = Some(query);
    }
    Permit {
        tool: tool.clone(),
        invocation: Invocation {
            args: checked.args.clone(),
            marked_args: tool.mark_long_numbers(&checked.args),
            run,
            idempotency_key,
            source,
            attachments,
            query_to_embed,
        },
    }
}

/// Finds the draft that `reach_withdraw` names among those that the worker may withdraw.
fn withdrawal(args: &Value, view: TaskView<'_>) -> Release {
    for draft in [view.withdrawable_drafts(), view.older_drafts()].concat() {
        if args["draft"] == draft.id.to_string() {
            return Release::Withdraw(draft.id);
        }
    }
    refused("You have no such draft.")
}

fn refused(cause: &str) -> Release {
    Release::Result(CallResult::failed(Failure::Refused, cause))
}
