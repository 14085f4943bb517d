//! The state of one call, from the model's proposal to its result.
//!
//! Most calls go through four stages: `Proposed`, `Ready`, `Sent` and `Settled`. [`CallStage`]
//! describes the detours.

use std::sync::Arc;

use serde_json::{Value, json};

use super::agreement::{Agreement, Asked};
use crate::id::{CallId, CallRef, RunId, Seq};
use crate::journal::event::payload::{Event, Payload};
use crate::journal::event::result::{CallResult, Failure};
use crate::journal::event::ruling::{Choice, Ruling};
use crate::journal::event::verdict::{Checked, Ground, Hold, Verdict};
use crate::json;
use crate::model::message::ToolCall;
use crate::time::Millis;
use crate::topology::{Approver, BUILTIN_PREFIX};

// What the model is told of a call whose result does not come from its tool.
const EXPIRED: &str = "The approval expired before anyone confirmed this call.";
const WITHDRAWN: &str = "The customer withdrew this call.";
const HAPPENED: &str = "A person confirmed that this call took effect. Its reply was lost.";
const NEVER_MADE: &str = "The run stopped before this call was made.";
const NOT_TRIED_AGAIN: &str =
    "This call was tried without a result, and the run stopped before it could be tried again.";

/// One use of a tool.
#[derive(Debug, Clone)]
pub struct Call {
    /// Its number within its task, from 1.
    pub id: CallId,
    /// The name that the model called, which may be no tool's.
    pub tool: String,
    /// The model's arguments, or why they are not a JSON object.
    pub proposed: Result<Arc<Value>, String>,
    /// The final arguments, once it has passed the gate.
    pub checked: Option<Checked>,
    /// How far it has got.
    pub stage: CallStage,
    /// The write whose result this one shares.
    pub joined: Option<CallRef>,
    /// Whether that write was a draft when this one joined it.
    pub joined_a_draft: bool,
    /// Whether it is a planner's call to a worker.
    pub delegated: bool,
    /// The ground on which the gate refused it, if it did.
    pub refused: Option<Ground>,
    /// Who approved it, unless the gate has held it again since.
    pub approved_by: Option<String>,
    /// Every yes that it has had, oldest first.
    pub agreements: Vec<Agreement>,
    /// The arguments that an approver put in place of the model's.
    pub edited: Option<Arc<Value>>,
    /// Who made any decision on it other than an approval.
    pub decided_by: Option<String>,
    /// The latest decision on it, unless the gate has held it again since.
    pub ruling: Option<Arc<Ruling>>,
    /// Who had still to agree when the gate last held it, in order.
    pub awaited: Vec<Approver>,
    /// Why the gate held it the first time.
    pub first_held_because: Option<String>,
    /// When the gate last held it for approval.
    pub drafted_at: Option<Millis>,
    /// Whether it had its result when its run last gave an answer that was not the final one.
    pub(super) was_in_an_answer: bool,
    /// Whether an operator has ever had to decide on it. A customer's own yes or no needs none.
    pub needed_an_operator: bool,
    /// Whether its outcome has ever been unknown.
    pub was_unknown: bool,
    /// When its first attempt began.
    pub first_sent_at: Option<Millis>,
    /// When its latest attempt began, or 0 before the first.
    pub last_sent_at: Millis,
    /// When it got its result.
    pub settled_at: Option<Millis>,
    /// How long the attempt took that gave the result, or left the outcome unknown.
    pub duration_ms: Millis,
    /// How often it was sent, over all rounds.
    pub attempts: u32,
    /// Its current round of attempts.
    pub round: Round,
    /// The reads that the runtime has made for its tool's `facts`, oldest first.
    ///
    /// They are kept here and not among its task's calls, so that no prompt, rule or memory that
    /// goes through those meets a result which the model has not asked for.
    pub lookups: Vec<Call>,
    /// How many of those are too old for its next pass through the gate.
    stale_lookups: usize,
    /// Whether it has lain since the gate's latest verdict, as over a restart.
    has_lain: bool,
    /// What it is for, if it is such a read itself.
    pub purpose: Option<Purpose>,
}

/// What the runtime has made a read for.
#[derive(Debug, Clone)]
pub struct Purpose {
    /// The name of the fact that it looks up.
    pub fact: String,
    /// The call whose rules need that fact.
    pub for_call: CallId,
}

