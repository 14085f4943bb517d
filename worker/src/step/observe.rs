//! What an attempt's outcome means: a result, another attempt, or a question for a person.

use reach_shared::journal::event::{CallResult, Failure, Payload};
use reach_shared::journal::state::{Call, Facts, Ledger, TaskState};
use reach_shared::json::{self, Object};
use reach_shared::text;
use reach_shared::time::{self, Millis};
use reach_shared::topology::rule::Rule;
use serde_json::{Value, json};

use crate::backoff;
use crate::gate::untrusted_parts;
use crate::tool::{Attempt, Declared, Fault, Toolbox};
use reach_shared::topology::Limits;

/// Services may forget an idempotency key after a day, and would then apply the write again.
const KEY_LIFE: Millis = 24 * 60 * 60 * 1000;

/// Whether a write that may have been applied can safely be sent again.
pub(super) fn may_resend(toolbox: &Toolbox, call: &Call, now: Millis) -> bool {
    toolbox.is_unchanged(call)
        && toolbox
            .declared(&call.tool)
            .is_some_and(|tool| tool.is_idempotent())
        && call
            .round
            .began_at
            .is_some_and(|began| now - began < KEY_LIFE)
}

/// For a call whose attempt nobody saw through, because of a crash, a panic or a stop.
pub(crate) fn recover(toolbox: &Toolbox, ledger: &Ledger, call: &Call, now: Millis) -> Payload {
    let error = "the call was sent, but its run was interrupted before it had a reply".to_owned();
    let sent = call.stage == reach_shared::journal::state::CallStage::Sent;
    if !call.is_write() || (sent && ledger.run.stop.is_none() && may_resend(toolbox, call, now)) {
        Payload::CallRetried {
            call: call.id,
            error,
            wait_ms: 0,
            uncertain: call.is_write(),
        }
    } else {
        Payload::CallUnknown {
            call: call.id,
            error,
        }
    }
}

/// What a worker reports of one attempt at a call.
#[derive(Debug)]
pub struct Observed {
    /// How the attempt went.
    pub attempt: Attempt,
    /// How long it took.
    pub duration_ms: Millis,
}

pub(crate) struct Observer<'a> {
    pub toolbox: &'a Toolbox,
    pub limits: &'a Limits,
    pub tool: &'a Declared,
    pub ledger: &'a Ledger,
    pub task: &'a TaskState,
    pub call: &'a Call,
    pub now: Millis,
    pub random: f64,
}

impl Observer<'_> {
    pub(crate) fn observe(&self, attempt: Attempt, duration_ms: Millis) -> Payload {
        let status = json!(attempt.status);
        let facts = self
            .ledger
            .facts(self.now)
            .in_task(self.task)
            .with("args", self.call.args());
        let facts = facts.with("status", &status).with("result", &attempt.value);
        let (fault, note) = self.fault(&attempt, &facts);
        let (call, round) = (self.call.id, &self.call.round);
        let untrusted = if attempt.answered {
            untrusted_parts(&self.tool.policy.untrusted, &attempt.value)
        } else {
            Default::default()
        };
        let finished = |result| Payload::CallFinished {
            call,
            result: CallResult {
                untrusted,
                ..result
            }
            .into(),
            duration_ms,
        };

        let Some(fault) = fault else {
            let sets = self.sets(&facts);
            return finished(CallResult {
                sets,
                ..CallResult::ok(attempt.value)
            });
        };
        let uncertain = round.uncertain || (self.call.is_write() && fault == Fault::Uncertain);
        let retryable = match fault {
            Fault::NotApplied => true,
            Fault::Uncertain => {
                !self.call.is_write() || may_resend(self.toolbox, self.call, self.now)
            }
            // The service is still working on the first request with this key.
            Fault::Rejected => round.uncertain && attempt.status == Some(409),
            Fault::Broken => false,
        };
        let error = || {
            let status = attempt
                .status
                .map(|status| format!("HTTP {status}: "))
                .unwrap_or_default();
            format!(
                "{note}{status}{}",
                text::head(&json::text(&attempt.value), 500)
            )
        };
        // An approved write is seen through past the deadline, and would hold its conversation up all that time.
        let is_worth_waiting = self.call.approved_by.is_none()
            || attempt
                .retry_after
                .is_none_or(|wait| wait < self.limits.deadline.0);
        if retryable && is_worth_waiting && round.attempts <= self.limits.retries {
            let wait = backoff::wait(
                self.limits.backoff.0,
                round.attempts,
                attempt.retry_after,
                self.random,
            );
            Payload::CallRetried {
                call,
                error: error(),
                wait_ms: time::millis(wait),
                uncertain,
            }
        } else if uncertain {
            Payload::CallUnknown {
                call,
                error: error(),
            }
        } else {
            let failure = if fault == Fault::Rejected {
                Failure::Rejected
            } else {
                Failure::Broken
            };
            let value = match attempt.status {
                _ if !note.is_empty() => error().into(),
                Some(status) => json!({"status": status, "body": attempt.value}),
                None => attempt.value,
            };
            finished(CallResult::failed(failure, value))
        }
    }

    /// The backend's verdict, as `ok_when` and `retry_when` amend it, and a note if a rule could not say.
    fn fault(&self, attempt: &Attempt, facts: &Facts<'_>) -> (Option<Fault>, String) {
        let test = |rule: &Option<Rule>| {
            rule.as_ref()
                .filter(|_| attempt.answered)
                .map(|rule| rule.holds(facts))
        };
        let fault = match (test(&self.tool.policy.ok_when), attempt.fault) {
            (Some(Ok(true)), _) => None,
            _ if test(&self.tool.policy.retry_when) == Some(Ok(true)) => Some(Fault::NotApplied),
            (Some(Ok(false)), None) => Some(Fault::Rejected),
            // The service said yes in a way that the rule does not know. That is no proof of failure.
            (Some(Err(cause)), None) => {
                return (
                    Some(if self.call.is_write() {
                        Fault::Uncertain
                    } else {
                        Fault::Rejected
                    }),
                    cause + "; ",
                );
            }
            (None, None) => None,
            (_, Some(fault)) => Some(fault),
        };
        (fault, String::new())
    }

    fn sets(&self, facts: &Facts<'_>) -> Object {
        let value = |(key, rule): (&String, &Rule)| match rule.value(facts) {
            Ok(Value::Null) => None,
            Ok(value) => Some((key.clone(), value)),
            Err(cause) => {
                tracing::warn!(tool = self.call.tool, key, cause, "`sets` added nothing");
                None
            }
        };
        self.tool.policy.sets.iter().filter_map(value).collect()
    }
}
