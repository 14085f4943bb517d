//! Prepares a request's conversation for one server, whatever its protocol.
//!
//! A conversation may hold made-up examples, and replies that another model gave before a
//! fallback. In the [`turns`] that are made of it, each call has a result and an id that this
//! server takes, and each reply has only the reasoning and opaque data that this model gave it.
//!
//! To know its own replies again, a model stores its mark in their `opaque` ([`mark_reply`]).

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use reach_shared::model::message::{Message, ModelReply, ModelRequest, ToolCall};
use reach_shared::photo::Photo;
use serde_json::{Value, json};

use super::quirks::{Quirk, Quirks};

/// The result given to an example's call. It has none, and the protocols demand one.
const EXAMPLE_RESULT: &str = "(This was an example.)";

/// A stored `opaque` is a list. These are the places of the model's mark and the protocol's data.
const MARK: usize = 0;
const PROTOCOL_DATA: usize = 1;

/// One turn of the conversation. It borrows from the request.
pub(super) enum Turn<'a> {
    User(&'a str),
    /// The user's last message, if photos go with it.
    Photos {
        text: &'a str,
        photos: &'a [Photo],
    },
    Assistant(PastReply<'a>),
    /// The result of the call that has this [`PastCall::id`].
    Result {
        id: Cow<'a, str>,
        content: &'a str,
    },
}

/// An earlier reply, as far as this model may see it.
pub(super) struct PastReply<'a> {
    pub text: &'a str,
    /// The reasoning, which is empty if another model gave the reply.
    pub reasoning: &'a str,
    pub calls: Vec<PastCall<'a>>,
    /// What the protocol's reader kept of the reply, or null.
    pub opaque: &'a Value,
}

/// A call of an earlier reply.
pub(super) struct PastCall<'a> {
    /// The id to send, which is not always the one that the call came with.
    pub id: Cow<'a, str>,
    pub name: &'a str,
    pub arguments: &'a str,
}

/// Notes in a new reply which model it is from. Only a reply with calls is ever sent back, so any
/// other keeps no `opaque` at all.
pub(super) fn mark_reply(mut reply: ModelReply, mark: &str) -> ModelReply {
    let protocol_data = reply.opaque.take();
    if !reply.calls.is_empty() {
        let marked = match protocol_data {
            Some(data) => json!([mark, *data]),
            None => json!([mark]),
        };
        reply.opaque = Some(marked.into());
    }
    reply
}

/// The request's examples and messages, for the model that has this `mark` and these `quirks`.
pub(super) fn turns<'a>(request: &'a ModelRequest, mark: &str, quirks: Quirks) -> Vec<Turn<'a>> {
    let mut history = History {
        mark,
        quirks,
        fresh_ids: FreshIds::avoiding(&request.messages),
        unanswered: HashMap::new(),
        turns: Vec::new(),
    };
    for example in &request.examples {
        history.push(example);
        if matches!(example, Message::Assistant(_)) {
            history.push_example_results();
        }
    }
    for message in &request.messages {
        history.push(message);
    }
    attach_photos(&mut history.turns, &request.photos);
    history.turns
}

fn attach_photos<'a>(turns: &mut [Turn<'a>], photos: &'a [Photo]) {
    if photos.is_empty() {
        return;
    }
    for turn in turns.iter_mut().rev() {
        if let Turn::User(text) = *turn {
            *turn = Turn::Photos { text, photos };
            return;
        }
    }
}

/// The turns so far, and what is needed to add the next.
struct History<'a, 'mark> {
    mark: &'mark str,
    quirks: Quirks,
    fresh_ids: FreshIds<'a>,
    /// The calls of the latest reply that have no result yet: from their stored id to the one sent.
    unanswered: HashMap<&'a str, Cow<'a, str>>,
    turns: Vec<Turn<'a>>,
}

impl<'a> History<'a, '_> {
    fn push(&mut self, message: &'a Message) {
        match message {
            Message::User(text) => self.push_user(text),
            Message::Assistant(reply) => self.push_reply(reply),
            Message::Tool {
                call_id, content, ..
            } => {
                let sent_id = self.unanswered.remove(call_id.as_str());
                let id = sent_id.unwrap_or(Cow::Borrowed(call_id));
                self.turns.push(Turn::Result { id, content });
            }
            _ => {}
        }
    }

    fn push_user(&mut self, text: &'a str) {
        let follows_result = matches!(self.turns.last(), Some(Turn::Result { .. }));
        if follows_result && self.quirks.has(Quirk::NoUserAfterTool) {
            self.turns.push(Turn::Assistant(PastReply {
                text: "OK.",
                reasoning: "",
                calls: Vec::new(),
                opaque: &Value::Null,
            }));
        }
        self.turns.push(Turn::User(text));
    }

    fn push_reply(&mut self, reply: &'a ModelReply) {
        let stored = reply.opaque.as_deref().unwrap_or(&Value::Null);
        let is_own = stored[MARK] == self.mark;
        let keeps_ids = is_own && !self.quirks.has(Quirk::RefusesOwnIds);
        let keeps_opaque = is_own && !self.quirks.has(Quirk::StaleReasoning);

        let calls = self.past_calls(&reply.calls, keeps_ids);
        self.turns.push(Turn::Assistant(PastReply {
            text: &reply.text,
            reasoning: if is_own { &reply.reasoning } else { "" },
            calls,
            opaque: if keeps_opaque {
                &stored[PROTOCOL_DATA]
            } else {
                &Value::Null
            },
        }));
    }

    /// Chooses the id to send for each call of a reply, and notes it for the call's result.
    fn past_calls(&mut self, calls: &'a [ToolCall], keeps_ids: bool) -> Vec<PastCall<'a>> {
        self.unanswered.clear();
        let mut past_calls = Vec::with_capacity(calls.len());
        for call in calls {
            let id = if keeps_ids {
                Cow::Borrowed(call.id.as_str())
            } else {
                Cow::Owned(self.fresh_ids.take())
            };
            self.unanswered.insert(&call.id, id.clone());
            past_calls.push(PastCall {
                id,
                name: &call.name,
                arguments: &call.arguments,
            });
        }
        past_calls
    }

    /// Adds a result for each call of the example reply that was just pushed.
    fn push_example_results(&mut self) {
        let Some(Turn::Assistant(example)) = self.turns.last() else {
            return;
        };
        let ids: Vec<_> = example.calls.iter().map(|call| call.id.clone()).collect();
        for id in ids {
            self.turns.push(Turn::Result {
                id,
                content: EXAMPLE_RESULT,
            });
        }
    }
}

/// Makes call ids of nine letters and digits, which suit every provider's rules.
struct FreshIds<'a> {
    /// The ids that the conversation already uses.
    taken: HashSet<&'a str>,
    last_number: u32,
}

impl<'a> FreshIds<'a> {
    fn avoiding(messages: &'a [Message]) -> Self {
        let mut taken = HashSet::new();
        for message in messages {
            if let Message::Tool { call_id, .. } = message {
                taken.insert(call_id.as_str());
            }
        }
        Self {
            taken,
            last_number: 0,
        }
    }

    fn take(&mut self) -> String {
        loop {
            self.last_number += 1;
            let id = format!("call{:05}", self.last_number);
            if !self.taken.contains(id.as_str()) {
                return id;
            }
        }
    }
}
