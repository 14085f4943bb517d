//! Splits text into sentences, in any language.

use unicode_segmentation::UnicodeSegmentation;

/// A shorter sentence is most likely an abbreviation or a list's number, so it joins the next.
const MIN_SENTENCE_BYTES: usize = 12;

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

#[cfg(test)]
mod tests {
    use super::*;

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
