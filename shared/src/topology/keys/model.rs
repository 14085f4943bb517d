//! The keys of a `[models.NAME]` table, and what each provider's name stands for.

use std::num::NonZeroU32;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::json::Object;
use crate::model::message::Usage;
use crate::time::Period;
use crate::topology::secret::Secret;

/// The name of the model that a worker or the coordinator uses unless it names another.
pub const DEFAULT_MODEL: &str = "default";

/// Prices are stated for this many tokens.
const TOKENS_PER_PRICE: f64 = 1e6;

pub(super) fn default_model() -> String {
    DEFAULT_MODEL.into()
}

/// A model, and how to reach it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Model {
    /// Whose model it is, or which protocol its server speaks.
    pub provider: Provider,
    /// The provider's name for the model. For `local`: a Hugging Face repository or a folder.
    #[serde(default)]
    pub model: String,
    /// Where the API is. The default is the provider's own.
    #[serde(default)]
    pub base_url: Secret,
    /// Sent in the header that the provider reads, unless it is empty.
    #[serde(default)]
    pub api_key: Secret,
    /// Further headers.
    #[serde(default)]
    pub headers: IndexMap<String, Secret>,
    /// Further fields of each request, such as `reasoning_effort` or `thinking`.
    #[serde(default)]
    pub extra_body: Object,
    /// How the model is offered tools, and calls them.
    #[serde(default)]
    pub tool_calls: ToolCalls,
    /// It can see photos. Any other model is only told that the customer has sent some.
    #[serde(default)]
    pub vision: bool,
    /// Other models, tried in order when this one stays down, is throttled or has no balance.
    #[serde(default)]
    pub fallback: Vec<String>,
    /// The default is 0.1, or none for a model that refuses it or works worse with it.
    pub temperature: Option<f64>,
    /// The longest reply. The default is 500, with more room for a reply that it cuts off, and
    /// 8000 for a model that thinks.
    pub max_tokens: Option<NonZeroU32>,
    /// A prompt that seems longer is folded before it is sent.
    /// The default is 4096 for Ollama, and otherwise none.
    pub context_tokens: Option<NonZeroU32>,
    /// Receive replies as a stream.
    #[serde(default)]
    pub stream: bool,
    /// For one request.
    /// The default is 2 minutes for a hosted model; otherwise only the run's deadline applies.
    pub timeout: Option<Period>,
    /// Requests in flight at once, over all models with this server and key. The default is 2048.
    pub concurrency: Option<NonZeroU32>,
    /// Over all models with this server and key. Requests are spaced evenly.
    pub requests_per_minute: Option<NonZeroU32>,
    /// What a million tokens cost, in any one currency.
    pub price: Option<Price>,
}

impl Model {
    /// Where its API is: `base_url`, or else the provider's own address.
    pub fn address(&self) -> &str {
        match self.base_url.expose() {
            "" => self.provider.base_url(),
            own => own,
        }
    }
}

/// A protocol, or a service whose protocol and address are known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    /// OpenAI's Chat Completions, or any server that speaks it.
    Openai,
    /// OpenAI's Responses, or any server that speaks it.
    OpenaiResponses,
    /// Anthropic's Messages, or any server that speaks it.
    Anthropic,
    /// Azure OpenAI. It needs a `base_url`.
    Azure,
    /// Google's Gemini.
    Gemini,
    /// DeepSeek.
    Deepseek,
    /// Alibaba's Qwen, on DashScope.
    Qwen,
    /// Moonshot's Kimi.
    Kimi,
    /// Zhipu's GLM.
    Glm,
    /// Mistral.
    Mistral,
    /// OpenRouter.
    Openrouter,
    /// An Ollama server, by default on this machine.
    Ollama,
    /// A vLLM server, by default on this machine.
    Vllm,
    /// A llama.cpp server, by default on this machine.
    #[serde(rename = "llama.cpp")]
    LlamaCpp,
    /// A model that runs in this process.
    Local,
    /// A model that the embedding program supplies.
    Custom,
}

/// The format of a hosted model's requests and replies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// OpenAI's Chat Completions.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
}

impl Provider {
    /// The protocol that it speaks, or `None` for a model that is not behind a URL.
    pub fn protocol(self) -> Option<Protocol> {
        match self {
            Self::Local | Self::Custom => None,
            Self::OpenaiResponses => Some(Protocol::Responses),
            Self::Anthropic => Some(Protocol::Messages),
            _ => Some(Protocol::Chat),
        }
    }

    /// Its own address, which is empty where there is no single one.
    ///
    /// An address that is not `https` is on this machine, and needs no key.
    pub fn base_url(self) -> &'static str {
        match self {
            Self::Openai | Self::OpenaiResponses => "https://api.openai.com/v1",
            Self::Anthropic => "https://api.anthropic.com/v1",
            Self::Gemini => "https://generativelanguage.googleapis.com/v1beta/openai",
            Self::Deepseek => "https://api.deepseek.com",
            Self::Qwen => "https://dashscope.aliyuncs.com/compatible-mode/v1",
            Self::Kimi => "https://api.moonshot.cn/v1",
            Self::Glm => "https://open.bigmodel.cn/api/paas/v4",
            Self::Mistral => "https://api.mistral.ai/v1",
            Self::Openrouter => "https://openrouter.ai/api/v1",
            Self::Ollama => "http://localhost:11434/v1",
            Self::Vllm => "http://localhost:8000/v1",
            Self::LlamaCpp => "http://localhost:8080/v1",
            Self::Azure | Self::Local | Self::Custom => "",
        }
    }
}

/// How a model is offered tools, and calls them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolCalls {
    /// As the provider's protocol has them.
    #[default]
    Native,
    /// As JSON inside the text, for a model or server that has none.
    Text,
}

/// What a million tokens cost.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `input` and `output`")]
pub struct Price {
    /// For the tokens of a prompt.
    pub input: f64,
    /// For the tokens of a reply.
    pub output: f64,
    /// For input that is read from the provider's cache. The default is `input`.
    pub cache_read: Option<f64>,
    /// For input that is written to it. The default is `input`.
    pub cache_write: Option<f64>,
}

impl Price {
    /// Whether every rate is a number of zero or more.
    pub(crate) fn is_valid(self) -> bool {
        let rates = [
            self.input,
            self.output,
            self.cache_read(),
            self.cache_write(),
        ];
        rates.iter().all(|rate| *rate >= 0.0)
    }

    /// What these tokens cost.
    pub fn of(self, usage: &Usage) -> f64 {
        let uncached_tokens = usage
            .input_tokens
            .saturating_sub(usage.cache_read_tokens)
            .saturating_sub(usage.cache_write_tokens);
        let cost = uncached_tokens as f64 * self.input
            + usage.output_tokens as f64 * self.output
            + usage.cache_read_tokens as f64 * self.cache_read()
            + usage.cache_write_tokens as f64 * self.cache_write();
        cost / TOKENS_PER_PRICE
    }

    fn cache_read(self) -> f64 {
        self.cache_read.unwrap_or(self.input)
    }

    fn cache_write(self) -> f64 {
        self.cache_write.unwrap_or(self.input)
    }
}
