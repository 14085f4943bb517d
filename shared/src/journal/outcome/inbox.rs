//! Inbox items, each with all that a person needs in order to decide it.

use std::time::SystemTime;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use strum::{Display, IntoStaticStr};

use super::tree::CallSummary;
use crate::journal::controls::{CapUse, Switch};
use crate::photo::PhotoRef;
use crate::time;
use crate::topology::Approver;

/// What an inbox item asks of a person.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema, Display, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ItemKind {
    /// Approve or reject a drafted call.
    Approval,
    /// Find out whether a write happened.
    UnknownOutcome,
    /// Take a task over and answer the customer.
    Escalation,
    /// Send a message again that did not arrive, or give it up.
    Undelivered,
}

impl ItemKind {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// Something that waits for a person.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct InboxItem {
    /// The id to decide it by.
    pub id: String,
    /// Its run.
    pub run: String,
    /// What it asks for.
    pub kind: ItemKind,
    /// The worker it came from.
    pub worker: String,
    /// The tool of the call concerned. An escalation has its last call's, if it made any.
    pub tool: Option<String>,
    /// That call's arguments.
    pub args: Option<Value>,
    /// Why it waits, with the error if there was one.
    pub why: String,
    /// Who may decide it.
    pub approver: Approver,
    /// Who must agree to a draft after that, in order.
    pub then: Vec<Approver>,
    /// Who has agreed to a draft so far, in order.
    pub agreed_by: Vec<String>,
    /// For a draft that needs several approvals, the operators whose approval stands.
    pub approvers: Vec<String>,
    /// How a draft stands with its tool's caps. The inbox has the counts as they are now, and an
    /// outcome as they were when the call was held.
    pub caps: Vec<CapUse>,
    /// The switch that was on when the call was held.
    pub switch: Option<Switch>,
    /// The customer's request.
    pub input: String,
    /// What the customer has written since asking for a person. Only the inbox's list has these.
    pub later_messages: Vec<String>,
    /// The photos that the customer sent with the request, or shortly before it.
    pub photos: Vec<PhotoRef>,
    /// For a message that did not arrive, what it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undelivered: Option<Undelivered>,
    /// The run's context.
    pub context: serde_json::Map<String, Value>,
    /// The run's conversation.
    pub conversation: Option<String>,
    /// What the worker tried, oldest first.
    pub tried: Vec<CallSummary>,
    /// When it was opened.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub opened_at: SystemTime,
    /// When it lapses, if it does.
    #[serde(serialize_with = "time::optional_rfc3339")]
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<SystemTime>,
}

/// A message that did not arrive.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Undelivered {
    /// The table of its target, such as `channels.desk` or `notify.shop`.
    pub to: String,
    /// What the customer was to be told. A notification has no text of its own.
    pub text: Option<String>,
}