/// The attempts that share an idempotency key.
///
/// A new round starts when a person finds that a write did not happen, because a service may
/// answer a key that it knows with the failure that it stored.
#[derive(Debug, Clone, Default)]
pub struct Round {
    /// How many rounds came before it.
    pub number: u32,
    /// How often the call was sent in this round.
    pub attempts: u32,
    /// When the round's first attempt began.
    pub began_at: Option<Millis>,
    /// Whether one of its attempts may have been applied.
    pub uncertain: bool,
}

/// How far a call has got.
#[derive(Debug, Clone, PartialEq)]
pub enum CallStage {
    /// The model has proposed it, and the gate has yet to check it.
    Proposed,
    /// It is a draft that waits for approval.
    Held {
        /// The event that opened its inbox item.
        item: Seq,
        /// When that was.
        at: Millis,
        /// Who must approve it, and why.
        hold: Hold,
    },
    /// A person said yes, and it must pass the gate again.
    Approved,
    /// It may be sent, for the first time or again.
    Ready {
        /// The earliest moment to send it, which lies ahead while a retry backs off.
        not_before: Millis,
    },
    /// An attempt has left, and no reply has been recorded.
    Sent,
    /// It is a write that may or may not have taken effect, and a person must find out.
    Unknown {
        /// The event that opened its inbox item.
        item: Seq,
        /// When that was.
        at: Millis,
        /// Why the outcome is unknown.
        error: String,
    },
    /// It waits for the result of the write that [`Call::joined`] names.
    Joined,
    /// It waits for the worker that it was addressed to.
    Delegated {
        /// What the worker is asked to do.
        task: String,
    },
    /// It has its result, which may be a failure.
    Settled(Arc<CallResult>),
}

impl Call {
    /// A call as the model has just proposed it.
    pub(super) fn new(id: CallId, call: &ToolCall) -> Self {
        Self {
            id,
            tool: call.name.clone(),
            proposed: parse_arguments(&call.arguments),
            checked: None,
            stage: CallStage::Proposed,
            joined: None,
            joined_a_draft: false,
            delegated: false,
            refused: None,
            approved_by: None,
            agreements: Vec::new(),
            edited: None,
            decided_by: None,
            ruling: None,
            awaited: Vec::new(),
            first_held_because: None,
            drafted_at: None,
            was_in_an_answer: false,
            needed_an_operator: false,
            was_unknown: false,
            first_sent_at: None,
            last_sent_at: 0,
            settled_at: None,
            duration_ms: 0,
            attempts: 0,
            round: Round::default(),
            lookups: Vec::new(),
            stale_lookups: 0,
            has_lain: false,
            purpose: None,
        }
    }

    /// The lookups that count for its next pass through the gate.
    pub fn fresh_lookups(&self) -> &[Self] {
        &self.lookups[self.stale_lookups..]
    }

    /// Its lookups and then itself, as the team is shown them.
    pub fn with_lookups(&self) -> impl Iterator<Item = &Self> {
        self.lookups.iter().chain([self])
    }

    /// Whether the facts on which the gate has allowed it are too old to send it on. A write that
    /// may have been applied is only being seen through, and may itself have changed them.
    pub fn needs_fresh_facts(&self) -> bool {
        self.has_lain && !self.lookups.is_empty() && !self.round.uncertain
    }

    /// Notes that it is taken up again, which may be days after its facts were looked up.
    pub(super) fn resume(&mut self, at: Millis) {
        self.outdate_lookups(at);
        self.has_lain = true;
    }

    /// Has its facts looked up afresh before it next passes the gate.
    fn outdate_lookups(&mut self, at: Millis) {
        for lookup in &mut self.lookups {
            if lookup.result().is_none() {
                lookup.abandon(at);
            }
        }
        self.stale_lookups = self.lookups.len();
    }

    /// The arguments that count: the gate's, or else the model's, or null if those are unreadable.
    pub fn args(&self) -> &Value {
        if let Some(checked) = &self.checked {
            return &checked.args;
        }
        match &self.proposed {
            Ok(args) => args,
            Err(_) => &Value::Null,
        }
    }

    /// The model's arguments, if a person put others in their place.
    pub fn before_edit(&self) -> Option<&Value> {
        if self.edited.is_some() {
            self.proposed.as_deref().ok()
        } else {
            None
        }
    }

    /// Whether its latest yes came with an edit, from which the gate has yet to make its arguments.
    pub fn has_unchecked_edit(&self) -> bool {
        let choice = self.ruling.as_ref().map(|ruling| &ruling.choice);
        self.stage == CallStage::Approved
            && matches!(choice, Some(Choice::Approved { args: Some(_) }))
    }

    /// Its result, once it has one.
    pub fn result(&self) -> Option<&Arc<CallResult>> {
        match &self.stage {
            CallStage::Settled(result) => Some(result),
            _ => None,
        }
    }

