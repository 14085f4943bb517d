//! The `reach_*` tools that every worker has.

use reach_shared::journal::event::{CallResult, Ending, Failure};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, TaskState};
use reach_shared::{json, text};
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Builtin {
    Ask,
    Decline,
    HandOver,
    Read,
    Withdraw,
}

impl Builtin {
    pub(super) const ALL: [Self; 5] = [
        Self::Ask,
        Self::Decline,
        Self::HandOver,
        Self::Read,
        Self::Withdraw,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ask => "reach_ask",
            Self::Decline => "reach_decline",
            Self::HandOver => "reach_hand_over",
            Self::Read => "reach_read",
            Self::Withdraw => "reach_withdraw",
        }
    }

    pub(super) fn description(self) -> &'static str {
        match self {
            Self::Ask => "Asks the customer for something that is missing.",
            Self::Decline => "Declines the task and tells the customer why.",
            Self::HandOver => "Hands the task over to a person.",
            Self::Read => "Reads more of a result that was cut.",
            Self::Withdraw => {
                "Withdraws a draft that waits for approval, if the customer no longer wants it."
            }
        }
    }

    pub(super) fn properties(self) -> Value {
        let text = json!({"type": "string", "minLength": 1});
        match self {
            Self::Ask => json!({"question": text}),
            Self::Decline | Self::HandOver => json!({"reason": text}),
            Self::Read => {
                json!({"call": {"type": "integer", "minimum": 1}, "offset": {"type": "integer", "minimum": 0}})
            }
            Self::Withdraw => json!({"draft": text}),
        }
    }

    fn of(call: &Call) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|builtin| builtin.name() == call.tool)
    }

    /// The result of a built-in that needs only its own task.
    pub(crate) fn run(self, args: &Value, task: &TaskState, chars: usize) -> CallResult {
        if self != Self::Read {
            return CallResult::ok("Noted.");
        }
        let number = |name: &str| args[name].as_f64().unwrap_or_default() as usize;
        let source = task
            .call(number("call") as u32)
            .and_then(|call| Some((call, call.result()?)));
        let Some((source, result)) = source else {
            return CallResult::failed(
                Failure::Refused,
                "There is no result with that `call` number.",
            );
        };
        let whole = result.value.text();
        let rest = &whole[text::head(whole, number("offset")).len()..];
        let page = text::head(rest, chars);
        let next = (page.len() < rest.len()).then(|| number("offset") + chars);
        CallResult::ok(json!({"from": source.tool, "call": source.id, "text": page, "next": next}))
    }

    /// How a call ends its task, if it is one that does.
    pub(crate) fn ending(call: &Call) -> Option<Ending> {
        let said = |name: &str| json::text(&call.args()[name]).into_owned();
        match Self::of(call)? {
            Self::Ask => Some(Ending::answered(Status::NeedsInput, said("question"))),
            Self::Decline => {
                Some(Ending::answered(Status::Done, said("reason")).because("declined"))
            }
            Self::HandOver => Some(Ending::fault(
                Status::Escalated,
                "handed_over",
                said("reason"),
            )),
            Self::Read | Self::Withdraw => None,
        }
    }
}
