//! The nodes of a Ralph plan as its model sees them.
//!
//! A result is whole until it has its verdict. After that a short one stays, and of a long one only
//! the quote that the verdict rests on. `reach_read` brings the rest back.

use std::fmt::Write;

use reach_shared::id::TaskId;
use reach_shared::journal::event::Failure;
use reach_shared::journal::outcome::{Standing, Status};
use reach_shared::journal::state::{Call, RelatedTask};
use reach_shared::journal::thought::Tested;
use reach_shared::topology::names::MAX_NAME_BYTES;
use reach_shared::{json, text};
use serde_json::Value;

use super::observation::{self, Observation, Rest, arguments, data};
use super::room::Room;
use crate::learning::evidence;
use crate::tool::{Builtin, tabular};

/// How much is shown of a node's action, of its premise, and of what it expects.
const STATEMENT_CHARS: usize = 300;

/// A result is short if it is at most this many times as long as a folded one. Of one that has ruled
/// its premise out, no more is kept than of a folded one.
const SHORT: usize = 2;

const NOTHING_FOUND: &str =
    "\n[Nothing found, which proves nothing: a name or a date may be spelt otherwise.]";

/// One node, and how much of it to show.
#[derive(Clone, Copy)]
pub(super) struct ShownNode<'a> {
    pub node: RelatedTask<'a>,
    /// Its latest verdict.
    pub tested: Option<&'a Tested>,
    /// Whether its result is shown whole even if it is long.
    pub is_fresh: bool,
    /// Whether it is of this task. A node of an earlier turn cannot be named.
    pub is_own: bool,
}

impl ShownNode<'_> {
    pub(super) fn add_to(self, text: &mut String, room: &Room) {
        self.add_heading(text);
        let entry = self.node.node();
        let calls = self.node.own_probe().map_or(&[][..], |probe| &probe.calls);
        if entry.call.is_none() || calls.is_empty() {
            let action = entry.text.as_deref().unwrap_or("");
            let _ = write!(text, "\n{}", text::head(action, room.chars));
        }
        for call in calls {
            // The model of a probe has corrected its own slips.
            if entry.call.is_some() || call.reaches_a_tool() {
                self.add_call(text, call, room);
            }
        }
        if entry.call.is_none()
            && let Some(result) = self.node.result()
        {
            if entry.probe {
                let said = json::text(&result);
                let _ = write!(
                    text,
                    "\nNo call was made: {}",
                    text::head(&said, room.chars)
                );
            } else {
                let source = format!("from=\"{}\"", self.node.name());
                self.add_result(text, &source, &result, room);
            }
        }
        if let Some(ending) = self.node.ending()
            && ending.status != Status::Done
        {
            let _ = write!(text, "\nIt ended as {}.", ending.status);
        }
        if let Some(tested) = self.tested.filter(|tested| tested.source.is_some()) {
            let quote = data("from=\"another node\"", &tested.quote);
            let _ = write!(text, "\nThe verdict rests on {quote}");
        }
    }

    fn add_heading(self, text: &mut String) {
        let entry = self.node.node();
        if self.is_own {
            let _ = write!(text, "\n\nNode {}", entry.id);
        } else {
            *text += "\n\nEarlier";
        }
        let Some(hypothesis) = entry
            .hypothesis
            .as_ref()
            .filter(|own| !own.premise.is_empty())
        else {
            *text += if self.node.ending().is_some() {
                ":"
            } else {
                " (pending):"
            };
            return;
        };
        let state = match (self.node.ending(), self.tested) {
            (None, _) => "pending".to_owned(),
            (Some(_), None) => "no verdict".to_owned(),
            (Some(_), Some(tested)) => tested.standing().to_string(),
        };
        let key = if hypothesis.key { ", key" } else { "" };
        let premise = text::head(&hypothesis.premise, STATEMENT_CHARS);
        let _ = write!(text, " ({state}{key}): {premise}");
        if self.tested.is_none() && self.is_own {
            let expected = text::head(&hypothesis.expected, STATEMENT_CHARS);
            let _ = write!(text, "\nExpected: {expected}");
        }
    }

    fn add_call(self, text: &mut String, call: &Call, room: &Room) {
        let tool = text::head(&call.tool, MAX_NAME_BYTES);
        let _ = write!(
            text,
            "\n{tool} {}",
            text::head(&arguments(call), room.chars)
        );
        let is_page = call.tool == Builtin::Read.name() && call.succeeded();
        let was_run = !matches!(call.failure(), Some(Failure::Refused | Failure::Declined));
        match call.result() {
            Some(_) if is_page && !self.is_fresh => *text += "\n[Read before.]",
            Some(result) if was_run && !is_page => {
                let value = result.value.to_value();
                // The line before it names its source.
                let warnings = observation::warnings(result);
                self.add_result(text, warnings.trim_start(), &value, room);
                *text += &observation::notes(call, result);
                let is_empty = evidence::is_empty(&value);
                if is_empty && call.succeeded() && !call.is_write() && self.tested.is_none() {
                    *text += NOTHING_FOUND;
                }
            }
            _ => {
                let observation = Observation::of(call, room.chars, Rest::OutOfReach);
                let _ = write!(text, "\n{}", observation.text);
            }
        }
    }

    fn add_result(self, text: &mut String, attributes: &str, result: &Value, room: &Room) {
        let whole = tabular::text_of(result);
        let is_ruled_out = self.tested.map(Tested::standing) == Some(Standing::Rejected);
        let chars = if self.is_fresh {
            room.chars
        } else if is_ruled_out {
            room.chars.min(room.folded_chars)
        } else {
            room.chars.min(SHORT * room.folded_chars)
        };
        let start = tabular::whole_lines(&whole, chars);
        let own_verdict = self
            .tested
            .filter(|own| own.source.is_none() && !own.quote.is_empty());
        let (shown, rest_from) = match own_verdict {
            _ if start.len() == whole.len() => (start, None),
            Some(tested) => (tabular::whole_lines(&tested.quote, room.chars), Some(0)),
            None => (start, Some(start.chars().count())),
        };
        let _ = write!(text, "\n{}", data(attributes, shown));
        match rest_from {
            Some(offset) if self.is_own => *text += &how_to_read(self.node.node().id, offset),
            Some(_) => *text += "\n[Cut.]",
            None => {}
        }
    }
}

fn how_to_read(node: TaskId, offset: usize) -> String {
    let tool = Builtin::Read.name();
    format!("\n[For more: {tool} {{\"call\":{node},\"offset\":{offset}}}]")
}

/// A call that the worker made in an earlier turn without a plan, with the start of its result.
pub(super) fn add_earlier_call(text: &mut String, call: &Call, room: &Room) {
    let chars = room.chars.min(SHORT * room.folded_chars);
    let _ = write!(
        text,
        "\n\nEarlier:\n{}",
        observation::call_and_result(call, chars)
    );
}