    /// How it failed, if it did.
    pub fn failure(&self) -> Option<Failure> {
        self.result()?.failure
    }

    /// Whether it has a result that is no failure.
    pub fn succeeded(&self) -> bool {
        self.result().is_some_and(|result| result.failure.is_none())
    }

    /// Whether it has reported a failure, but may have taken effect all the same.
    pub fn is_doubtful(&self) -> bool {
        self.result().is_some_and(|result| result.doubtful)
    }

    /// Whether it may have taken effect although it has not succeeded.
    pub fn may_have_taken_effect(&self) -> bool {
        match self.stage {
            CallStage::Settled(_) => self.is_doubtful(),
            CallStage::Unknown { .. } => true,
            _ => self.round.uncertain,
        }
    }

    /// Whether it is a write of its own, and not one that joined another.
    pub fn is_write(&self) -> bool {
        self.joined.is_none() && self.checked.as_ref().is_some_and(|checked| checked.write)
    }

    /// Whether it waits for a person's approval.
    pub fn is_draft(&self) -> bool {
        matches!(self.stage, CallStage::Held { .. })
    }

    /// For whom the gate last held it.
    pub fn held_for(&self) -> Option<Approver> {
        self.awaited.first().copied()
    }

    /// Whether it is a draft that the customer is the next to agree to.
    pub fn awaits_the_customer(&self) -> bool {
        self.is_draft() && self.held_for() == Some(Approver::Customer)
    }

    /// Whether anyone in this role has said yes to it.
    pub fn has_agreement_of(&self, role: Approver) -> bool {
        self.agreements.iter().any(|yes| yes.role == role)
    }

    /// The run whose draft has taken its place, if one has.
    pub fn replaced_by(&self) -> Option<&RunId> {
        match &self.ruling.as_ref()?.choice {
            Choice::Replaced { run } => Some(run),
            _ => None,
        }
    }

    /// Whether the latest decision on it is an operator's, or completes an operator's approval.
    pub fn is_decided_by_an_operator(&self) -> bool {
        let Some(ruling) = &self.ruling else {
            return false;
        };
        match ruling.choice {
            Choice::Expired | Choice::Withdrawn | Choice::Replaced { .. } => false,
            Choice::Approved { .. } => self.has_agreement_of(Approver::Operator),
            _ => self.role_of(ruling) == Approver::Operator,
        }
    }

    /// Only the customer's own item can be decided as the customer, whatever name is given.
    fn role_of(&self, ruling: &Ruling) -> Approver {
        if self.held_for() == Some(Approver::Customer) && ruling.is_signed_by_the_customer() {
            Approver::Customer
        } else {
            Approver::Operator
        }
    }

    /// Whether it passed the gate and concerns a real tool, so that no model wrote its result.
    pub fn reaches_a_tool(&self) -> bool {
        self.checked.is_some() && !self.tool.starts_with(BUILTIN_PREFIX)
    }

    /// Whether it concerns a real tool and has its result. Rules see only such calls.
    pub(super) fn has_tool_result(&self) -> bool {
        self.reaches_a_tool() && self.result().is_some()
    }

    /// The inbox item that it waits on.
    pub fn item(&self) -> Option<Seq> {
        match self.stage {
            CallStage::Held { item, .. } | CallStage::Unknown { item, .. } => Some(item),
            _ => None,
        }
    }

