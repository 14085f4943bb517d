//! What the runtime needs to know about people's text.
//!
//! A word here is a longest run of ASCII letters and digits, joined by inner `-`, `_`, `.` or `@`.
//! So an order number, a price and an email address are one word each, also in the middle of a
//! Chinese sentence. The last functions find the name that someone meant to type.

use std::ops::RangeInclusive;

use unicode_normalization::UnicodeNormalization;

/// The characters that are part of a word where a letter or digit stands on both sides.
const JOINERS: &[u8] = b"-_.@";

/// The accents of Latin, Greek and Cyrillic letters. Other scripts' marks tell words apart.
const ACCENTS: RangeInclusive<char> = '\u{300}'..='\u{36f}';

/// From this similarity on, between 0 and 1, a known name is taken for the one that was meant.
const LIKELY_MEANT: f64 = 0.6;

/// A longer list of names would bury the error that it belongs to.
const MOST_NAMES_LISTED: usize = 40;

/// The words of a name such as `refund_amount` or `PaymentFailed`, in lower case.
pub fn words_of_name(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_a_small_letter = false;
    for letter in name.chars() {
        if follows_a_small_letter && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
        follows_a_small_letter = letter.is_lowercase();
    }
    let words = spaced.split(['_', '-', '.', ' ']);
    words.map(String::from).collect()
}

/// The words of a text, in order.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let rest = &text.as_bytes()[end..];
        let start = end + rest.iter().position(u8::is_ascii_alphanumeric)?;
        end = start + 1;
        while inside_word(text, end) {
            end += 1;
        }
        Some(&text[start..end])
    })
}

/// Whether cutting a text before byte `at` would split a word.
fn inside_word(text: &str, at: usize) -> bool {
    let (before, after) = text.as_bytes().split_at(at);
    let is_letter = u8::is_ascii_alphanumeric;
    let is_joiner = |byte| JOINERS.contains(byte);
    match (before, after) {
        ([.., a], [b, ..]) if is_letter(a) && is_letter(b) => true,
        ([.., a], [joiner, b, ..]) if is_joiner(joiner) => is_letter(a) && is_letter(b),
        ([.., a, joiner], [b, ..]) if is_joiner(joiner) => is_letter(a) && is_letter(b),
        _ => false,
    }
}

/// Whether `value` occurs in `text` without starting or ending in the middle of a word.
pub fn contains_whole(text: &str, value: &str) -> bool {
    let is_whole = |at| !inside_word(text, at) && !inside_word(text, at + value.len());
    !value.is_empty() && text.match_indices(value).any(|(at, _)| is_whole(at))
}

/// A text without what people spell as they please: case, accents and the width of characters.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // By way of capitals, `ß` becomes `ss`, and the two small sigmas become one.
    let letters = text.nfkd().filter(|c| !ACCENTS.contains(c));
    let capitals = letters.flat_map(char::to_uppercase);
    capitals.flat_map(char::to_lowercase).nfc().collect()
}

/// The first `chars` characters of a text.
pub fn head(text: &str, chars: usize) -> &str {
    // A character has at least one byte, so a short text need not be counted.
    if text.len() <= chars {
        return text;
    }
    match text.char_indices().nth(chars) {
        Some((end, _)) => &text[..end],
        None => text,
    }
}

/// The known name that an unknown one is a single slip away from, in whatever case.
pub(crate) fn misspelt<'a>(
    name: &str,
    mut known: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'a str> {
    if known.clone().any(|other| other == name) {
        return None;
    }
    let name = name.to_lowercase();
    known.find(|other| strsim::damerau_levenshtein(&name, &other.to_lowercase()) <= 1)
}

/// The fix for a name that is not among `known`.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let name = name.to_lowercase();
    let likeness =
        |other: &str| strsim::normalized_damerau_levenshtein(&name, &other.to_lowercase());
    let nearest = known
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let Some(nearest) = nearest else {
        return "there is none to choose from".into();
    };
    if likeness(nearest) >= LIKELY_MEANT {
        format!("did you mean `{nearest}`?")
    } else if known.len() > MOST_NAMES_LISTED {
        format!("the nearest of the {} names is `{nearest}`", known.len())
    } else {
        format!("use one of `{}`", known.join("`, `"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_keep_inner_joiners_only() {
        let found: Vec<_> = words("订单A-1001退款, mail a.b@c.de. -x- 19.90 a--b").collect();
        assert_eq!(
            found,
            ["A-1001", "mail", "a.b@c.de", "x", "19.90", "a", "b"]
        );
    }

    #[test]
    fn a_part_of_a_word_is_not_whole() {
        for (value, whole) in [
            ("A-1001", true),
            ("订单", true),
            ("1001", false),
            ("A-100", false),
            ("A-", false),
            ("", false),
        ] {
            assert_eq!(contains_whole("订单A-1001退款", value), whole, "{value}");
        }
        assert!(contains_whole("Send it to 12 Main St.", "12 Main St"));
    }

    #[test]
    fn a_cut_counts_characters() {
        assert_eq!(
            [0, 2, 3, 9].map(|chars| head("退款A", chars)),
            ["", "退款", "退款A", "退款A"]
        );
    }

    #[test]
    fn folding_drops_case_accents_and_width_but_keeps_kana_apart() {
        assert_eq!(fold("ÉTÉ Straße Ａ－１ ｶﾞが"), "ete strasse a-1 ガが");
    }
}
