//! What the outcome of an attempt means: a result, another attempt, or a question for a person.

use std::time::Duration;

use reach_shared::customer::CustomerKeys;
use reach_shared::journal::event::{CallResult, Failure, Payload};
use reach_shared::journal::state::{Call, Facts, Ledger, TaskState};
use reach_shared::json::{self, Object};
use reach_shared::text;
use reach_shared::time::{self, Millis};
use reach_shared::topology::rule::Rule;
use reach_shared::topology::{Limits, Untrusted};
use serde_json::{Value, json};

use super::complaint;
use super::resend::may_resend;
use crate::backoff::Setback;
use crate::gate::untrusted;
use crate::tool::{Attempt, Declared, Fault, Toolbox};

/// How much of a failed attempt's reply the description of the error quotes.
const MAX_ERROR_CHARS: usize = 500;

/// The HTTP status of a service that is still working on the first request with the same key.
const CONFLICT: u16 = 409;

/// All that the model is shown of a read that would sign in a second customer.
const OTHER_CUSTOMER_READ: &str = "This conversation belongs to another customer.";

/// All that the model is shown of such a write.
const OTHER_CUSTOMER_WRITE: &str = "The call took effect, but its result is not shown. \
    This conversation belongs to another customer.";

/// All that is kept of a reply that has failed an `ok_when` which reads the context.
const WITHHELD: &str = "The reply is not shown, because it may not be this customer's.";

/// What a worker reports of one attempt at a call.
#[derive(Debug)]
pub struct Observed {
    /// How the attempt went.
    pub attempt: Attempt,
    /// How long it took.
    pub duration_ms: Millis,
}

/// What an attempt amounts to once `ok_when` and `retry_when` have had their say.
enum Assessment {
    Succeeded,
    Failed(Fault),
    /// The backend reported success, but `ok_when` could not be evaluated, for this cause.
    Unclear(String),
}

/// One call to a declared tool, with all that is needed to make sense of an attempt at it.
pub(super) struct Observer<'a> {
    pub toolbox: &'a Toolbox,
    pub limits: &'a Limits,
    pub customer_keys: &'a CustomerKeys,
    pub tool: &'a Declared,
    pub ledger: &'a Ledger,
    pub task: &'a TaskState,
    pub call: &'a Call,
    pub now: Millis,
    /// A number between 0 and 1 that spreads out the retries.
    pub random: f64,
}

