//! What is said to a model and what it says back, independent of any provider.
//!
//! The runtime builds a [`ModelRequest`], and every kind of model answers with a [`ModelReply`].
//! Replies are stored in the journal, so their fields are added to, and never renamed or removed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::photo::Photo;

/// One request to a model.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The system prompt. Like `tools` and `examples` it holds nothing of any one run but the
    /// values of `choices`, so it may be cached.
    pub instructions: String,
    /// The tools on offer.
    pub tools: Vec<Arc<ToolSpec>>,
    /// Made-up turns that go before `messages`. A call among them has no result.
    pub examples: Vec<Message>,
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// The customer's latest photos, for a model that declares `vision`. They go with the last
    /// [`Message::User`].
    pub photos: Vec<Photo>,
    /// The JSON Schema that an answer must fit. `instructions` already states it.
    pub output: Option<Arc<Value>>,
    /// An answer would be rejected now, so a model that can be held to calling a tool should be.
    pub must_call: bool,
    /// The configured temperature, if any.
    pub temperature: Option<f64>,
    /// The most tokens to generate.
    pub max_tokens: u32,
    /// The instructions and tools without the values of `choices`, if any were written into them. A
    /// model that is held to `tools` and `output` while it writes can be shown these, which are the
    /// same in every run.
    pub before_choices: Option<BeforeChoices>,
    /// The conversation of the run that asks, for traces. No provider is sent it.
    pub conversation: Option<String>,
    /// The id of the run that asks. A probe's request has none. No provider is sent it, nor the
    /// task or the worker.
    pub run: Option<String>,
    /// The number of the task that asks, within its run.
    pub task: Option<u32>,
    /// The name of that task's worker, which is `coordinator` for planning and gathering.
    pub worker: Option<String>,
}

/// The parts of a [`ModelRequest`] that `choices` change, as they are without them.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct BeforeChoices {
    /// The system prompt.
    pub instructions: String,
    /// The tools on offer.
    pub tools: Vec<Arc<ToolSpec>>,
}

impl BeforeChoices {
    /// Keeps these parts of a request that `choices` are about to change.
    #[doc(hidden)]
    pub fn of(request: &ModelRequest) -> Self {
        Self {
            instructions: request.instructions.clone(),
            tools: request.tools.clone(),
        }
    }
}

/// A tool as a model sees it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The name to call it by.
    pub name: String,
    /// What it does, with any examples.
    pub description: String,
    /// The JSON Schema of its arguments, without the bound ones.
    pub parameters: Value,
}

impl ToolSpec {
    /// Describes a tool.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            parameters,
        }
    }
}

/// One turn of a conversation with a model.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// From the customer or the runtime.
    User(String),
    /// An earlier reply. Each call's arguments are a valid JSON object.
    Assistant(ModelReply),
    /// The result of one call of the reply before it.
    #[non_exhaustive]
    Tool {
        /// The [`ToolCall::id`] that this answers.
        call_id: String,
        /// The result, marked as data.
        content: String,
    },
}

impl Message {
    /// The result of a call.
    pub fn tool(call_id: impl Into<String>, content: impl Into<String>) -> Self {
        Self::Tool {
            call_id: call_id.into(),
            content: content.into(),
        }
    }
}

/// What a model replied: text, calls or both.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ModelReply {
    /// The visible text.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The model's thinking, where the provider shows it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    /// The calls it proposes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// The tokens that the provider counted.
    pub usage: Usage,
    /// The reply hit the output limit. None of its calls will run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
    /// What the provider must be given back with this reply, such as signed reasoning. It is stored
    /// as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Arc<Value>>,
}

impl ModelReply {
    /// An answer.
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    /// A reply with one call.
    pub fn call(tool: impl Into<String>, arguments: Value) -> Self {
        Self::default().and_call(tool, arguments)
    }

    /// Adds a call.
    #[must_use]
    pub fn and_call(mut self, tool: impl Into<String>, arguments: Value) -> Self {
        self.calls
            .push(ToolCall::new("", tool, arguments.to_string()));
        self
    }

    /// Sets the tokens counted.
    #[must_use]
    pub fn with_usage(mut self, input_tokens: u64, output_tokens: u64) -> Self {
        self.usage = Usage {
            input_tokens,
            output_tokens,
            ..Usage::default()
        };
        self
    }
}

/// A call as the model wrote it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The provider's id. It may be blank or repeated; the runtime numbers calls itself.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments as text, which may not be valid JSON.
    pub arguments: String,
}

impl ToolCall {
    /// A call with the provider's `id`, which may be blank.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            arguments: arguments.into(),
        }
    }
}

/// Tokens as providers report them, and what they cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Prompt tokens, cached ones included.
    pub input_tokens: u64,
    /// Generated tokens.
    pub output_tokens: u64,
    /// The prompt tokens that were read from the provider's cache.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_read_tokens: u64,
    /// The prompt tokens that were written to it.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// The cost, where the model has a `price`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

fn is_zero(tokens: &u64) -> bool {
    *tokens == 0
}

impl Usage {
    /// Input and output tokens together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cache_read_tokens = self
            .cache_read_tokens
            .saturating_add(other.cache_read_tokens);
        self.cache_write_tokens = self
            .cache_write_tokens
            .saturating_add(other.cache_write_tokens);
        // The sum has a cost if either side has one.
        if let Some(added) = other.cost {
            self.cost = Some(self.cost.unwrap_or(0.0) + added);
        }
    }
}

/// How far a model has got with getting ready, such as its first download.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, fit to show: "Downloading model.safetensors".
    pub activity: String,
    /// Bytes done.
    pub done: u64,
    /// Bytes in all. The activity is over when `done` reaches it.
    pub total: u64,
}

impl Progress {
    /// Reports `done` of `total` bytes.
    pub fn new(activity: impl Into<String>, done: u64, total: u64) -> Self {
        Self {
            activity: activity.into(),
            done,
            total,
        }
    }
}
