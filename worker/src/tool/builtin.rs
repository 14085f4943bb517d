//! The `reach_*` tools that the runtime gives a worker.
//!
//! They pass the gate like any other tool, but have no backend. Three of them end the task. The
//! others read on in a long result, calculate, show a result with the answer, and withdraw a draft.

use reach_shared::id::{CallId, TaskId};
use reach_shared::journal::event::{CallResult, Ending, Failure};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, RunState, SHOW_TOOL, TaskState};
use reach_shared::topology::{WITHDRAW_TOOL, WayOut};
use reach_shared::{json, text};
use serde_json::{Value, json};

use super::calculate::{self, Calculation};
use super::{show, tabular};

/// One of the runtime's own tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Builtin {
    /// Ends the task with a question to the customer.
    Ask,
    /// Ends the task by telling the customer why it is not done.
    Decline,
    /// Ends the task by escalating it to a person.
    HandOver,
    /// Returns the next page of one of the task's results.
    Read,
    /// Works out an expression.
    Calculate,
    /// Adds one of the task's results to its answer, as a table or a chart.
    Show,
    /// Withdraws a draft of an earlier run. The coordinator carries that out.
    Withdraw,
}

impl Builtin {
    /// Every built-in, in the order in which a model is offered them.
    pub(super) const ALL: [Self; 7] = [
        Self::Ask,
        Self::Decline,
        Self::HandOver,
        Self::Read,
        Self::Calculate,
        Self::Show,
        Self::Withdraw,
    ];

    /// Returns the name that a model calls it by.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ask => "reach_ask",
            Self::Decline => "reach_decline",
            Self::HandOver => "reach_hand_over",
            Self::Read => "reach_read",
            Self::Calculate => "reach_calculate",
            Self::Show => SHOW_TOOL,
            Self::Withdraw => WITHDRAW_TOOL,
        }
    }

    /// Returns the name under which a worker's `may` lists it, if it ends the task.
    pub(crate) fn way_out(self) -> Option<WayOut> {
        match self {
            Self::Ask => Some(WayOut::Ask),
            Self::Decline => Some(WayOut::Decline),
            Self::HandOver => Some(WayOut::HandOver),
            Self::Read | Self::Calculate | Self::Show | Self::Withdraw => None,
        }
    }

    /// Returns what a model is told that it does.
    pub(super) fn description(self) -> &'static str {
        match self {
            Self::Ask => "Asks the customer for something that is missing.",
            Self::Decline => "Declines the task and tells the customer why.",
            Self::HandOver => "Hands the task over to a person.",
            Self::Read => "Reads more of a result that was cut.",
            Self::Calculate => "Works out arithmetic, such as (80 - 62) / 80 * 100.",
            Self::Show => {
                "Adds the rows of your latest result to your answer. \
                 The first of the columns is a chart's axis; none means all."
            }
            Self::Withdraw => {
                "Withdraws a draft that waits for approval, if the customer no longer wants it."
            }
        }
    }

    /// Returns the schema of each of its arguments, all of which are required.
    pub(super) fn properties(self) -> Value {
        let text = json!({"type": "string", "minLength": 1});
        match self {
            Self::Ask => json!({"question": text}),
            Self::Decline | Self::HandOver => json!({"reason": text}),
            Self::Read => json!({
                "call": {"type": "integer", "minimum": 1},
                "offset": {"type": "integer", "minimum": 0},
            }),
            Self::Calculate => {
                json!({"expression": {"type": "string", "maxLength": calculate::MAX_CHARS}})
            }
            Self::Show => json!({
                "as": {"enum": ["table", "bar", "line"]},
                "columns": {"type": "array", "items": {"type": "string"}},
            }),
            Self::Withdraw => json!({"draft": text}),
        }
    }

    fn of(call: &Call) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|builtin| builtin.name() == call.tool)
    }

    /// Returns the result of a built-in that needs only its own task, and that task's plan.
    pub(crate) fn run(
        self,
        args: &Value,
        run: &RunState,
        task: &TaskState,
        page_chars: usize,
    ) -> CallResult {
        match self {
            Self::Read if task.node.call.is_some() => read_node(args, run, task, page_chars),
            Self::Read => read_page(args, task, page_chars),
            Self::Calculate => match Calculation::of(&json::text(&args["expression"])) {
                Ok(calculation) => CallResult::ok(calculate::to_json(&calculation.result)),
                Err(cause) => CallResult::failed(Failure::Refused, cause),
            },
            Self::Show => show::show(args, run, task),
            // Such a call has its effect in the verify phase, through `ending`.
            Self::Ask | Self::Decline | Self::HandOver | Self::Withdraw => CallResult::ok("Noted."),
        }
    }

    /// Returns how a call ends its task, if it is one that does.
    pub(crate) fn ending(call: &Call) -> Option<Ending> {
        let argument = |name: &str| json::text(&call.args()[name]).into_owned();
        let ending = match Self::of(call)? {
            Self::Ask => Ending::answered(Status::NeedsInput, argument("question")),
            Self::Decline => Ending::answered(Status::Done, argument("reason")).because("declined"),
            Self::HandOver => Ending::handed_over(argument("reason")),
            Self::Read | Self::Calculate | Self::Show | Self::Withdraw => return None,
        };
        Some(ending)
    }
}

/// Carries out `reach_read`. Offsets count characters, and `next` is null on the last page.
fn read_page(args: &Value, task: &TaskState, page_chars: usize) -> CallResult {
    let offset = number(args, "offset");

    let source = task.call(number(args, "call") as CallId);
    let (Some(source), Some(result)) = (source, source.and_then(Call::result)) else {
        let cause = "There is no result with that `call` number.";
        return CallResult::failed(Failure::Refused, cause);
    };
    let whole = result.value.text();
    let skipped = text::head(whole, offset);
    let rest = &whole[skipped.len()..];
    let page = text::head(rest, page_chars);
    let next = if page.len() < rest.len() {
        Some(offset + page_chars)
    } else {
        None
    };
    CallResult::ok(json!({"from": source.tool, "call": source.id, "text": page, "next": next}))
}

/// Carries out `reach_read` for a Ralph task, whose `call` is a node of its plan. The pages are of
/// the text that the task was shown, in which rows are a table.
fn read_node(args: &Value, run: &RunState, reader: &TaskState, page_chars: usize) -> CallResult {
    let mut nodes = run.nodes_of(run.principal(reader));
    let node = nodes.find(|node| node.node.id == number(args, "call") as TaskId);
    let Some((node, (from, result))) = node.zip(node.and_then(observation_of)) else {
        return CallResult::failed(Failure::Refused, "That node has no result to read.");
    };
    let whole = tabular::text_of(&result);
    let offset = number(args, "offset");
    let rest = &whole[text::head(&whole, offset).len()..];
    let page = tabular::whole_lines(rest, page_chars);
    let next = if page.len() < rest.len() {
        Some(offset + page.chars().count())
    } else {
        None
    };
    CallResult::ok(json!({"from": from, "call": node.node.id, "text": page, "next": next}))
}

/// The tool or the worker that a node went to, and what that gave.
fn observation_of(node: &TaskState) -> Option<(&str, Value)> {
    if !node.node.probe {
        return Some((node.name(), node.result()?));
    }
    let call = node.calls.iter().rfind(|call| call.reaches_a_tool())?;
    Some((&call.tool, call.result()?.value.to_value()))
}

/// The schema takes `1e30` for an integer too, and the cast saturates.
fn number(args: &Value, name: &str) -> usize {
    args[name].as_f64().unwrap_or_default() as usize
}
