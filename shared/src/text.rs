//! What the runtime needs to know about people's text.

use std::ops::Range;

/// Where the words of a text are. A word is a longest run of ASCII letters and digits joined by inner `-_.@`.
fn word_ranges(text: &str) -> impl Iterator<Item = Range<usize>> + '_ {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at
            + text.as_bytes()[at..]
                .iter()
                .position(u8::is_ascii_alphanumeric)?;
        at = start + 1;
        while inside_word(text, at) {
            at += 1;
        }
        Some(start..at)
    })
}

/// Whether cutting a text before byte `at` would split a word.
fn inside_word(text: &str, at: usize) -> bool {
    let byte = |offset: isize| {
        at.checked_add_signed(offset)
            .and_then(|index| text.as_bytes().get(index))
    };
    let letter = |offset| byte(offset).is_some_and(u8::is_ascii_alphanumeric);
    let joiner = |offset| byte(offset).is_some_and(|byte| b"-_.@".contains(byte));
    (letter(-1) && (letter(0) || (joiner(0) && letter(1))))
        || (letter(-2) && joiner(-1) && letter(0))
}

/// The words of a text, in order.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    word_ranges(text).map(|range| &text[range])
}

/// Whether `value` occurs in `text` without starting or ending in the middle of a word.
pub fn contains_whole(text: &str, value: &str) -> bool {
    !value.is_empty()
        && text
            .match_indices(value)
            .any(|(at, _)| !inside_word(text, at) && !inside_word(text, at + value.len()))
}

/// `"zh"` or `"en"`, or `None` for a text with no language in it, such as a bare order number.
pub fn language(text: &str) -> Option<&'static str> {
    let han = text
        .chars()
        .filter(|c| ('\u{4e00}'..='\u{9fff}').contains(c))
        .count();
    let english = words(text)
        .filter(|word| word.bytes().all(|byte| byte.is_ascii_alphabetic()))
        .count();
    (han + english > 0).then_some(if han >= english { "zh" } else { "en" })
}

/// The first `chars` characters of a text.
pub fn head(text: &str, chars: usize) -> &str {
    if text.len() <= chars {
        text
    } else {
        text.char_indices()
            .nth(chars)
            .map_or(text, |(at, _)| &text[..at])
    }
}

/// The known name that an unknown one is a single slip away from.
pub fn misspelt<'a>(
    name: &str,
    mut known: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'a str> {
    let is_near = |other: &&str| {
        strsim::damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase()) <= 1
    };
    known
        .clone()
        .find(is_near)
        .filter(|_| known.all(|other| other != name))
}

/// The fix for a name that is not among `known`.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let score = |other: &str| {
        strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase())
    };
    match known.iter().max_by(|a, b| score(a).total_cmp(&score(b))) {
        Some(best) if score(best) >= 0.6 => format!("did you mean `{best}`?"),
        Some(best) if known.len() > 40 => {
            format!("the nearest of the {} names is `{best}`", known.len())
        }
        Some(_) => format!("use one of `{}`", known.join("`, `")),
        None => "there is none to choose from".into(),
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
    fn a_name_in_another_script_does_not_change_the_language() {
        assert_eq!(language("This is 王伟, where is my order?"), Some("en"));
        assert_eq!(language("我的 iPhone case 到哪了"), Some("zh"));
        assert_eq!(language("A-1001"), None);
    }
}
