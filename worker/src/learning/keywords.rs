//! Turns text into the terms by which cards are indexed and searched. Memories have these and
//! [more](super::memory_terms).
//!
//! Words are reduced to their English stems. Chinese has no spaces, so it is cut into overlapping
//! pairs of characters. Terms are stored, so a change here hides what was indexed before it.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_segmentation::UnicodeSegmentation;

/// A longer text is searched for by its start.
pub(crate) const QUERY_CHARS: usize = 2000;

/// The words that are too common to find anything by.
const STOP_WORDS: &str = "a about an and any are as at be been but by can could did do does for \
    from had has have he how i if in is it its me my of on or our please she should so that the \
    their them then there these they this to us was we were what when where which who why will \
    with would you your";

/// Whether a character belongs to a script that is written without spaces.
fn is_ideograph(c: char) -> bool {
    matches!(
        c,
        '\u{3040}'..='\u{309f}' // Hiragana
            | '\u{3400}'..='\u{9fff}' // CJK Unified Ideographs, with extension A
            | '\u{f900}'..='\u{faff}' // CJK Compatibility Ideographs
            | '\u{20000}'..='\u{323af}' // The later extensions
    )
}

fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop_word| stop_word == word)
}

/// The terms of a text, in order: the stems of its words, without the commonest.
pub fn terms(text: &str) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let chars: Vec<char> = text.to_lowercase().chars().collect();
    let mut terms = Vec::new();
    for stretch in chars.chunk_by(|a, b| is_ideograph(*a) == is_ideograph(*b)) {
        if is_ideograph(stretch[0]) {
            // A character that stands alone is a term too.
            let width = stretch.len().min(2);
            terms.extend(stretch.windows(width).map(String::from_iter));
        } else {
            // `new_users` should find "new users".
            let stretch = String::from_iter(stretch).replace('_', " ");
            for word in stretch.unicode_words() {
                if !is_stop_word(word) {
                    terms.push(stemmer.stem(word).into_owned());
                }
            }
        }
    }
    terms
}

/// The first sentences of a text.
pub fn sentences(text: &str, most: usize) -> String {
    text.trim()
        .split_sentence_bounds()
        .take(most)
        .collect::<String>()
        .trim_end()
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_stemmed_and_chinese_is_paired() {
        assert_eq!(
            terms("How do you ship my Orders? new_users"),
            ["ship", "order", "new", "user"]
        );
        assert_eq!(
            terms("请发顺丰，A-1退"),
            ["请发", "发顺", "顺丰", "1", "退"]
        );
    }

    #[test]
    fn a_decimal_point_ends_no_sentence() {
        assert_eq!(
            sentences("It fell 3.5%. Ads stopped. More.", 2),
            "It fell 3.5%. Ads stopped."
        );
        assert_eq!(
            sentences("下降了。广告停了。还有。", 2),
            "下降了。广告停了。"
        );
    }
}
