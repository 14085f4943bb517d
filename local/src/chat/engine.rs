//! A loaded chat model, and the steps by which it answers one request.

use std::sync::Arc;
use std::time::Instant;

use llguidance::Matcher;
use llguidance::toktrie::TokEnv;
use reach_shared::model::message::{ModelReply, ModelRequest};
use reach_shared::model::text_calls::{self, Role};

use super::grammar::{Calls, Grammars};
use super::prefixes::{RecentSequences, SavedPrefixes};
use super::reply::{only_repeats, parse_reply};
use super::sampling::{Sampling, pick};
use super::vocabulary::Vocabulary;
use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::llama::forward::Llama;
use crate::llama::sequence::Sequence;

/// A chat model with all that it needs to reply.
pub(crate) struct Engine {
    pub llama: Llama,
    pub vocabulary: Arc<Vocabulary>,
    grammars: Grammars,
    recent: RecentSequences,
    saved: SavedPrefixes,
}

/// A request as tokens. It ends where the model's reply begins.
pub(crate) struct Prompt {
    pub tokens: Vec<u32>,
    /// How many of the tokens are the same in every run: the instructions, tools and examples.
    pub fixed_length: usize,
}

impl Prompt {
    fn fixed_tokens(&self) -> &[u32] {
        &self.tokens[..self.fixed_length]
    }
}

/// The tokens of a reply.
struct Generated {
    tokens: Vec<u32>,
    /// Whether the reply was stopped at its limit.
    cut: bool,
}

impl Engine {
    pub(crate) fn new(
        llama: Llama,
        vocabulary: Vocabulary,
        recent: RecentSequences,
        saved: SavedPrefixes,
    ) -> Result<Self> {
        let vocabulary = Arc::new(vocabulary);
        let grammars = Grammars::new(&(vocabulary.clone() as TokEnv))?;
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
        let prompt = self.tokenize(request)?;
        sampling.max_tokens = sampling.max_tokens.min(self.room_after(&prompt)?);
        let matcher = self.grammars.matcher(request, calls)?;

        let mut sequence = self.longest_known_prefix(&prompt);
        let cached_tokens = sequence.tokens.len();
        let state = self.read_prompt(&mut sequence, &prompt, caller);
        let prompt_time = started.elapsed();
        let generated =
            state.and_then(|state| self.generate(&mut sequence, state, matcher, sampling, caller));
        // The sequence is kept even after a timeout, so that the retry starts further on.
        self.recent.keep(sequence);
        let Generated { tokens, cut } = generated?;

        tracing::debug!(
            prompt_tokens = prompt.tokens.len(),
            cached_tokens,
            generated_tokens = tokens.len(),
            prompt_ms = prompt_time.as_millis(),
            generate_ms = (started.elapsed() - prompt_time).as_millis(),
            "the local model replied"
        );
        let reply = parse_reply(request, &self.vocabulary.text(&tokens), cut);
        Ok(reply.with_usage(prompt.tokens.len() as u64, tokens.len() as u64))
    }

    /// The model's own chat template drops tools, so the prompt is worded by [`text_calls`].
    fn tokenize(&self, request: &ModelRequest) -> Result<Prompt> {
        let vocabulary = &self.vocabulary;
        let mut tokens = vocabulary.opening.clone();
        vocabulary.push_turns(&text_calls::fixed_turns(request), &mut tokens)?;
        let fixed_length = tokens.len();
        vocabulary.push_turns(&text_calls::run_turns(request), &mut tokens)?;
        vocabulary.open_turn(Role::Assistant, "", &mut tokens)?;
        Ok(Prompt {
            tokens,
            fixed_length,
        })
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

    /// Feeds the model what `sequence` lacks of the prompt, and returns the last hidden state.
    fn read_prompt(
        &self,
        sequence: &mut Sequence,
        prompt: &Prompt,
        caller: &Caller,
    ) -> Result<Vec<f32>> {
        let fixed = prompt.fixed_tokens();
        if sequence.tokens.len() < fixed.len() {
            let unread = &fixed[sequence.tokens.len()..];
            self.llama.feed(sequence, unread, caller)?;
        }
        // What follows the fixed tokens is a customer's, and never reaches the disk.
        if !fixed.is_empty() && !self.saved.touch(fixed) {
            self.saved.save(&sequence.prefix(fixed.len()));
        }
        let unread = &prompt.tokens[sequence.tokens.len()..];
        self.llama.feed(sequence, unread, caller)
    }

    /// Writes the reply, starting from the hidden `state` of the prompt's last token.
    fn generate(
        &self,
        sequence: &mut Sequence,
        mut state: Vec<f32>,
        mut matcher: Matcher,
        sampling: Sampling,
        caller: &Caller,
    ) -> Result<Generated> {
        let mut random = fastrand::Rng::new();
        let mut tokens = Vec::new();
        // This many of `tokens` have been fed to the model.
        let mut fed = 0;
        loop {
            // Text that the grammar forces is not picked. It is fed in one batch with the token
            // before it, which is much faster.
            tokens.extend(matcher.consume_ff_tokens());
            if let Some(error) = matcher.get_error() {
                return Err(Error::Internal(error));
            }
            if matcher.is_stopped() && tokens.len() <= sampling.max_tokens {
                return Ok(Generated { tokens, cut: false });
            }
            if tokens.len() >= sampling.max_tokens {
                tokens.truncate(sampling.max_tokens);
                return Ok(Generated { tokens, cut: true });
            }

            if fed < tokens.len() {
                state = self.llama.feed(sequence, &tokens[fed..], caller)?;
                fed = tokens.len();
            }
            let allowed = matcher.compute_mask_or_eos().map_err(Error::internal)?;
            let logits = self.llama.logits(&state)?;
            let token = pick(&logits, &allowed, sampling.temperature, &mut random)?;
            if token == self.vocabulary.end_of_turn {
                return Ok(Generated { tokens, cut: false });
            }
            matcher.consume_token(token).map_err(Error::internal)?;
            tokens.push(token);
        }
    }
}
