//! A loaded chat model: how it begins a reply, and what it keeps of one.

use std::sync::Arc;

use llguidance::toktrie::TokEnv;
use reach_shared::model::message::{ModelReply, ModelRequest};

use super::generation::{Generation, Stage};
use super::grammar::{Calls, Grammars};
use super::prefixes::{RecentSequences, SavedPrefixes};
use super::reply::parse_reply;
use super::sampling::Sampling;
use super::vocabulary::{Prompt, Vocabulary};
use crate::error::{Error, Result};
use crate::llama::forward::Llama;
use crate::math::sequence::Sequence;

/// A chat model with all that it needs to reply.
pub(crate) struct Engine {
    pub llama: Llama,
    pub vocabulary: Arc<Vocabulary>,
    pub grammars: Grammars,
    recent: RecentSequences,
    saved: SavedPrefixes,
}

impl Engine {
    pub(crate) fn new(
        llama: Llama,
        vocabulary: Vocabulary,
        recent: RecentSequences,
        saved: SavedPrefixes,
    ) -> Result<Self> {
        let vocabulary = Arc::new(vocabulary);
        let wording = &vocabulary.wording;
        let grammars = Grammars::new(
            &(vocabulary.clone() as TokEnv),
            wording.calls,
            &wording.controls,
        )?;
        Ok(Self {
            llama,
            vocabulary,
            grammars,
            recent,
            saved,
        })
    }

    /// Begins a reply, from as much of its prompt as is already computed.
    pub(crate) fn begin(
        &self,
        request: &ModelRequest,
        calls: Calls,
        mut sampling: Sampling,
    ) -> Result<Generation> {
        let prompt = self.vocabulary.prompt(request)?;
        sampling.max_tokens = sampling.max_tokens.min(self.room_after(&prompt)?);
        let grammar = self.grammars.matcher(request, calls)?;
        let sequence = self.longest_known_prefix(&prompt);
        let end_of_turn = self.vocabulary.end_of_turn;
        Ok(Generation::new(
            prompt,
            sequence,
            grammar,
            sampling,
            end_of_turn,
        ))
    }

    /// The tokens that the context has left for a reply. It is an error if there are none.
    fn room_after(&self, prompt: &Prompt) -> Result<usize> {
        let limit = self.llama.config.max_position_embeddings;
        let tokens = prompt.tokens.len();
        if tokens >= limit {
            return Err(Error::ContextOverflow { tokens, limit });
        }
        Ok(limit - tokens)
    }

    /// The longest start of the prompt that is already computed, in memory or on disk.
    ///
    /// It never includes the last token. The scores after that one are needed, and are not kept.
    pub(crate) fn longest_known_prefix(&self, prompt: &Prompt) -> Sequence {
        let empty = || self.llama.config.empty_sequence();
        let all_but_last = &prompt.tokens[..prompt.tokens.len() - 1];
        let in_memory = self.recent.longest(all_but_last).unwrap_or_else(empty);
        if in_memory.tokens.len() >= prompt.fixed_length {
            return in_memory;
        }
        let on_disk = self.saved.load(prompt.fixed_tokens(), empty());
        on_disk.unwrap_or(in_memory)
    }

    /// Keeps the fixed part of a prompt that has been read so far, for other requests and processes.
    pub(super) fn keep_fixed_part(&mut self, generation: &Generation) {
        let fixed = generation.prompt.fixed_tokens();
        // What follows the fixed tokens is a customer's, and never reaches the disk.
        let prefix = generation.sequence.prefix(fixed.len());
        if !fixed.is_empty() && !self.saved.touch(fixed) {
            self.saved.save(&prefix);
        }
        self.recent.keep(prefix);
    }

    /// Keeps what the model has read for a reply, so that the task's next step starts further on.
    /// So does the retry of a reply that took too long.
    pub(super) fn keep(&mut self, mut generation: Generation) {
        generation.forget_wrong_guess();
        self.recent.keep(generation.sequence);
    }

    /// Reads a reply that has ended.
    pub(super) fn read_reply(
        &self,
        request: &ModelRequest,
        generation: &Generation,
        stage: Stage,
    ) -> ModelReply {
        let tokens = generation.reply();
        let text = self.vocabulary.text(tokens);
        let format = self.vocabulary.wording.calls;
        let reply = parse_reply(request, format, &text, stage == Stage::Cut);
        reply.with_usage(generation.prompt.tokens.len() as u64, tokens.len() as u64)
    }
}
