//! A loaded chat model, and the steps by which it answers one request.

use std::sync::Arc;
use std::time::Instant;

use llguidance::Matcher;
use llguidance::toktrie::TokEnv;
use reach_shared::model::message::{ModelReply, ModelRequest};

use super::grammar::{Calls, Grammars};
use super::lookahead::Lookahead;
use super::prefixes::{RecentSequences, SavedPrefixes};
use super::reply::{only_repeats, parse_reply};
use super::sampling::{Sampling, pick};
use super::vocabulary::{Prompt, Vocabulary};
use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::llama::forward::Llama;
use crate::llama::sequence::Sequence;

/// A chat model with all that it needs to reply.
pub(crate) struct Engine {
    pub llama: Llama,
    pub vocabulary: Arc<Vocabulary>,
    pub grammars: Grammars,
    recent: RecentSequences,
    saved: SavedPrefixes,
}

/// The tokens of a reply, and what they took.
pub(crate) struct Generated {
    pub tokens: Vec<u32>,
    /// Whether the reply was stopped at its limit.
    cut: bool,
    /// How often the model had to read, counting once for the prompt.
    pub passes: usize,
    prompt_read: Instant,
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

    /// Replies to a request. A reply that only repeats this turn's calls is replaced by an answer.
    pub(crate) fn complete(
        &mut self,
        request: &ModelRequest,
        sampling: Sampling,
        caller: &Caller,
    ) -> Result<ModelReply> {
        let first = self.reply(request, Calls::Allowed, sampling, caller)?;
        if !only_repeats(request, &first) {
            return Ok(first);
        }
        let mut answer = self.reply(request, Calls::Forbidden, sampling, caller)?;
        answer.usage.output_tokens += first.usage.output_tokens;
        Ok(answer)
    }

    fn reply(
        &mut self,
        request: &ModelRequest,
        calls: Calls,
        mut sampling: Sampling,
        caller: &Caller,
    ) -> Result<ModelReply> {
        let started = Instant::now();
        let prompt = self.vocabulary.prompt(request)?;
        sampling.max_tokens = sampling.max_tokens.min(self.room_after(&prompt)?);
        let matcher = self.grammars.matcher(request, calls)?;

        let mut sequence = self.longest_known_prefix(&prompt);
        let cached_tokens = sequence.tokens.len();
        let outcome = self
            .read_fixed_part(&mut sequence, &prompt, caller)
            .and_then(|()| self.generate(&mut sequence, &prompt, matcher, sampling, caller));
        // The sequence is kept even after a timeout, so that the retry starts further on.
        self.recent.keep(sequence);
        let generated = outcome?;

        tracing::debug!(
            prompt_tokens = prompt.tokens.len(),
            cached_tokens,
            generated_tokens = generated.tokens.len(),
            passes = generated.passes,
            prompt_ms = (generated.prompt_read - started).as_millis(),
            generate_ms = generated.prompt_read.elapsed().as_millis(),
            "the local model replied"
        );
        let text = self.vocabulary.text(&generated.tokens);
        let reply = parse_reply(request, self.vocabulary.wording.calls, &text, generated.cut);
        Ok(reply.with_usage(prompt.tokens.len() as u64, generated.tokens.len() as u64))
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
    /// It never includes the last token. That one's hidden state is needed, and is not kept.
    pub(crate) fn longest_known_prefix(&self, prompt: &Prompt) -> Sequence {
        let empty = || Sequence::new(&self.llama.config);
        let all_but_last = &prompt.tokens[..prompt.tokens.len() - 1];
        let in_memory = self.recent.longest(all_but_last).unwrap_or_else(empty);
        if in_memory.tokens.len() >= prompt.fixed_length {
            return in_memory;
        }
        let on_disk = self.saved.load(prompt.fixed_tokens(), empty());
        on_disk.unwrap_or(in_memory)
    }

    /// Feeds the model what `sequence` lacks of the prompt's fixed part, and saves that part.
    fn read_fixed_part(
        &self,
        sequence: &mut Sequence,
        prompt: &Prompt,
        caller: &Caller,
    ) -> Result<()> {
        let fixed = prompt.fixed_tokens();
        if sequence.tokens.len() < fixed.len() {
            let unread = &fixed[sequence.tokens.len()..];
            self.llama.feed(sequence, unread, 0, caller)?;
        }
        // What follows the fixed tokens is a customer's, and never reaches the disk.
        if !fixed.is_empty() && !self.saved.touch(fixed) {
            self.saved.save(&sequence.prefix(fixed.len()));
        }
        Ok(())
    }

    /// Reads the rest of the prompt, of which `sequence` holds a start, and writes the reply.
    ///
    /// The model is asked only where the grammar leaves a choice. What the grammar forces is read
    /// in one batch with the tokens before it, which is much faster.
    pub(crate) fn generate(
        &self,
        sequence: &mut Sequence,
        prompt: &Prompt,
        mut matcher: Matcher,
        sampling: Sampling,
        caller: &Caller,
    ) -> Result<Generated> {
        let mut random = fastrand::Rng::new();
        let mut model = Lookahead::new(&self.llama, sequence);
        let mut text = prompt.tokens.clone();
        let limit = text.len() + sampling.max_tokens;
        let cut = loop {
            text.extend(matcher.consume_ff_tokens());
            if let Some(error) = matcher.get_error() {
                return Err(Error::Internal(error));
            }
            if matcher.is_stopped() && text.len() <= limit {
                break false;
            }
            if text.len() >= limit {
                text.truncate(limit);
                break true;
            }

            let allowed = matcher.compute_mask_or_eos().map_err(Error::internal)?;
            let token = match allowed.first_bit_set() {
                Some(only) if allowed.num_set() == 1 => only as u32,
                _ => {
                    let logits = model.logits(&text, &mut matcher, caller)?;
                    pick(&logits, &allowed, sampling.temperature, &mut random)?
                }
            };
            if token == self.vocabulary.end_of_turn {
                break false;
            }
            matcher.consume_token(token).map_err(Error::internal)?;
            text.push(token);
        };
        model.forget_wrong_guess(&text);
        Ok(Generated {
            tokens: text.split_off(prompt.tokens.len()),
            cut,
            passes: model.passes,
            prompt_read: model.first_pass_ended.unwrap_or_else(Instant::now),
        })
    }
}
