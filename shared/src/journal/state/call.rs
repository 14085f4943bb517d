use std::sync::Arc;

use serde_json::{Value, json};

use crate::id::{CallId, CallRef, Seq};
use crate::journal::event::{
    CallResult, Checked, Choice, Event, Failure, Ground, Hold, Payload, Ruling, Verdict,
};
use crate::json;
use crate::model::message::ToolCall;
use crate::time::Millis;
use crate::topology::BUILTIN_PREFIX;

#[derive(Debug, Clone)]
pub struct Call {
    pub id: CallId,
    pub tool: String,
    /// The model's arguments, or why they are not a JSON object.
    pub proposed: Result<Arc<Value>, String>,
    pub checked: Option<Checked>,
    pub stage: CallStage,
    /// The write whose result this one shares.
    pub joined: Option<CallRef>,
    pub delegated: bool,
    pub refused: Option<Ground>,
    /// Who approved it.
    pub approved_by: Option<String>,
    /// The arguments that an approver put in place of the model's.
    pub edited: Option<Arc<Value>>,
    /// Who made any other decision on it.
    pub decided_by: Option<String>,
    pub drafted_at: Option<Millis>,
    pub first_sent_at: Option<Millis>,
    pub last_sent_at: Millis,
    pub settled_at: Option<Millis>,
    pub duration_ms: Millis,
    pub attempts: u32,
    pub round: Round,
}

/// The attempts that share an idempotency key. A new round starts when a person finds that a write did not happen,
/// because a service may answer a known key with the failure it stored.
#[derive(Debug, Clone, Default)]
pub struct Round {
    pub number: u32,
    pub attempts: u32,
    pub began_at: Option<Millis>,
    /// An attempt may have been applied.
    pub uncertain: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum CallStage {
    Proposed,
    Held {
        item: Seq,
        at: Millis,
        hold: Hold,
    },
    /// A person said yes; it passes the gate again.
    Approved,
    Ready {
        not_before: Millis,
    },
    Sent,
    Unknown {
        item: Seq,
        at: Millis,
        error: String,
    },
    Joined,
    Delegated {
        task: String,
    },
    Settled(Arc<CallResult>),
}

impl Call {
    pub(super) fn new(id: CallId, call: &ToolCall) -> Self {
        let text = Some(call.arguments.trim())
            .filter(|text| !text.is_empty())
            .unwrap_or("{}");
        let proposed = match json::parse(text) {
            Ok(args) if json::too_deep(&args) => {
                Err(format!("they nest deeper than {} levels", json::MAX_DEPTH))
            }
            Ok(args) if args.is_object() => Ok(Arc::new(args)),
            Ok(_) => Err("they are not an object".into()),
            Err(error) => Err(error.to_string()),
        };
        Self {
            id,
            tool: call.name.clone(),
            proposed,
            checked: None,
            stage: CallStage::Proposed,
            joined: None,
            delegated: false,
            refused: None,
            approved_by: None,
            edited: None,
            decided_by: None,
            drafted_at: None,
            first_sent_at: None,
            last_sent_at: 0,
            settled_at: None,
            duration_ms: 0,
            attempts: 0,
            round: Round::default(),
        }
    }

    /// The arguments that count: the gate's, or else the model's.
    pub fn args(&self) -> &Value {
        self.checked
            .as_ref()
            .map(|checked| &checked.args)
            .or(self.proposed.as_ref().ok())
            .map_or(&Value::Null, |args| args)
    }

    /// The model's arguments, if a person put others in their place.
    pub fn before_edit(&self) -> Option<&Value> {
        self.edited.as_ref().and(self.proposed.as_deref().ok())
    }

    pub fn result(&self) -> Option<&Arc<CallResult>> {
        match &self.stage {
            CallStage::Settled(result) => Some(result),
            _ => None,
        }
    }

    pub fn failure(&self) -> Option<Failure> {
        self.result()?.failure
    }

    pub fn succeeded(&self) -> bool {
        self.result().is_some_and(|result| result.failure.is_none())
    }

    /// A write of its own, not one that joined another.
    pub fn is_write(&self) -> bool {
        self.joined.is_none() && self.checked.as_ref().is_some_and(|checked| checked.write)
    }

