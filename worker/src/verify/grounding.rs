//! `grounded_answer`: finds the numbers, dates, ids and links of an answer that have no source.
//!
//! A source is what the shop or the customer said, and never what a model or an outsider did. So
//! a worker's examples, its memories and its earlier answers are none.

use std::cell::RefCell;
use std::collections::BTreeSet;

use reach_shared::journal::event::Failure;
use reach_shared::journal::state::{Call, Ledger, RunState, TaskState};
use reach_shared::json;
use reach_shared::time::Millis;
use reach_shared::topology::Untrusted;
use serde_json::Value;

use crate::gate::untrusted::any_trusted_part;
use crate::values::Claims;

/// A text in a result that is longer than this is the tool's own, such as an article. A shorter one
/// may only repeat an argument, as in "Nothing found for 45 days".
const LONGEST_ECHO: usize = 120;

/// The places of some of an answer's claims.
type Places = BTreeSet<usize>;

/// All that the values of one task's answer may come from.
pub(super) struct Sources<'a> {
    pub ledger: &'a Ledger,
    pub task: &'a TaskState,
    /// The worker's instructions.
    pub instructions: &'a str,
    pub now: Millis,
}

impl Sources<'_> {
    /// The values of an answer that no source gives, as they were written.
    pub(super) fn lacking(&self, answer: &Value) -> Vec<String> {
        let claims = Claims::of(answer);
        let mut open = claims.all();
        for text in self.trusted_texts() {
            if !open.is_empty() {
                open = &open - &claims.in_text(text);
            }
        }
        let today = self.ledger.locale.timezone.local(self.now).date_naive();
        open = &open - &claims.in_text(&today.to_string());
        open = &open - &in_whole(&claims, &self.ledger.run.context().into());

        // The latest results are the likeliest, and reading one may be costly.
        let calls: Vec<&Call> = self.answered_calls().collect();
        for call in calls.into_iter().rev() {
            if !open.is_empty() {
                open = &open - &in_result(&claims, call);
            }
        }
        if !open.is_empty() {
            open = &open - &self.in_stages_task(&claims);
        }
        let written = open.iter().map(|place| claims.written(*place).to_owned());
        written.collect()
    }

    /// The instructions, and what the customer and the shop's people have written.
    fn trusted_texts(&self) -> Vec<&str> {
        let mut texts = vec![self.instructions];
        texts.extend(self.ledger.messages());
        for run in self.ledger.runs() {
            if let Some((text, _author)) = &run.arrival.reply {
                texts.push(text);
            }
            for ending in run.tasks.iter().filter_map(|task| task.ending.as_ref()) {
                if ending.was_resolved() {
                    texts.extend(ending.answer.as_deref());
                }
            }
        }
        texts
    }

    /// The calls that a tool answered, and those of this task that a rule or a person turned down,
    /// since their reason may name a limit.
    fn answered_calls(&self) -> impl Iterator<Item = &Call> {
        let own = self.task.calls.iter();
        let refused = own.filter(|call| call.failure() == Some(Failure::Refused));
        self.ledger.results().chain(refused)
    }

    /// What a stage's `task` gives. The shop wrote its template, but that may have copied a value
    /// from a model or an outsider. So a value that either of those gave does not count.
    fn in_stages_task(&self, claims: &Claims) -> Places {
        let node = &self.task.node;
        let (Some(_), Some(text)) = (&node.stage, &node.text) else {
            return Places::new();
        };
        let mut given = claims.in_text(text);
        for value in self.unvouched_values() {
            given = &given - &in_whole(claims, &value);
        }
        given
    }

    /// What a template can read that a model or an outsider may have written.
    fn unvouched_values(&self) -> Vec<Value> {
        let run: &RunState = &self.ledger.run;
        let mut values: Vec<Value> = run.tasks.iter().filter_map(TaskState::result).collect();
        if run.arrival.untrusted {
            values.push(run.arrival.input.as_str().into());
        }
        for call in self.ledger.results() {
            values.push(call.args().clone());
            values.extend(call.result().map(|result| result.value.to_value()));
        }
        values
    }
}

/// What a call gives: the trusted parts of its result, and the arguments of a write that was made.
fn in_result(claims: &Claims, call: &Call) -> Places {
    let Some(result) = call.result().filter(|result| !result.echo) else {
        return Places::new();
    };
    let proposed = match &call.proposed {
        Ok(args) => in_whole(claims, args),
        Err(_) => claims.all(),
    };
    let mut given = in_parts(&result.value.to_value(), &result.untrusted, |part| {
        let is_prose = part.is_string() && json::text(part).len() > LONGEST_ECHO;
        if is_prose && call.succeeded() {
            claims.in_part(part)
        } else {
            &claims.in_part(part) - &proposed
        }
    });
    if call.is_write() && call.succeeded() {
        given.extend(in_whole(claims, call.args()));
    }
    given
}

fn in_whole(claims: &Claims, value: &Value) -> Places {
    in_parts(value, &Untrusted::default(), |part| claims.in_part(part))
}

/// All that `read` finds in the trusted parts of a value.
fn in_parts(value: &Value, untrusted: &Untrusted, read: impl Fn(&Value) -> Places) -> Places {
    let given = RefCell::new(Places::new());
    any_trusted_part(value, untrusted, &|part| {
        given.borrow_mut().extend(read(part));
        false
    });
    given.into_inner()
}
