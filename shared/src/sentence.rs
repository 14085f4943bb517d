//! Splits text into sentences, in any language, and finds those that a quote repeats.

use std::collections::HashSet;

use unicode_segmentation::UnicodeSegmentation;

use crate::text::fold;

/// A shorter sentence is most likely an abbreviation or a list's number, so it joins the next.
const MIN_SENTENCE_BYTES: usize = 12;

/// A sentence must have this share of a quote's words. A model drops and changes some as it copies.
const LEAST_SHARE_QUOTED: f64 = 0.6;

/// Each is compared with the whole text, so a longer quote is read only this far.
const MOST_SENTENCES_QUOTED: usize = 8;

/// The sentences of a text. The end of a line ends one too.
pub fn sentences(text: &str) -> Vec<&str> {
    let mut sentences = Vec::new();
    let mut start = 0;
    for (at, piece) in text.split_sentence_bound_indices() {
        let end = at + piece.len();
        let sentence = text[start..end].trim();
        if sentence.len() >= MIN_SENTENCE_BYTES || end == text.len() {
            if sentence.contains(char::is_alphanumeric) {
                sentences.push(sentence);
            }
            start = end;
        }
    }
    sentences
}

/// The sentences of `text` that `quote` repeats, exactly or nearly, in the order of the quote.
pub fn quoted<'a>(text: &'a str, quote: &str) -> Vec<&'a str> {
    let originals = sentences(text);
    let words_of_originals: Vec<_> = originals.iter().map(|one| words(one)).collect();
    let mut found = Vec::new();
    for copy in sentences(quote).into_iter().take(MOST_SENTENCES_QUOTED) {
        if let Some(index) = closest(&words(copy), &words_of_originals)
            && !found.contains(&originals[index])
        {
            found.push(originals[index]);
        }
    }
    found
}

/// The index of the original that has most of a copy's words, if it has enough. Of two that have as
/// many, it is the one with fewer other words.
fn closest(copy: &HashSet<String>, originals: &[HashSet<String>]) -> Option<usize> {
    let mut best = 0;
    let mut most_shared = 0;
    for (index, original) in originals.iter().enumerate() {
        let shared = original.intersection(copy).count();
        let is_shorter = original.len() < originals[best].len();
        if shared > most_shared || (shared == most_shared && is_shorter) {
            best = index;
            most_shared = shared;
        }
    }
    let share = most_shared as f64 / copy.len() as f64;
    (share >= LEAST_SHARE_QUOTED).then_some(best)
}

/// The different words of a sentence. Each Chinese character counts as one.
fn words(sentence: &str) -> HashSet<String> {
    sentence.unicode_words().map(fold).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_gives_the_texts_own_sentences_or_none() {
        let card = "It reaches a bank card within 7 working days.";
        let labels = "Return labels are not free.";
        let points = "每 500 积分可以抵 5 元。";
        let text = format!("A refund is made at once. {card} {labels}\n积分一年有效。{points}");
        let cases = [
            (card, vec![card]),
            ("within 7 WORKING days", vec![card]),
            (
                "The refund reaches a bank card within 9 working days",
                vec![card],
            ),
            ("Return labels are free.", vec![labels]),
            ("每500积分可以抵扣5元", vec![points]),
            (&format!("{labels} {card} {labels}"), vec![labels, card]),
            ("We offer a discount for students.", vec![]),
            ("", vec![]),
        ];
        for (quote, expected) in cases {
            assert_eq!(quoted(&text, quote), expected, "{quote}");
        }
        assert!(quoted("", card).is_empty());
    }

    #[test]
    fn an_abbreviation_or_a_decimal_point_ends_no_sentence() {
        assert_eq!(
            sentences("1. A label costs 4.50. Print it.\n退货免运费。请保留包装。\n--"),
            [
                "1. A label costs 4.50.",
                "Print it.\n退货免运费。",
                "请保留包装。"
            ]
        );
    }
}
