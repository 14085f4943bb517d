//! The one gate that every call of every kind passes: allow-list, schema, binding, rules, provenance.

use reach_shared::id::CallRef;
use reach_shared::journal::event::{Checked, Ground, Hold, Verdict};
use reach_shared::journal::state::{Call, CallStage, Facts, Ledger, RunState, TaskState};
use reach_shared::json::{self, Object};
use reach_shared::text;
use reach_shared::time::{self, Millis};
use reach_shared::topology::{Approver, Permission};
use serde_json::{Value, json};

use super::permit::{self, Release};
use super::provenance;
use crate::tool::{Declared, Entry, Kind, Toolbox};

/// Providers refuse a history with more in one message.
const MAX_CALLS_PER_STEP: usize = 128;

/// The gate's verdict on a call.
#[derive(Debug)]
pub struct Gated {
    /// What to journal, unless another call holds the `once` key.
    pub verdict: Verdict,
    /// The key that the call must hold to go ahead.
    pub once: Option<OnceKey>,
}

/// What makes writes the same across runs.
#[derive(Debug)]
pub struct OnceKey {
    /// A digest of the tool's name and its `once.key`.
    pub key: String,
    /// For how long a success counts.
    pub within_ms: Millis,
}

impl From<Verdict> for Gated {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            once: None,
        }
    }
}

/// Decides which of one worker's calls may run, and hands out the permits to send them.
#[derive(Clone, Copy)]
pub struct Gate<'a> {
    pub(crate) toolbox: &'a Toolbox,
    /// How much of a result `reach_read` returns at a time.
    pub(crate) page_chars: usize,
}

impl Gate<'_> {
    /// Says where a call goes once its start has been journaled.
    pub fn release(&self, ledger: &Ledger, task: &TaskState, call: &Call) -> Release {
        permit::release(self.toolbox, self.page_chars, ledger, task, call)
    }

    /// Decides whether a call may run. It is pure; the run's sequencer calls it, so that no other task's events
    /// can come between the verdict and its place in the journal.
    pub fn check(&self, ledger: &Ledger, task: &TaskState, call: &Call, now: Millis) -> Gated {
        let refused = |Refusal(cause, ground)| {
            let ground = self
                .toolbox
                .entry(&call.tool)
                .map_or(Ground::NoSuchTool, |_| ground);
            Verdict::Refused { cause, ground }.into()
        };
        Check {
            toolbox: self.toolbox,
            ledger,
            task,
            call,
            now,
        }
        .run()
        .unwrap_or_else(refused)
    }
}

/// Its cause is worded for the model.
struct Refusal(String, Ground);

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Self(cause, Ground::Mistake)
    }
}

fn by_policy(cause: String) -> Refusal {
    Refusal(cause, Ground::Policy)
}

struct Check<'a> {
    toolbox: &'a Toolbox,
    ledger: &'a Ledger,
    task: &'a TaskState,
    call: &'a Call,
    now: Millis,
}

