//! How many tokens a reply may take, where the model's table sets no `max_tokens`.
//!
//! A reply starts with little room, which bounds the cost of a model that rambles, and gets more
//! each time that it is cut off. A model that thinks would spend that little on thought and be paid
//! twice for each step, so it starts with the most.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use reach_shared::model::message::ModelReply;
use reach_shared::text;
use reach_shared::topology::{Model, Provider};

const ROOMS: [u32; 3] = [500, 2000, 8000];
const LARGEST: usize = ROOMS.len() - 1;

/// A model with one of these in its name may think without being told to.
const THINKING_FAMILIES: [&str; 17] = [
    "claude-fable",
    "claude-opus-5",
    "claude-sonnet-5",
    "gpt-5",
    "gpt-6",
    "gpt-oss",
    "gemini",
    "deepseek",
    "kimi",
    "glm",
    "qwen3",
    "qwq",
    "grok",
    "magistral",
    "minimax",
    "think",
    "reason",
];

/// The same for the start of a name. These are too short to be looked for anywhere in it.
const THINKING_PREFIXES: [&str; 3] = ["o1", "o3", "o4"];

/// A reply that is counted as this many tokens more than it has bytes has thought in secret.
const HIDDEN_TOKENS: u64 = 200;

/// The room at which one model's requests start. All its requests share it, and it only grows.
pub(super) struct LeastRoom(AtomicUsize);

impl LeastRoom {
    pub(super) fn of(settings: &Model) -> Self {
        let index = if is_known_to_think(settings) {
            LARGEST
        } else {
            0
        };
        Self(AtomicUsize::new(index))
    }

    /// Notes whether a reply shows that the model thinks, whether or not it was cut off.
    pub(super) fn learn_from(&self, reply: &ModelReply) {
        let calls = reply.calls.iter();
        let call_bytes = calls.map(|call| call.name.len() + call.arguments.len());
        let visible_bytes = (reply.text.len() + call_bytes.sum::<usize>()) as u64;
        let has_thought = !reply.reasoning.is_empty()
            || reply.usage.output_tokens > visible_bytes + HIDDEN_TOKENS
            || (reply.cut && visible_bytes == 0);
        if has_thought {
            self.0.store(LARGEST, Relaxed);
        }
    }
}

fn is_known_to_think(settings: &Model) -> bool {
    if settings.provider.protocol().is_none() {
        return false;
    }
    let name = settings.model.to_lowercase();
    let own_name = name.rsplit('/').next().unwrap_or_default();
    let is_about_thinking = |key: &String| key.contains("think") || key.contains("reason");
    matches!(
        settings.provider,
        Provider::Deepseek | Provider::Gemini | Provider::Glm | Provider::Kimi
    ) || THINKING_FAMILIES.iter().any(|family| name.contains(family))
        || THINKING_PREFIXES
            .iter()
            .any(|start| own_name.starts_with(start))
        || settings.extra_body.keys().any(is_about_thinking)
}

/// The room of one request to one model.
pub(super) struct Room {
    /// The table's own `max_tokens`, which is never departed from.
    configured: Option<u32>,
    index: usize,
    /// The index of the largest room that the server has not refused.
    ceiling: usize,
}

impl Room {
    pub(super) fn new(settings: &Model) -> Self {
        Self {
            configured: settings.max_tokens.map(Into::into),
            index: 0,
            ceiling: LARGEST,
        }
    }

    pub(super) fn tokens(&self) -> u32 {
        self.configured.unwrap_or(ROOMS[self.index])
    }

    /// Takes up what is known of the model by now.
    pub(super) fn raise_to(&mut self, least: &LeastRoom) {
        self.index = self.index.max(least.0.load(Relaxed)).min(self.ceiling);
    }

    /// Allows a longer reply, and says whether that was possible.
    pub(super) fn grow(&mut self) -> bool {
        if self.configured.is_some() || self.index == self.ceiling {
            return false;
        }
        self.index += 1;
        true
    }

    /// Asks for less if a `refusal` blames the room, and says whether it did.
    ///
    /// A model may have a lower limit, and some servers want the prompt and the whole room to fit
    /// the context. Either way they name the parameter or quote its value.
    pub(super) fn shrink_for(&mut self, refusal: &str) -> bool {
        let names = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        let is_blamed = names.iter().any(|name| refusal.contains(name))
            || text::contains_whole(refusal, &self.tokens().to_string());
        if !is_blamed || self.configured.is_some() || self.index == 0 {
            return false;
        }
        self.index -= 1;
        self.ceiling = self.index;
        true
    }
}
