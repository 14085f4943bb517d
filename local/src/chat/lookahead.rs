//! Saves passes through the model by guessing how a reply goes on.
//!
//! A pass spends its time fetching the weights, so one with a few tokens costs little more than one
//! with a single token. Replies often repeat their prompt: the JSON of an example, an order number,
//! a product's name. So each pass also reads what followed the latest tokens when they last
//! occurred. If the model then picks those very tokens, their states are already there. Every token
//! is still picked from the model's own scores, so a guess never changes a reply.

use std::time::Instant;

use llguidance::Matcher;

use super::prefixes::common_length;
use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::llama::forward::Llama;
use crate::llama::sequence::Sequence;

/// The fewest tokens that must have occurred before. What follows fewer is seldom the same.
const MIN_MATCH: usize = 2;
/// The most tokens in a guess. A wrong one then adds less than a pass's time.
const MAX_GUESS: usize = 6;

/// Scores the next token of a text that grows, and reads ahead of it.
pub(super) struct Lookahead<'a> {
    llama: &'a Llama,
    /// What the model has read, which may end in a guess.
    sequence: &'a mut Sequence,
    /// The hidden states of the last tokens of `sequence`.
    states: Vec<Vec<f32>>,
    /// How often the model had to read.
    pub passes: usize,
    /// When the prompt had been read.
    pub first_pass_ended: Option<Instant>,
}

impl<'a> Lookahead<'a> {
    pub(super) fn new(llama: &'a Llama, sequence: &'a mut Sequence) -> Self {
        Self {
            llama,
            sequence,
            states: Vec::new(),
            passes: 0,
            first_pass_ended: None,
        }
    }

    /// The scores of the token after `text`, which is longer with each call. `grammar` has taken
    /// all of the reply in it.
    pub(super) fn logits(
        &mut self,
        text: &[u32],
        grammar: &mut Matcher,
        caller: &Caller,
    ) -> Result<Vec<f32>> {
        if !self.sequence.tokens.starts_with(text) {
            self.forget_wrong_guess(text);
            let guess = guess(text);
            let allowed = grammar.validate_tokens(guess).map_err(Error::internal)?;
            let unread = [&text[self.sequence.tokens.len()..], &guess[..allowed]].concat();
            self.states = self
                .llama
                .feed(self.sequence, &unread, allowed + 1, caller)?;
            self.passes += 1;
            self.first_pass_ended.get_or_insert_with(Instant::now);
        }
        let read_ahead = self.sequence.tokens.len() - text.len();
        let state = &self.states[self.states.len() - 1 - read_ahead];
        self.llama.logits(state)
    }

    /// Leaves only a start of `text` in the sequence.
    pub(super) fn forget_wrong_guess(&mut self, text: &[u32]) {
        let right = common_length(&self.sequence.tokens, text);
        self.sequence.truncate(right);
    }
}

/// What followed the longest earlier occurrence of the end of `text`. The longer that occurrence
/// is, the more is guessed.
fn guess(text: &[u32]) -> &[u32] {
    let mut best_length = 0;
    let mut best_end = 0;
    for end in 1..text.len() {
        let backwards = text[..end].iter().rev().zip(text.iter().rev());
        let compared = backwards.take(4 * MAX_GUESS);
        let length = compared.take_while(|(a, b)| a == b).count();
        if length >= best_length {
            best_length = length;
            best_end = end;
        }
    }
    if best_length < MIN_MATCH {
        return &[];
    }
    let following = &text[best_end..];
    &following[..following.len().min(best_length).min(MAX_GUESS)]
}

#[cfg(test)]
mod tests {
    use super::guess;

    #[test]
    fn a_guess_is_what_followed_the_longest_match() {
        assert_eq!(guess(&[1, 2, 3, 4, 5, 6, 7, 2, 3, 9, 1, 2, 3]), [4, 5, 6]);
        assert_eq!(guess(&[1, 2, 3, 4, 2]), [0; 0]);
        assert_eq!(guess(&[7, 7, 7]), [7]);
    }
}
