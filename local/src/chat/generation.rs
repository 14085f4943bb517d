//! One reply while it is being written.
//!
//! It never runs the model itself. It says which tokens it needs read, and is handed their scores,
//! so that several replies can share a pass.
//!
//! The model is asked only where the grammar leaves a choice. What the grammar forces is read
//! together with the tokens before it, which is much faster.

use llguidance::Matcher;
use llguidance::toktrie::SimpleVob;

use super::lookahead::guess;
use super::prefixes::common_length;
use super::sampling::{Sampling, pick};
use super::vocabulary::Prompt;
use crate::error::{Error, Result};
use crate::llama::forward::Part;
use crate::math::sequence::Sequence;

/// How far a reply has got.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    /// The model must read more before it can go on.
    Waiting,
    Whole,
    /// It was stopped at its limit.
    Cut,
}

/// A prompt and its reply so far.
pub(crate) struct Generation {
    pub prompt: Prompt,
    /// What the model has read, which may end in a guess.
    pub sequence: Sequence,
    /// How often the reply had to wait for the model, counting once for the prompt.
    pub passes: usize,
    /// The prompt, and the reply so far.
    text: Vec<u32>,
    /// It has taken all of the reply so far.
    grammar: Matcher,
    /// The tokens that the grammar allows next, kept while the model reads.
    allowed: Option<SimpleVob>,
    /// What the model has yet to read: the rest of the text, and then a guess.
    unread: Vec<u32>,
    /// The scores of the token after the text as it was at the last wait, and of those after each
    /// token of the guess.
    scores: Vec<Vec<f32>>,
    sampling: Sampling,
    end_of_turn: u32,
    random: fastrand::Rng,
}

impl Generation {
    /// `sequence` holds a start of the prompt, without its last token.
    pub(super) fn new(
        prompt: Prompt,
        sequence: Sequence,
        grammar: Matcher,
        sampling: Sampling,
        end_of_turn: u32,
    ) -> Self {
        Self {
            text: prompt.tokens.clone(),
            prompt,
            sequence,
            passes: 0,
            grammar,
            allowed: None,
            unread: Vec::new(),
            scores: Vec::new(),
            sampling,
            end_of_turn,
            random: fastrand::Rng::new(),
        }
    }

    /// The tokens of the reply so far.
    pub(crate) fn reply(&self) -> &[u32] {
        &self.text[self.prompt.tokens.len()..]
    }

    /// How many tokens the model has yet to read.
    pub(super) fn unread(&self) -> usize {
        self.unread.len()
    }

    /// What it reads in a pass that has room for `most` of its tokens.
    pub(crate) fn part(&mut self, most: usize) -> Part<'_> {
        let count = most.min(self.unread.len());
        let end = self.sequence.tokens.len() + count;
        Part {
            tokens: self.unread[..count].into(),
            wanted: (end + 1).saturating_sub(self.text.len()).min(count),
            sequence: &mut self.sequence,
        }
    }

    /// Notes that the model has read a part of `count` tokens, and given these scores.
    pub(crate) fn take_scores(&mut self, count: usize, scores: Vec<Vec<f32>>) {
        self.unread.drain(..count);
        self.scores.extend(scores);
    }

    /// Writes as far as it can without the model.
    pub(crate) fn advance(&mut self) -> Result<Stage> {
        let limit = self.prompt.tokens.len() + self.sampling.max_tokens;
        while self.unread.is_empty() {
            let allowed = match self.allowed.take() {
                Some(allowed) => allowed,
                None => {
                    self.text.extend(self.grammar.consume_ff_tokens());
                    if let Some(error) = self.grammar.get_error() {
                        return Err(Error::Internal(error));
                    }
                    if self.grammar.is_stopped() && self.text.len() <= limit {
                        return Ok(Stage::Whole);
                    }
                    if self.text.len() >= limit {
                        self.text.truncate(limit);
                        return Ok(Stage::Cut);
                    }
                    self.grammar
                        .compute_mask_or_eos()
                        .map_err(Error::internal)?
                }
            };
            let Some(token) = self.choose(&allowed)? else {
                self.allowed = Some(allowed);
                self.ask_for_scores()?;
                continue;
            };
            if token == self.end_of_turn {
                return Ok(Stage::Whole);
            }
            self.grammar.consume_token(token).map_err(Error::internal)?;
            self.text.push(token);
        }
        Ok(Stage::Waiting)
    }

    /// The next token, or `None` if the model has not scored it.
    fn choose(&mut self, allowed: &SimpleVob) -> Result<Option<u32>> {
        if allowed.num_set() == 1 {
            return Ok(allowed.first_bit_set().map(|only| only as u32));
        }
        if !self.sequence.tokens.starts_with(&self.text) {
            return Ok(None);
        }
        let read_ahead = self.sequence.tokens.len() - self.text.len();
        let scores = &self.scores[self.scores.len() - 1 - read_ahead];
        pick(scores, allowed, self.sampling.temperature, &mut self.random).map(Some)
    }

    fn ask_for_scores(&mut self) -> Result<()> {
        self.forget_wrong_guess();
        let guess = guess(&self.text);
        let validated = self.grammar.validate_tokens(guess);
        let allowed = validated.map_err(Error::internal)?;
        self.unread = [&self.text[self.sequence.tokens.len()..], &guess[..allowed]].concat();
        self.scores.clear();
        self.passes += 1;
        Ok(())
    }

    /// Leaves only a start of the text in the sequence.
    pub(super) fn forget_wrong_guess(&mut self) {
        let right = common_length(&self.sequence.tokens, &self.text);
        self.sequence.truncate(right);
    }
}
