//! Turns what a caller sent into a [`Request`] for the runtime.
//!
//! `POST /v1/runs`, the OpenAI route and the MCP tool all go through [`NewRun::into_request`], so
//! that a client is held to the same limits whichever it uses.

use agent_reach::{Depth, Request};
use axum::http::{HeaderMap, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::auth::caller::Caller;
use crate::error::{Refusal, Result};
use crate::multipart::Form;

pub(super) const IDEMPOTENCY_HEADER: &str = "Idempotency-Key";
pub(super) const IDEMPOTENCY_DESCRIPTION: &str = "Makes a redelivery the same run.";

/// The idempotency key that a request came with, if any.
pub(super) fn idempotency_key(headers: &HeaderMap) -> Option<String> {
    let key = headers.get(IDEMPOTENCY_HEADER)?;
    if key.is_empty() {
        return None;
    }
    // A header need not be UTF-8. Escaping it keeps different keys different.
    Some(key.as_bytes().escape_ascii().to_string())
}

/// A request to start a run.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRun {
    /// The customer's message.
    pub input: String,
    /// Facts that the caller vouches for, such as `customer_id`.
    pub context: Option<Map<String, Value>>,
    /// Makes it a turn of this conversation.
    pub conversation: Option<String>,
    /// An outsider wrote the text.
    pub untrusted: Option<bool>,
    /// Answer only once the run has ended or waits.
    pub wait: Option<bool>,
    /// For operators: go straight to this worker.
    pub worker: Option<String>,
    /// For operators.
    pub depth: Option<Depth>,
}

impl Form for NewRun {
    const TEXT_FIELD: &str = "input";
    const JSON_FIELDS: &[&str] = &["context", "untrusted", "wait"];
    const IS_PUBLIC: bool = false;
}

impl NewRun {
    /// The request as `caller`'s own, with the idempotency key from `headers` if there is one.
    pub(super) fn into_request(self, caller: &Caller, headers: &HeaderMap) -> Result<Request> {
        self.check(caller)?;
        let mut request = Request::new(self.input).client(&caller.name);
        for (key, value) in self.context.unwrap_or_default() {
            request = request.context(key, value);
        }
        if let Some(name) = self.conversation {
            request = request.conversation(caller.stored_conversation(&name));
        }
        if let Some(worker) = self.worker {
            request = request.worker(worker);
        }
        if let Some(depth) = self.depth {
            request = request.depth(depth);
        }
        if let Some(key) = idempotency_key(headers) {
            request = request.idempotency_key(key);
        }
        if self.untrusted == Some(true) {
            request = request.untrusted();
        }
        Ok(request)
    }

    fn check(&self, caller: &Caller) -> Result<()> {
        // Going past the coordinator would go past its pipeline's rules.
        if !caller.is_operator() && (self.worker.is_some() || self.depth.is_some()) {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "`worker` and `depth` need an operator's key",
            ));
        }
        if self.conversation.as_deref() == Some("") {
            return Err(Refusal::invalid(
                "`conversation` is empty; leave it out for none",
            ));
        }
        Ok(())
    }
}
