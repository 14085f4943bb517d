//! Ends the task of a stage that calls a tool itself. No model is there to correct the call, so its
//! first result decides.

use reach_shared::journal::event::{Ending, Failure};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::Call;
use reach_shared::text;
use reach_shared::topology::Permission;

use crate::tool::Toolbox;

/// How much of a call's result the error of an ending quotes.
const MAX_QUOTED_CHARS: usize = 500;

/// How the task ends, once its call has a result.
pub(super) fn ending(call: &Call, toolbox: &Toolbox) -> Ending {
    let tool = toolbox.declared(&call.tool);
    let is_write = tool.is_some_and(|tool| tool.permission > Permission::Read);
    let is_cut = call.result().is_some_and(|result| result.cut);
    let error = format!("`{}` failed: {}", call.tool, quote_result(call));
    match call.failure() {
        // Later stages would take the start of the result for all of it.
        None if is_cut => {
            let error = format!("the result of `{}` is over its limit", call.tool);
            Ending::fault(Status::Failed, "call_failed", error)
        }
        None => Ending::new(Status::Done),
        Some(Failure::Broken) => Ending::fault(Status::Escalated, "tool_failed", error),
        // A write that was turned down is an outcome, which the runtime reports. As with any
        // decline, the stages after it do not run.
        Some(_) if is_write => Ending::new(Status::Done).because("declined"),
        Some(_) => Ending::fault(Status::Failed, "call_failed", error),
    }
}

/// Returns the start of a call's result.
pub(super) fn quote_result(call: &Call) -> &str {
    match call.result() {
        Some(result) => text::head(result.value.text(), MAX_QUOTED_CHARS),
        None => "",
    }
}