impl Observer<'_> {
    /// Returns the event that the attempt leads to.
    pub(super) fn observe(&self, observed: Observed) -> Payload {
        let status = json!(observed.attempt.status);
        let mut facts = self
            .ledger
            .facts(self.now)
            .in_task(self.task)
            .with("args", self.call.args())
            .with_facts_of(self.call)
            .with("status", &status);
        // A rule that reads a cut result must fail, since it would judge only the start.
        if !observed.attempt.is_cut {
            facts = facts.with("result", &observed.attempt.value);
        }

        match self.assess(&observed.attempt, &facts) {
            Assessment::Succeeded => {
                let sets = self.sets(&facts);
                let result = self.success(observed.attempt, sets);
                self.finished(result, observed.duration_ms)
            }
            failed if observed.attempt.answered && self.tests_ownership() => {
                self.withhold(observed, &failed)
            }
            Assessment::Failed(fault) => self.after_fault(observed, fault, None),
            // The service said yes in a way that the rule does not know. That is no proof that a
            // write has failed.
            Assessment::Unclear(cause) if self.call.is_write() => {
                self.after_fault(observed, Fault::Uncertain, Some(&cause))
            }
            Assessment::Unclear(cause) => self.after_fault(observed, Fault::Rejected, Some(&cause)),
        }
    }

    /// Whether `ok_when` reads the context, be it directly, by `[define]`, by a fact or by a bound
    /// argument. Such a rule says whose result this is.
    fn tests_ownership(&self) -> bool {
        let policy = &self.tool.policy;
        let Some(rule) = &policy.ok_when else {
            return false;
        };
        let reads = rule.reads().through(&self.ledger.definitions);
        reads.variables.contains("context")
            || reads.variables.contains("facts")
            || reads
                .fields_of("args")
                .any(|name| policy.bind.contains_key(name))
    }

    /// Returns the event for a reply that has not passed a test of ownership, with nothing of the
    /// reply in it. The cause of a rule's error goes too, since it may quote a value.
    fn withhold(&self, mut observed: Observed, assessment: &Assessment) -> Payload {
        let fault = match assessment {
            // The backend reported success, so a write may have been made, if for someone else.
            Assessment::Failed(Fault::Rejected) if observed.attempt.fault.is_none() => Fault::Erred,
            Assessment::Failed(fault) => *fault,
            _ if self.call.is_write() => Fault::Uncertain,
            _ => Fault::Rejected,
        };
        observed.attempt.value = WITHHELD.into();
        observed.attempt.answered = false;
        self.after_fault(observed, fault, None)
    }

    fn assess(&self, attempt: &Attempt, facts: &Facts<'_>) -> Assessment {
        // The rules are about the tool's reply, and not about the runtime's account of a failure.
        let evaluate = |rule: &Option<Rule>| match rule {
            Some(rule) if attempt.answered => Some(rule.holds(facts)),
            _ => None,
        };
        let is_ok = evaluate(&self.tool.policy.ok_when);
        if is_ok == Some(Ok(true)) {
            return Assessment::Succeeded;
        }
        if evaluate(&self.tool.policy.retry_when) == Some(Ok(true)) {
            return Assessment::Failed(Fault::NotApplied);
        }
        if let Some(fault) = attempt.fault {
            return Assessment::Failed(fault);
        }
        match is_ok {
            None if self.complains(&attempt.value) => Assessment::Failed(Fault::Erred),
            None | Some(Ok(true)) => Assessment::Succeeded,
            Some(Ok(false)) => Assessment::Failed(Fault::Rejected),
            Some(Err(cause)) => Assessment::Unclear(cause),
        }
    }

    /// Whether the body of a reply that came as a success says that the call failed.
    fn complains(&self, body: &Value) -> bool {
        if self.call.is_write() {
            complaint::of_write(body, &self.call.tool, self.call.args())
        } else {
            complaint::of_read(body)
        }
    }

    /// Returns the context that a successful call adds.
    fn sets(&self, facts: &Facts<'_>) -> Object {
        let mut sets = Object::new();
        for (key, rule) in &self.tool.policy.sets {
            match rule.value(facts) {
                Ok(Value::Null) => {}
                Ok(value) => {
                    sets.insert(key.clone(), value);
                }
                Err(cause) => {
                    tracing::warn!(tool = self.call.tool, key, cause, "`sets` added nothing");
                }
            }
        }
        sets
    }

    /// Returns the result of an attempt that succeeded.
    ///
    /// A call that would sign in a second customer has that customer's data as its result, so
    /// nothing of it is kept. A write still counts as a success, because it did take effect and
    /// the audit must say so.
    fn success(&self, attempt: Attempt, sets: Object) -> CallResult {
        if !self.names_another_customer(&sets) {
            return CallResult {
                untrusted: self.untrusted_parts(&attempt),
                sets,
                cut: attempt.is_cut,
                echo: attempt.is_echo,
                ..CallResult::ok(attempt.value)
            };
        }
        if self.call.is_write() {
            CallResult::ok(OTHER_CUSTOMER_WRITE)
        } else {
            CallResult::failed(Failure::Rejected, OTHER_CUSTOMER_READ)
        }
    }

    /// Whether `sets` names someone other than the customer whom the host or an earlier call named.
    fn names_another_customer(&self, sets: &Object) -> bool {
        // Most calls set nothing, and need not pay for a copy of the context.
        if sets.is_empty() {
            return false;
        }
        let named = self.customer_keys.identify(sets);
        let current = self.customer_keys.identify(&self.ledger.run.context());
        named.contradicts(&current)
    }

    /// Returns the event for an attempt that went wrong. `rule_error` says why `ok_when` could not
    /// be evaluated, if that is what went wrong.
    fn after_fault(&self, observed: Observed, fault: Fault, rule_error: Option<&str>) -> Payload {
        let attempt = observed.attempt;
        let round = &self.call.round;
        // Once one attempt may have been applied, no later failure proves that it was not.
        let uncertain = round.uncertain || (self.call.is_write() && fault == Fault::Uncertain);

        if self.may_retry(&attempt, fault)
            && let Some(wait) = self.next_wait(&attempt)
        {
            return Payload::CallRetried {
                call: self.call.id,
                error: describe_error(&attempt, rule_error),
                wait_ms: time::millis(wait),
                uncertain,
            };
        }
        if uncertain {
            return Payload::CallUnknown {
                call: self.call.id,
                error: describe_error(&attempt, rule_error),
                duration_ms: observed.duration_ms,
            };
        }
        let result = self.failure(attempt, fault, rule_error);
        self.finished(result, observed.duration_ms)
    }

    /// Returns the wait before another attempt, unless the retries or the run's time are used up.
    fn next_wait(&self, attempt: &Attempt) -> Option<Duration> {
        let mut time_left = self.limits.deadline.0;
        // An approved write is seen through past the deadline, so only the whole of one limits it.
        if self.served_call().approved_by.is_none() {
            time_left = time_left.saturating_sub(time::duration(self.ledger.run.active_ms));
        }
        let setback = Setback {
            failures: self.call.round.attempts,
            is_throttled: attempt.is_throttled,
            retry_after: attempt.retry_after,
        };
        setback.next_wait(self.limits, time_left, self.random)
    }

    /// The call that a lookup is made for, or else the call itself.
    fn served_call(&self) -> &Call {
        let purpose = self.call.purpose.as_ref();
        let served = purpose.and_then(|purpose| self.task.call(purpose.for_call));
        served.unwrap_or(self.call)
    }

    /// Whether another attempt would be safe, and might go better.
    fn may_retry(&self, attempt: &Attempt, fault: Fault) -> bool {
        match fault {
            Fault::NotApplied => true,
            Fault::Uncertain => {
                !self.call.is_write() || may_resend(self.toolbox, self.call, self.now)
            }
            Fault::Rejected => self.call.round.uncertain && attempt.status == Some(CONFLICT),
            Fault::Erred | Fault::Broken => false,
        }
    }

    /// Returns the result of a call that has failed for good.
    fn failure(&self, attempt: Attempt, fault: Fault, rule_error: Option<&str>) -> CallResult {
        let untrusted = self.untrusted_parts(&attempt);
        let failure = match fault {
            Fault::Rejected | Fault::Erred => Failure::Rejected,
            Fault::NotApplied | Fault::Uncertain | Fault::Broken => Failure::Broken,
        };
        let value = if rule_error.is_some() {
            describe_error(&attempt, rule_error).into()
        } else if let Some(status) = attempt.status {
            json!({"status": status, "body": attempt.value})
        } else {
            attempt.value
        };
        CallResult {
            doubtful: fault == Fault::Erred && self.call.is_write(),
            echo: attempt.is_echo,
            untrusted,
            ..CallResult::failed(failure, value)
        }
    }

    fn untrusted_parts(&self, attempt: &Attempt) -> Untrusted {
        if attempt.answered {
            untrusted::parts_of(&self.tool.policy.untrusted, &attempt.value)
        } else {
            Untrusted::default()
        }
    }

    fn finished(&self, result: CallResult, duration_ms: Millis) -> Payload {
        Payload::CallFinished {
            call: self.call.id,
            result: result.into(),
            duration_ms,
        }
    }
}

/// Says in a short text what went wrong with an attempt.
fn describe_error(attempt: &Attempt, rule_error: Option<&str>) -> String {
    let mut error = String::new();
    if let Some(cause) = rule_error {
        error += &format!("{cause}; ");
    }
    if let Some(status) = attempt.status {
        error += &format!("HTTP {status}: ");
    }
    error += text::head(&json::text(&attempt.value), MAX_ERROR_CHARS);
    error
}
