//! How servers and models depart from their protocol. A preset knows some quirks from the start. Any server teaches
//! the rest by its refusals, so a bare `base_url` and a model that is newer than this table work too.

use reach_shared::topology::{Model, Provider};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Quirk {
    MaxCompletionTokens,
    NoTemperature,
    /// Every earlier reply needs `reasoning_content`, also one that had none.
    ReasoningAlways,
    ReasoningNever,
    /// It takes tools only with `reasoning_effort: "none"`.
    NoReasoningWithTools,
    /// A call that has no thought signature needs a stand-in.
    Signatures,
    StreamOnly,
    NoStreamOptions,
    /// No tool may be named `search`.
    ReservedSearch,
    /// A user's message may not follow a tool's.
    NoUserAfterTool,
    /// It refuses call ids that it gave out itself.
    OwnIds,
    /// It drops what does not fit its context.
    SilentOverflow,
    /// It cannot read the reasoning that this request gives back. Other requests are not affected.
    StaleReasoning,
}

/// Each quirk, and the words of which a refusal has one if the quirk is its cause. The first that is new is tried.
const SIGNS: [(Quirk, &[&str]); 12] = [
    (Quirk::NoStreamOptions, &["stream_options"]),
    (Quirk::MaxCompletionTokens, &["max_completion_tokens"]),
    (Quirk::NoTemperature, &["temperature"]),
    (Quirk::ReasoningAlways, &["reasoning_content"]),
    (Quirk::ReasoningNever, &["reasoning_content"]),
    (Quirk::NoReasoningWithTools, &["reasoning_effort"]),
    (
        Quirk::Signatures,
        &["thought_signature", "thought signature"],
    ),
    (
        Quirk::StaleReasoning,
        &["signature", "encrypted", "`thinking`", "type 'reasoning'"],
    ),
    (
        Quirk::StreamOnly,
        &[
            "enable_thinking",
            "stream mode",
            "support stream",
            "stream parameter",
        ],
    ),
    (
        Quirk::ReservedSearch,
        &["[search]", "'search'", "`search`", "\\\"search\\\""],
    ),
    (Quirk::NoUserAfterTool, &["after role 'tool'"]),
    (
        Quirk::OwnIds,
        &[
            "tool call id",
            "tool_call_id",
            "tool_use.id",
            "call_id'",
            "].id'",
        ],
    ),
];

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Quirks(pub u32);

impl Quirks {
    pub(super) fn known(settings: &Model) -> Self {
        use Quirk::*;
        let of_provider: &[Quirk] = match settings.provider {
            Provider::Openai if settings.base_url.expose().is_empty() => &[MaxCompletionTokens],
            Provider::Gemini => &[Signatures],
            Provider::Deepseek => &[ReasoningAlways],
            Provider::Kimi => &[ReasoningAlways, NoTemperature],
            Provider::Qwen => &[ReservedSearch],
            Provider::Mistral => &[NoUserAfterTool, NoStreamOptions],
            Provider::Ollama => &[SilentOverflow],
            _ if settings.address().contains(":11434") => &[SilentOverflow],
            _ => &[],
        };
        let reasons = ["o1", "o3", "o4", "gpt-5", "gpt-6"]
            .iter()
            .any(|family| settings.model.starts_with(family));
        let of_model: &[Quirk] = if reasons {
            &[MaxCompletionTokens, NoTemperature]
        } else {
            &[]
        };
        of_provider
            .iter()
            .chain(of_model)
            .copied()
            .fold(Self::default(), Self::with)
    }

    pub(super) fn has(self, quirk: Quirk) -> bool {
        self.0 & (1 << quirk as u32) != 0
    }

    pub(super) fn with(self, quirk: Quirk) -> Self {
        Self(self.0 | (1 << quirk as u32))
    }

    pub(super) fn lasting(self) -> Self {
        Self(self.0 & !(1 << Quirk::StaleReasoning as u32))
    }

    /// A quirk that a refusal points to, and that is not among these.
    pub(super) fn taught_by(self, refusal: &str) -> Option<Quirk> {
        let refusal = refusal.to_lowercase();
        let mut new = SIGNS.into_iter().filter(|(quirk, _)| !self.has(*quirk));
        new.find(|(_, signs)| signs.iter().any(|sign| refusal.contains(sign)))
            .map(|(quirk, _)| quirk)
    }
}