    /// It passed the gate and concerns a real tool, so its result is not a model's writing.
    pub fn reaches_a_tool(&self) -> bool {
        self.checked.is_some() && !self.tool.starts_with(BUILTIN_PREFIX)
    }

    /// The inbox item that it waits on.
    pub fn item(&self) -> Option<Seq> {
        match self.stage {
            CallStage::Held { item, .. } | CallStage::Unknown { item, .. } => Some(item),
            _ => None,
        }
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match &event.payload {
            Payload::CallChecked { verdict, .. } => self.check(verdict, event),
            Payload::CallStarted { .. } => {
                self.attempts += 1;
                self.round.attempts += 1;
                self.round.began_at.get_or_insert(event.at);
                self.first_sent_at.get_or_insert(event.at);
                (self.stage, self.last_sent_at) = (CallStage::Sent, event.at);
            }
            Payload::CallRetried {
                wait_ms, uncertain, ..
            } => {
                self.round.uncertain |= uncertain;
                self.stage = CallStage::Ready {
                    not_before: event.at.saturating_add(*wait_ms),
                };
            }
            Payload::CallUnknown { error, .. } => {
                self.stage = CallStage::Unknown {
                    item: event.seq,
                    at: event.at,
                    error: error.clone(),
                };
            }
            Payload::CallFinished {
                result,
                duration_ms,
                ..
            } => {
                self.duration_ms = *duration_ms;
                self.settle(result.clone(), event.at);
            }
            Payload::ItemDecided { ruling, .. } => self.rule(ruling, event.at),
            _ => {}
        }
    }

    fn check(&mut self, verdict: &Verdict, event: &Event) {
        match verdict {
            Verdict::Refused { cause, ground } => {
                self.refused = Some(*ground);
                self.fail(Failure::Refused, cause, event.at);
            }
            Verdict::Allowed(checked) => {
                self.checked = Some(checked.clone());
                self.stage = CallStage::Ready { not_before: 0 };
            }
            Verdict::Held { checked, hold } => {
                self.checked = Some(checked.clone());
                self.approved_by = None;
                self.drafted_at = Some(event.at);
                self.stage = CallStage::Held {
                    item: event.seq,
                    at: event.at,
                    hold: hold.clone(),
                };
            }
            Verdict::Joined { checked, first } => {
                self.checked = Some(checked.clone());
                self.joined = Some(first.clone());
                self.stage = CallStage::Joined;
            }
            Verdict::Delegated { task } => {
                self.delegated = true;
                self.stage = CallStage::Delegated { task: task.clone() };
            }
        }
    }

    fn rule(&mut self, ruling: &Ruling, at: Millis) {
        let by = if matches!(ruling.choice, Choice::Approved { .. }) {
            &mut self.approved_by
        } else {
            &mut self.decided_by
        };
        *by = Some(ruling.by.clone());
        match &ruling.choice {
            Choice::Approved { args } => {
                self.edited = args.clone().map(Arc::new).or(self.edited.take());
                self.stage = CallStage::Approved;
            }
            Choice::Rejected { reason } => self.fail(
                Failure::Declined,
                &format!("A person rejected this call: {reason}"),
                at,
            ),
            Choice::Expired => self.fail(
                Failure::Declined,
                "The approval expired before anyone confirmed this call.",
                at,
            ),
            Choice::Withdrawn => {
                self.fail(Failure::Declined, "The customer withdrew this call.", at)
            }
            Choice::Happened => {
                let note = json!({"confirmed": "A person confirmed that this call took effect. Its reply was lost."});
                self.settle(CallResult::ok(note).into(), at);
            }
            Choice::NotHappened => {
                self.round = Round {
                    number: self.round.number + 1,
                    ..Round::default()
                };
                self.stage = CallStage::Ready { not_before: 0 };
            }
            Choice::Answered { .. } => {}
        }
    }

    pub(super) fn fail(&mut self, failure: Failure, cause: &str, at: Millis) {
        self.settle(CallResult::failed(failure, cause).into(), at);
    }

    fn settle(&mut self, result: Arc<CallResult>, at: Millis) {
        self.settled_at = Some(at);
        self.stage = CallStage::Settled(result);
    }
}