impl Check<'_> {
    fn run(&self) -> Result<Gated, Refusal> {
        let entry = self.entry()?;
        let name = &self.call.tool;
        let given = self
            .call
            .edited
            .as_ref()
            .map_or(self.call.proposed.as_ref(), Ok);
        let given = given.map_err(|cause| {
            format!("The arguments for `{name}` are not a valid JSON object: {cause}. Send the call again.")
        })?;
        let mut own = given.as_object().cloned().unwrap_or_default();
        if let Kind::Declared(tool) = &entry.kind {
            own.retain(|name, _| !tool.policy.bind.contains_key(name));
        }
        for (name, value) in own.iter_mut().filter(|(_, value)| value.is_f64()) {
            // JSON Schema takes `7.0` for an integer, and a backend may not.
            if entry.schema.source()["properties"][name]["type"] == "integer" {
                *value = json::canonical(value);
            }
        }
        let own = Value::from(own);
        entry
            .schema
            .check(&own)
            .map_err(|cause| format!("The arguments for `{name}` are wrong: {cause}."))?;
        match &entry.kind {
            Kind::Declared(tool) => self.declared(tool, &own),
            Kind::Builtin(_) => Ok(Verdict::Allowed(Checked {
                args: own.into(),
                write: false,
                definition: String::new(),
            })
            .into()),
            Kind::Worker => Ok(Verdict::Delegated {
                task: json::text(&own["task"]).into_owned(),
            }
            .into()),
        }
    }

    fn entry(&self) -> Result<&Entry, String> {
        let (name, toolbox) = (&self.call.tool, self.toolbox);
        if let Some(step) = self.task.step_of(self.call) {
            if step.reply.cut {
                return Err(format!(
                    "Your reply was cut off at the length limit, so `{}` was not called. Send a shorter one.",
                    text::head(name, 64)
                ));
            }
            if self.call.id as usize - step.calls.start > MAX_CALLS_PER_STEP {
                return Err(format!(
                    "One reply may make at most {MAX_CALLS_PER_STEP} calls."
                ));
            }
        }
        if self.task.is_ralph() {
            return Err("Nothing is called here. Put the action in `plan`.".into());
        }
        let entry = toolbox.entry(name).ok_or_else(|| {
            let offered = toolbox.offered(false, false, false);
            let offered: Vec<_> = offered.iter().map(|tool| tool.name.as_str()).collect();
            format!(
                "You have no tool `{}`. Your tools are: {}.",
                text::head(name, 64),
                offered.join(", ")
            )
        })?;
        if self.task.goal_met() && !matches!(entry.kind, Kind::Builtin(_)) {
            return Err(format!(
                "The task is done, so `{name}` was not called. Give your answer now."
            ));
        }
        Ok(entry)
    }

    fn facts<'a>(&'a self, args: &'a Value) -> Facts<'a> {
        self.ledger
            .facts(self.now)
            .in_task(self.task)
            .with("args", args)
    }

    fn declared(&self, tool: &Declared, own: &Value) -> Result<Gated, Refusal> {
        // An approval is for the exact call that the person saw, to the tool as it was then.
        let draft =
            self.call.checked.as_ref().filter(|draft| {
                self.call.approved_by.is_some() && draft.definition == tool.definition
            });
        let args = match draft {
            Some(draft) if self.call.edited.is_none() => draft.args.clone(),
            _ => {
                let bound = self.bind(tool, own).map_err(by_policy)?;
                self.call
                    .proposed
                    .clone()
                    .ok()
                    .filter(|proposed| **proposed == bound)
                    .unwrap_or_else(|| bound.into())
            }
        };
        tool.vet(&args)?;
        if let Some(export) = &tool.policy.export
            && permit::source(export, self.ledger, self.task, self.call).is_none()
        {
            return Err(format!(
                "There is no result to export yet. Call {} first, in a step of its own.",
                export.from.join(" or ")
            )
            .into());
        }
        let facts = self.facts(&args);
        let unclear =
            |cause| by_policy(format!("`{}` is not allowed, because {cause}.", tool.name));
        for denial in &tool.policy.deny_when {
            let rule = || {
                format!(
                    "The policy forbids this call to `{}`: `{}`.",
                    tool.name,
                    denial.rule.source().trim()
                )
            };
            if denial.rule.holds(&facts).map_err(unclear)? {
                return Err(by_policy(denial.message.clone().unwrap_or_else(rule)));
            }
        }
        let why = match draft {
            Some(_) => None,
            None if self.call.approved_by.is_some() => Some((
                "the tool has changed since this call was approved".into(),
                tool.policy.approver,
            )),
            None => self.reason_to_hold(tool, own, &facts)?,
        };
        let once = tool.policy.once.as_ref().map(|once| {
            let key = once.key.value(&facts).map_err(unclear)?;
            Ok::<_, Refusal>(OnceKey {
                key: json::digest(&json!([tool.name, key])),
                within_ms: time::millis(once.within.0),
            })
        });
        let once = once.transpose()?;

        let checked = Checked {
            args: args.clone(),
            write: tool.permission > Permission::Read,
            definition: tool.definition.clone(),
        };
        if let Some(first) = self.twin(&checked).filter(|_| !tool.policy.repeatable) {
            return Ok(Verdict::Joined { checked, first }.into());
        }
        let verdict = match why {
            Some((why, approver)) => {
                let expires_at = tool
                    .policy
                    .expires_after
                    .map(|after| self.now + time::millis(after.0));
                Verdict::Held {
                    checked,
                    hold: Hold {
                        why,
                        approver,
                        expires_at,
                    },
                }
            }
            None => Verdict::Allowed(checked),
        };
        Ok(Gated { verdict, once })
    }

    fn bind(&self, tool: &Declared, own: &Value) -> Result<Value, String> {
        let mut args: Object = own.as_object().cloned().unwrap_or_default();
        for (name, rule) in &tool.policy.bind {
            // An empty `customer_id` is a variable that was not set, and nobody's id.
            let is_blank = |value: &Value| {
                value.is_null() || (value == "" && rule.reads().only_context.is_some())
            };
            let value = rule
                .value(&self.facts(own))
                .ok()
                .filter(|value| !is_blank(value));
            let missing = || {
                format!(
                    "`{}` needs `{name}`, which only the system can supply, and it is not known here.",
                    tool.name
                )
            };
            args.insert(name.clone(), value.ok_or_else(missing)?);
        }
        Ok(args.into())
    }

    fn reason_to_hold(
        &self,
        tool: &Declared,
        own: &Value,
        facts: &Facts<'_>,
    ) -> Result<Option<(String, Approver)>, String> {
        let mut reasons = Vec::from_iter(
            (tool.permission == Permission::Approval)
                .then(|| format!("`{}` always needs approval", tool.name)),
        );
        for guard in &tool.policy.approve_when {
            reasons.extend(match guard.rule.holds(facts) {
                Ok(holds) => holds.then(|| {
                    guard
                        .message
                        .clone()
                        .unwrap_or_else(|| format!("`{}` holds", guard.rule.source().trim()))
                }),
                Err(cause) => Some(cause),
            });
        }
        reasons.extend(provenance::doubt(tool, own, self.ledger)?);
        // The sender of an untrusted request is nobody whose yes would count.
        let approver = if self.ledger.run.arrival.untrusted {
            Approver::Operator
        } else {
            tool.policy.approver
        };
        Ok((!reasons.is_empty()).then(|| (reasons.join("; "), approver)))
    }

    /// An identical write that is drafted, under way or unknown in this conversation, or succeeded in this run.
    fn twin(&self, checked: &Checked) -> Option<CallRef> {
        let is_twin = |run: &RunState, other: &Call| {
            let live = match other.stage {
                CallStage::Settled(_) => run.id == self.ledger.run.id && other.succeeded(),
                CallStage::Proposed | CallStage::Joined | CallStage::Delegated { .. } => false,
                CallStage::Held { .. }
                | CallStage::Approved
                | CallStage::Ready { .. }
                | CallStage::Sent
                | CallStage::Unknown { .. } => true,
            };
            live && other.tool == self.call.tool && json::same(other.args(), &checked.args)
        };
        let own = CallRef {
            run: self.ledger.run.id.clone(),
            task: self.task.node.id,
            call: self.call.id,
        };
        let runs = self.ledger.runs().filter(|_| checked.write);
        runs.flat_map(|run| run.calls().map(move |(task, call)| (run, task, call)))
            .filter(|(run, _, call)| is_twin(run, call))
            .map(|(run, task, call)| CallRef {
                run: run.id.clone(),
                task: task.node.id,
                call: call.id,
            })
            .find(|first| *first != own)
    }
}
