//! What a wire protocol is given, and what it must give back.
//!
//! A protocol is a module with one function, `encode`, which turns a [`Prompt`] into an
//! [`Encoded`] request. It does no I/O, and knows nothing of addresses or retries.

use reach_shared::model::message::{ModelReply, ModelRequest};
use reach_shared::topology;
use serde::Serialize;
use serde_json::Value;

use super::history::Turn;
use super::quirks::{Quirk, Quirks};
use super::size;
use crate::model::error::ModelError;
use crate::model::interface::DEFAULT_TEMPERATURE;

/// One request, ready to be put into a protocol's words.
pub(super) struct Prompt<'a> {
    pub request: &'a ModelRequest,
    /// The request's examples and messages, made fit for this server.
    pub turns: Vec<Turn<'a>>,
    pub settings: &'a topology::Model,
    pub quirks: Quirks,
}

impl Prompt<'_> {
    /// The temperature to send. A configured one always is; the default only if it is accepted.
    pub(super) fn temperature(&self) -> Option<f64> {
        match self.request.temperature {
            Some(configured) => Some(configured),
            None if self.quirks.has(Quirk::NoTemperature) => None,
            None => Some(DEFAULT_TEMPERATURE),
        }
    }

    /// Whether to ask for the reply as a stream.
    pub(super) fn streams(&self) -> bool {
        self.settings.stream || self.quirks.has(Quirk::StreamOnly)
    }

    /// Serialises `body`, with the table's `extra_body` laid over its fields.
    pub(super) fn serialize_with_extra_body(
        &self,
        body: &impl Serialize,
    ) -> serde_json::Result<Vec<u8>> {
        if self.settings.extra_body.is_empty() {
            // Growing the buffer step by step would copy it several times.
            let mut bytes = Vec::with_capacity(size::estimate_body_bytes(self.request));
            serde_json::to_writer(&mut bytes, body)?;
            return Ok(bytes);
        }
        let mut body = serde_json::to_value(body)?;
        if let Some(fields) = body.as_object_mut() {
            fields.extend(self.settings.extra_body.clone());
        }
        serde_json::to_vec(&body)
    }
}

/// A request in a protocol's words.
pub(super) struct Encoded {
    /// The JSON to post.
    pub body: Vec<u8>,
    /// What reads the reply to this request.
    pub reader: Box<dyn Reader>,
}

/// Puts a reply together from a protocol's events. A reply that is not streamed is read like a
/// stream of one event.
pub(super) trait Reader: Send {
    /// Takes the next event, and says whether it marks the end of the reply.
    fn add(&mut self, event: Value) -> Result<bool, ModelError>;

    /// Gives the reply. `ended` says whether the server marked the end, as opposed to the body
    /// just stopping.
    ///
    /// What the reader puts in the reply's `opaque` comes back to the protocol in later requests,
    /// as [`PastReply::opaque`](super::history::PastReply::opaque).
    fn finish(&mut self, ended: bool) -> Result<ModelReply, ModelError>;
}
