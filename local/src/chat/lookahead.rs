//! Saves passes through the model by guessing how a reply goes on.
//!
//! A pass spends its time fetching the weights, so one with a few tokens costs little more than one
//! with a single token. Replies often repeat their prompt: the JSON of an example, an order number,
//! a product's name. So each pass also reads what followed the latest tokens when they last
//! occurred. If the model then picks those very tokens, their scores are already there. Every token
//! is still picked from the model's own scores, so a guess never changes a reply.

/// The fewest tokens that must have occurred before. What follows fewer is seldom the same.
const MIN_MATCH: usize = 2;
/// The most tokens in a guess. A wrong one then adds less than a pass's time.
const MAX_GUESS: usize = 6;

/// What followed the longest earlier occurrence of the end of `text`. The longer that occurrence
/// is, the more is guessed.
pub(super) fn guess(text: &[u32]) -> &[u32] {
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
