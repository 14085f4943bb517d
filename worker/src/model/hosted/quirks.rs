//! How servers and models depart from their protocol.
//!
//! A provider's preset knows some quirks from the start ([`Quirks::preset`]). Any server teaches
//! the rest by its refusals ([`Quirks::suggested_by`]), so a bare `base_url` works too, and so
//! does a model that is newer than this file.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use reach_shared::topology::{Model, Provider};

/// One way in which a server departs from its protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Quirk {
    /// It takes `max_completion_tokens` in place of `max_tokens`.
    MaxCompletionTokens,
    /// It refuses a `temperature`, or works worse with any but its own.
    NoTemperature,
    /// Every earlier reply needs `reasoning_content`, also one that had none.
    ReasoningAlways,
    /// It refuses `reasoning_content` in earlier replies.
    ReasoningNever,
    /// It takes tools only with `reasoning_effort: "none"`.
    NoReasoningWithTools,
    /// A call that has no thought signature needs a stand-in.
    Signatures,
    /// It replies only as a stream.
    StreamOnly,
    /// It refuses `stream_options`.
    NoStreamOptions,
    /// No tool may be named `search`.
    ReservedSearch,
    /// A user's message may not follow a tool's.
    NoUserAfterTool,
    /// It refuses call ids that it gave out itself.
    RefusesOwnIds,
    /// In a tool's schema, nothing may stand beside `anyOf` or a list of types.
    BareUnions,
    /// By `insufficient_quota` it means a limit on tokens per minute, and not an empty balance.
    QuotaMeansRate,
    /// It drops what does not fit its context, without a word.
    SilentOverflow,
    /// It cannot read the reasoning that this request gives back. Other requests are not affected.
    StaleReasoning,
}

impl Quirk {
    /// The quirks that a refusal can teach, in the order in which they are tried.
    const LEARNABLE: [Self; 13] = [
        Self::BareUnions,
        Self::NoStreamOptions,
        Self::MaxCompletionTokens,
        Self::NoTemperature,
        Self::ReasoningAlways,
        Self::ReasoningNever,
        Self::NoReasoningWithTools,
        Self::Signatures,
        Self::StaleReasoning,
        Self::StreamOnly,
        Self::ReservedSearch,
        Self::NoUserAfterTool,
        Self::RefusesOwnIds,
    ];

    /// A refusal that this quirk causes holds one of these texts, once it is in lower case.
    fn signs(self) -> &'static [&'static str] {
        match self {
            Self::MaxCompletionTokens => &["max_completion_tokens"],
            Self::NoTemperature => &["temperature"],
            Self::ReasoningAlways | Self::ReasoningNever => &["reasoning_content"],
            Self::NoReasoningWithTools => &["reasoning_effort"],
            Self::Signatures => &["thought_signature", "thought signature"],
            Self::StreamOnly => &[
                "enable_thinking",
                "stream mode",
                "support stream",
                "stream parameter",
            ],
            Self::NoStreamOptions => &["stream_options"],
            Self::ReservedSearch => &["[search]", "'search'", "`search`", "\\\"search\\\""],
            Self::NoUserAfterTool => &["after role 'tool'"],
            Self::RefusesOwnIds => &[
                "tool call id",
                "tool_call_id",
                "tool_use.id",
                "call_id'",
                "].id'",
            ],
            Self::BareUnions => &["moonshot flavored", "when using anyof"],
            Self::QuotaMeansRate | Self::SilentOverflow => &[],
            Self::StaleReasoning => &["signature", "encrypted", "`thinking`", "type 'reasoning'"],
        }
    }

    fn bit(self) -> u32 {
        1 << self as u32
    }
}

/// How the names of OpenAI's reasoning models begin. They have their quirks whoever serves them.
const REASONING_MODELS: [&str; 5] = ["o1", "o3", "o4", "gpt-5", "gpt-6"];

/// A set of quirks, with one bit for each.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Quirks(u32);

impl Quirks {
    pub(super) fn of(quirks: &[Quirk]) -> Self {
        quirks.iter().copied().fold(Self::default(), Self::with)
    }

    /// The quirks that a model is known to have before it is first asked.
    pub(super) fn preset(settings: &Model) -> Self {
        use Quirk::*;

        let is_openai_itself = settings.base_url.expose().is_empty();
        let is_on_ollamas_port = settings.address().contains(":11434");
        let mut quirks = Self::of(match settings.provider {
            Provider::Openai if is_openai_itself => &[MaxCompletionTokens],
            Provider::Gemini => &[Signatures],
            Provider::Deepseek => &[ReasoningAlways],
            Provider::Kimi => &[ReasoningAlways, NoTemperature, BareUnions],
            Provider::Qwen => &[ReservedSearch, QuotaMeansRate],
            Provider::Mistral => &[NoUserAfterTool, NoStreamOptions],
            Provider::Ollama => &[SilentOverflow],
            _ if is_on_ollamas_port => &[SilentOverflow],
            _ if settings.address().contains(".aliyuncs.com") => &[QuotaMeansRate],
            _ => &[],
        });

        let is_of_family = |family: &&str| settings.model.starts_with(family);
        if REASONING_MODELS.iter().any(is_of_family) {
            quirks = quirks.with(MaxCompletionTokens).with(NoTemperature);
        }
        if is_gemini_3_or_later(settings) {
            quirks = quirks.with(NoTemperature);
        }
        quirks
    }

    pub(super) fn has(self, quirk: Quirk) -> bool {
        self.0 & quirk.bit() != 0
    }

    pub(super) fn with(self, quirk: Quirk) -> Self {
        Self(self.0 | quirk.bit())
    }

    /// The first quirk that the text of a refusal points to, and that is not among these.
    pub(super) fn suggested_by(self, refusal: &str) -> Option<Quirk> {
        let refusal = refusal.to_lowercase();
        Quirk::LEARNABLE
            .into_iter()
            .filter(|&quirk| !self.has(quirk))
            .find(|quirk| quirk.signs().iter().any(|sign| refusal.contains(sign)))
    }
}

/// Google warns that these models loop and reason worse below their default temperature. A name
/// without a version, such as `gemini-flash-latest`, stands for a new one.
fn is_gemini_3_or_later(settings: &Model) -> bool {
    let name = settings.model.to_lowercase();
    let is_gemini = settings.provider == Provider::Gemini || name.contains("gemini");
    is_gemini && !name.contains("gemini-1.") && !name.contains("gemini-2.")
}

/// What this process knows of one model's quirks. All its requests share it, and it only grows.
pub(super) struct KnownQuirks(AtomicU32);

impl KnownQuirks {
    pub(super) fn new(preset: Quirks) -> Self {
        Self(AtomicU32::new(preset.0))
    }

    pub(super) fn get(&self) -> Quirks {
        Quirks(self.0.load(Relaxed))
    }

    /// Adds these quirks, except for [`Quirk::StaleReasoning`], which concerns only one request.
    pub(super) fn learn(&self, quirks: Quirks) {
        let lasting = quirks.0 & !Quirk::StaleReasoning.bit();
        self.0.fetch_or(lasting, Relaxed);
    }
}
