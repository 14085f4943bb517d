use reach_shared::journal::event::Arrival;
use reach_shared::json::Object;
use reach_shared::topology::Topology;
use reach_shared::{json, text};
use reach_store::RequestKey;
use serde_json::{Value, json};

use crate::{Depth, Error};

const MAX_INPUT_BYTES: usize = 1 << 20;
const MAX_CONTEXT_BYTES: usize = 64 << 10;
const MAX_CONVERSATION_BYTES: usize = 256;

/// What a customer asks for, with what the host knows about them.
#[derive(Debug, Clone)]
#[must_use]
pub struct Request(pub(crate) Arrival, Option<String>);

impl Request {
    /// A request with the customer's message.
    pub fn new(input: impl Into<String>) -> Self {
        Self(
            Arrival {
                input: input.into(),
                ..Arrival::default()
            },
            None,
        )
    }

    /// Adds a fact that the host vouches for, such as `customer_id`. Rules read it; models neither see nor set it.
    pub fn context(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.0.context.insert(key.into(), value.into());
        self
    }

    /// Makes it a turn of a conversation. It sees the earlier turns, except those with another value for a context key
    /// that a tool is bound to.
    pub fn conversation(mut self, id: impl Into<String>) -> Self {
        self.0.conversation = Some(id.into().into());
        self
    }

    /// Sends it straight to one worker.
    pub fn worker(mut self, name: impl Into<String>) -> Self {
        self.0.worker = Some(name.into());
        self
    }

    /// Marks it as written by an outsider, such as an inbound email: it grounds nothing and taints its conversation.
    pub fn untrusted(mut self) -> Self {
        self.0.untrusted = true;
        self
    }

    /// Sets how much thought its tasks get, whatever the topology says.
    pub fn depth(mut self, depth: Depth) -> Self {
        self.0.depth = Some(depth);
        self
    }

    /// Says who sent it, such as the name of an API key. Runs can be listed by this.
    pub fn client(mut self, name: impl Into<String>) -> Self {
        self.0.client = Some(name.into());
        self
    }

    /// Makes a redelivery the same run, for as long as that run is stored. Each client has keys of its own.
    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.1 = Some(key.into());
        self
    }

    /// Adds an earlier message and its answer, for a host that keeps the history itself and names no conversation.
    pub fn earlier(mut self, message: impl Into<String>, answer: impl Into<String>) -> Self {
        self.0.history.push((message.into(), answer.into()));
        self
    }

    pub(crate) fn key(&self) -> Option<RequestKey> {
        let key = json::digest(&json!([self.0.client, self.1.as_ref()?]));
        Some(RequestKey {
            key,
            request: json::digest(&json!(self.0)),
        })
    }

    /// Returns its context with the types that rules use.
    pub(crate) fn check(&self, topology: &Topology) -> Result<Object, Error> {
        let file = &topology.file;
        let Arrival {
            input,
            context,
            conversation,
            worker,
            history,
            ..
        } = &self.0;
        let fault = if input.trim().is_empty() {
            "the request is empty".into()
        } else if history
            .iter()
            .map(|(message, answer)| message.len() + answer.len())
            .sum::<usize>()
            + input.len()
            > MAX_INPUT_BYTES
        {
            "the request is longer than 1 MiB".into()
        } else if context.values().any(json::too_deep)
            || Value::from(context.clone()).to_string().len() > MAX_CONTEXT_BYTES
        {
            format!(
                "the context is larger than 64 KiB, or nests deeper than {} levels",
                json::MAX_DEPTH
            )
        } else if conversation
            .as_ref()
            .is_some_and(|id| !(1..=MAX_CONVERSATION_BYTES).contains(&id.as_str().len()))
        {
            format!("a conversation's id has 1 to {MAX_CONVERSATION_BYTES} bytes")
        } else if let Some(worker) = worker
            .as_ref()
            .filter(|worker| !file.workers.contains_key(*worker))
        {
            format!(
                "there is no worker `{worker}`; {}",
                text::suggest(worker, file.workers.keys().map(String::as_str))
            )
        } else {
            return topology.typed(context.clone()).map_err(Error::Invalid);
        };
        Err(Error::Invalid(fault))
    }
}
