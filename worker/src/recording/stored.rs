//! What a recording keeps. Users keep these in files, so a field is never renamed or removed.

use std::collections::BTreeMap;

use reach_shared::model::message::ModelReply;
use reach_shared::topology::Listed;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::request::RequestParts;

/// All that models and tools said in one trial, each in the order in which they said it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedTrial {
    pub(super) replies: Vec<Exchange>,
    pub(super) results: Vec<RecordedResult>,
    /// What backends have looked up for their tools' descriptions, by tool.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) descriptions: BTreeMap<String, String>,
}

/// One request to a model, and what came of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Exchange {
    /// The worker that asked, or the simulated customer.
    pub asker: String,
    pub request: RequestParts,
    pub reply: RecordedReply,
}

/// What came of a request once its retries and fallbacks were over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RecordedReply {
    Answered { model: String, reply: ModelReply },
    PromptTooLong { model: String, error: String },
    Failed { error: String },
}

impl RecordedReply {
    /// Its texts that can hold the id of a run or a draft.
    pub(super) fn texts(&mut self) -> Vec<&mut String> {
        let Self::Answered { reply, .. } = self else {
            return Vec::new();
        };
        let mut texts = vec![&mut reply.text, &mut reply.reasoning];
        texts.extend(reply.calls.iter_mut().map(|call| &mut call.arguments));
        texts
    }
}

/// What tells one call of a tool from another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordedCall {
    pub tool: String,
    pub args: Value,
    /// A SQL tool's own query. It is policy, and a playback cannot say what a changed one returns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
}

/// One attempt at a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct RecordedResult {
    pub call: RecordedCall,
    /// The `Attempt` as JSON. Tools depend on this module, so it cannot name their type.
    pub attempt: Value,
}

/// A tool as its MCP server listed it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordedListing {
    name: String,
    description: String,
    input: Value,
    output: Option<Value>,
}

impl From<Listed> for RecordedListing {
    fn from(listed: Listed) -> Self {
        Self {
            name: listed.name,
            description: listed.description,
            input: listed.input,
            output: listed.output,
        }
    }
}

impl From<RecordedListing> for Listed {
    fn from(recorded: RecordedListing) -> Self {
        Self {
            name: recorded.name,
            description: recorded.description,
            input: recorded.input,
            output: recorded.output,
        }
    }
}