    /// Folds in an event that concerns this call.
    pub(super) fn apply(&mut self, event: &Event) {
        match &event.payload {
            Payload::CallChecked { verdict, .. } => self.apply_verdict(verdict, event),
            Payload::CallStarted { .. } => self.begin_attempt(event.at),
            Payload::CallRetried {
                wait_ms, uncertain, ..
            } => {
                self.round.uncertain |= uncertain;
                self.stage = CallStage::Ready {
                    not_before: event.at.saturating_add(*wait_ms),
                };
            }
            Payload::CallUnknown {
                error, duration_ms, ..
            } => {
                self.duration_ms = *duration_ms;
                self.was_unknown = true;
                self.needed_an_operator = true;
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
            Payload::ItemDecided { ruling, .. } => {
                self.apply_ruling(ruling, event.at);
                self.needed_an_operator |= self.is_decided_by_an_operator();
            }
            _ => {}
        }
    }

    /// Gives a result to a call whose task ends before it has one.
    pub(super) fn abandon(&mut self, at: Millis) {
        let cause = if self.attempts == 0 {
            NEVER_MADE
        } else {
            NOT_TRIED_AGAIN
        };
        self.fail(Failure::Declined, cause, at);
    }

    fn apply_verdict(&mut self, verdict: &Verdict, event: &Event) {
        self.outdate_lookups(event.at);
        self.has_lain = false;
        // Whoever edits a draft agrees to what the gate makes of the edit, with its bound arguments.
        if self.stage == CallStage::Approved
            && let Some(checked) = verdict.checked()
            && let Some(latest) = self.agreements.last_mut()
            && latest.draft.definition == checked.definition
        {
            latest.draft = checked.clone();
        }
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
                // A call that is held again needs one more approval than it has had.
                self.approved_by = None;
                self.ruling = None;
                self.awaited = hold.awaited();
                self.first_held_because
                    .get_or_insert_with(|| hold.why.clone());
                self.needed_an_operator |= hold.approver == Approver::Operator;
                self.drafted_at = Some(event.at);
                self.stage = CallStage::Held {
                    item: event.seq,
                    at: event.at,
                    hold: hold.clone(),
                };
            }
            Verdict::Joined {
                checked,
                first,
                to_draft,
            } => {
                self.checked = Some(checked.clone());
                self.joined = Some(first.clone());
                self.joined_a_draft = *to_draft;
                self.stage = CallStage::Joined;
            }
            Verdict::Delegated { task } => {
                self.delegated = true;
                self.stage = CallStage::Delegated { task: task.clone() };
            }
        }
    }

    fn begin_attempt(&mut self, at: Millis) {
        self.attempts += 1;
        self.round.attempts += 1;
        self.round.began_at.get_or_insert(at);
        self.first_sent_at.get_or_insert(at);
        self.last_sent_at = at;
        self.stage = CallStage::Sent;
    }

    fn apply_ruling(&mut self, ruling: &Ruling, at: Millis) {
        self.ruling = Some(Arc::new(ruling.clone()));
        if matches!(ruling.choice, Choice::Approved { .. }) {
            self.approved_by = Some(ruling.by.clone());
        } else {
            self.decided_by = Some(ruling.by.clone());
        }
        match &ruling.choice {
            Choice::Approved { args } => {
                // An approval without arguments leaves an earlier edit in place.
                if let Some(args) = args {
                    self.edited = Some(Arc::new(args.clone()));
                }
                if let Some(draft) = self.checked.clone()
                    && let CallStage::Held { item, hold, .. } = &self.stage
                {
                    let asked = Asked {
                        item: *item,
                        args: draft.args.clone(),
                        hold: hold.clone(),
                    };
                    self.agreements.push(Agreement {
                        by: ruling.by.clone(),
                        role: self.role_of(ruling),
                        draft,
                        asked,
                    });
                }
                self.stage = CallStage::Approved;
            }
            Choice::Rejected { reason } => {
                let cause = format!("A person rejected this call: {reason}");
                self.fail(Failure::Declined, &cause, at);
            }
            Choice::Expired => self.fail(Failure::Declined, EXPIRED, at),
            Choice::Withdrawn | Choice::Replaced { .. } => {
                self.fail(Failure::Declined, WITHDRAWN, at)
            }
            Choice::Happened => {
                let result = CallResult::ok(json!({ "confirmed": HAPPENED }));
                self.settle(Arc::new(result), at);
            }
            Choice::NotHappened => {
                self.round = Round {
                    number: self.round.number + 1,
                    ..Round::default()
                };
                self.resume(at);
                self.stage = CallStage::Ready { not_before: 0 };
            }
            // An answer decides an escalation, which is a task's item and not a call's.
            Choice::Answered { .. } => {}
        }
    }

    fn fail(&mut self, failure: Failure, cause: &str, at: Millis) {
        self.settle(Arc::new(CallResult::failed(failure, cause)), at);
    }

    fn settle(&mut self, result: Arc<CallResult>, at: Millis) {
        self.outdate_lookups(at);
        self.settled_at = Some(at);
        self.stage = CallStage::Settled(result);
    }
}

/// Reads the arguments that a model wrote, or says why they are not a JSON object.
fn parse_arguments(text: &str) -> Result<Arc<Value>, String> {
    // Some models write nothing at all for a tool that takes no arguments.
    let text = match text.trim() {
        "" => "{}",
        text => text,
    };
    let args = json::parse(text).map_err(|error| error.to_string())?;
    if json::too_deep(&args) {
        return Err(format!("they nest deeper than {} levels", json::MAX_DEPTH));
    }
    if !args.is_object() {
        return Err("they are not an object".into());
    }
    Ok(Arc::new(args))
}
