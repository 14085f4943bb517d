//! A chat's message as it is stored. Fields may be added to its body, but not renamed or removed.

use reach_shared::article::Source;
use reach_shared::json::Object;
use reach_shared::photo::PhotoRef;
use reach_shared::time::Millis;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::marks::marks;
use crate::row::row;

/// The columns of a [`MessageRow`].
pub(super) const COLUMNS: &str = "seq, key, sender, at, run, body";

/// One message of a chat.
#[derive(Debug, Clone)]
pub struct ChatMessage {
    /// Its number in the chat.
    pub seq: i64,
    /// What a redelivery of it has too.
    pub key: String,
    /// When it was stored.
    pub at: Millis,
    /// The run that said it or took it.
    pub run: Option<String>,
    /// What it says.
    pub body: MessageBody,
}

/// What a message says, by the side that it is from.
#[derive(Debug, Clone)]
pub enum MessageBody {
    /// It is from the customer.
    Heard(Heard),
    /// It is for the customer.
    Said(Said),
}

/// A customer's message.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Heard {
    /// What they wrote, or the label of the button that they pressed.
    pub text: String,
    /// The id that the sender gave it.
    pub client_id: Option<String>,
    /// The context that it came with.
    pub context: Object,
    /// The tag of the language that the sender's app is in.
    pub language: Option<String>,
    /// Its stored photos.
    pub photos: Vec<PhotoRef>,
    /// The service's names for the photos that have yet to be fetched.
    pub remote_photos: Vec<String>,
    /// It has something that cannot be read, such as a voice message.
    pub is_unreadable: bool,
    /// The button, if it is the press of one.
    pub pressed: Option<Pressed>,
    /// The last question that had reached the customer when they wrote. The store sets this.
    pub had_seen: i64,
    /// The service's own agents had the chat, and have given it back. The store sets this.
    pub is_handed_back: bool,
}

impl Heard {
    /// Whether another message has the same context, so that one run may take both. The store
    /// compares in the same way when it lets a run give way, so `42` and `"42"` are the same.
    pub fn has_context_of(&self, other: &Self) -> bool {
        marks(&self.context).eq(marks(&other.context))
    }
}

/// A yes or a no to one question.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Pressed {
    /// The number of the message that asked.
    pub question: i64,
    /// Whether it is the yes.
    pub is_yes: bool,
}

/// A message for the customer.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Said {
    /// The text.
    pub text: String,
    /// The person on the team who wrote it, if one did.
    pub staff: Option<String>,
    /// The help articles that it rests on.
    pub sources: Vec<Source>,
    /// The drafts that it asks the customer to confirm.
    pub question: Option<Question>,
    /// If it passes the conversation to a person, a summary for that person alone.
    pub hand_over: Option<String>,
    /// It is the workers' first answer to a message, and so neither a person's words nor the
    /// outcome of a decision.
    pub is_first_answer: bool,
}

/// A request to confirm.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    /// The inbox items that its buttons decide.
    pub drafts: Vec<String>,
    /// The label of the button that approves them.
    pub yes: String,
    /// The label of the button that rejects them.
    pub no: String,
}

row! {
    pub(super) struct MessageRow {
        seq: i64,
        key: String,
        sender: String,
        at: Millis,
        run: Option<String>,
        body: String,
    }
}

impl MessageRow {
    pub(super) fn into_message(self) -> Result<ChatMessage> {
        let body = if self.sender == "customer" {
            MessageBody::Heard(serde_json::from_str(&self.body)?)
        } else {
            MessageBody::Said(serde_json::from_str(&self.body)?)
        };
        Ok(ChatMessage {
            seq: self.seq,
            key: self.key,
            at: self.at,
            run: self.run,
            body,
        })
    }
}
