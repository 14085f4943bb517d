//! Says where a text has personal data.
//!
//! Every kind is looked for, whichever are wanted, so that the digits of an IBAN are never taken
//! for a card, nor those of an email address for a phone number.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::kind::Kind;
use super::labels::pattern;
use super::numbers;
use super::plain::Plain;

/// The lengths that an IBAN can have, without its spaces.
const IBAN_CHARS: Range<usize> = 15..35;

/// Letters are Latin ones alone, because Chinese runs on into an address without a space.
static EMAIL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
        [\p{Latin}0-9] [\p{Latin}0-9._%+'-]{0,63}
        (?: @ | \x20@\x20? | @\x20 | \x20?[(\[]at[)\]]\x20? )
        (?: [\p{Latin}0-9][\p{Latin}0-9-]*\. )+ [a-z]{2,}",
    )
});

static IBAN_START: LazyLock<Regex> = LazyLock::new(|| pattern("[a-z]{2} ?[0-9]{2}"));

/// One value in a text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Found {
    /// What it is.
    pub kind: Kind,
    /// Its bytes in the text.
    pub place: Range<usize>,
}

/// The values of these kinds in a text, in order. They never overlap.
pub fn find(text: &str, kinds: &[Kind]) -> Vec<Found> {
    let may_have_any = text.contains(|c: char| c.is_numeric() || "@＠([".contains(c));
    if kinds.is_empty() || !may_have_any {
        return Vec::new();
    }

    let mut plain = Plain::of(text);
    let mut all = emails(&plain.text);
    blank(&mut plain.text, &all);
    let ibans = ibans(&plain.text);
    blank(&mut plain.text, &ibans);
    all.extend(ibans);
    for (kind, place) in numbers::find(&plain.text) {
        all.push(Found { kind, place });
    }

    all.retain(|found| kinds.contains(&found.kind));
    all.sort_by_key(|found| found.place.start);
    for found in &mut all {
        found.place = plain.in_original(found.place.clone());
    }
    all
}

/// Overwrites what has been found, so that no part of it is found again as something else.
fn blank(text: &mut String, taken: &[Found]) {
    for found in taken {
        text.replace_range(found.place.clone(), &"|".repeat(found.place.len()));
    }
}

fn emails(text: &str) -> Vec<Found> {
    // "Ordered @ shop.com" is no address, so spaces count only where the text speaks of mail.
    let speaks_of_mail = text.contains("mail") || text.contains('邮');
    let mut all = Vec::new();
    for address in EMAIL.find_iter(text) {
        if speaks_of_mail || !address.as_str().contains(' ') {
            all.push(Found {
                kind: Kind::Email,
                place: address.range(),
            });
        }
    }
    all
}

fn ibans(text: &str) -> Vec<Found> {
    let mut all: Vec<Found> = Vec::new();
    for start in IBAN_START.find_iter(text).map(|found| found.start()) {
        let is_free = all.last().is_none_or(|last| last.place.end <= start);
        if is_free && let Some(length) = iban_length(&text[start..]) {
            all.push(Found {
                kind: Kind::Iban,
                place: start..start + length,
            });
        }
    }
    all
}

/// How many bytes the IBAN has that a text begins with, if it begins with one. Its country decides
/// how long it is, so only one length can be right.
fn iban_length(text: &str) -> Option<usize> {
    let mut compact = String::new();
    for (at, written) in text.char_indices().take(2 * IBAN_CHARS.end) {
        if written == ' ' || written == '-' {
            continue;
        }
        if !written.is_ascii_alphanumeric() || compact.len() == IBAN_CHARS.end {
            return None;
        }
        compact.push(written.to_ascii_uppercase());

        let end = at + 1;
        let ends_a_word = !text[end..].starts_with(|next: char| next.is_ascii_alphanumeric());
        if ends_a_word && IBAN_CHARS.contains(&compact.len()) && is_iban(&compact) {
            return Some(end);
        }
    }
    None
}

fn is_iban(compact: &str) -> bool {
    compact.parse::<iban::Iban>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_word_of_a_key_in_camel_case_can_be_a_label() {
        let row =
            r#"{"parentOrderId":"13812345678","customerPhone":"4155550101","hotel":"4155550102"}"#;
        let found = find(row, &[Kind::Phone]);
        let values: Vec<&str> = found.iter().map(|one| &row[one.place.clone()]).collect();
        assert_eq!(values, ["4155550101"]);
    }
}
