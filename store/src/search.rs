//! What a person types into a search box, and whether a run or a memory matches it.
//!
//! The matching is done here and not in SQL. So it is the same on both databases, whatever their
//! locale, and it needs no index that an older store would lack.

use reach_shared::json::{self, Object};
use reach_shared::text;

/// How many records a search reads from the database at a time.
pub(crate) const READ_AT_ONCE: u32 = 200;

/// The longest search that is taken.
const MOST_CHARS: usize = 200;

/// Around a term these belong to the sentence, and are not looked for.
const PUNCTUATION: &str = ",.;:!?¿¡()\"'“”‘’„«»「」【】《》、。";

/// A shorter term would be found in the ids of runs by chance.
const LEAST_OF_AN_ID: usize = 8;

/// The terms of a search, all of which a record must have. Case, accents and width do not count.
#[derive(Debug, Clone)]
pub struct Search {
    terms: Vec<String>,
}

/// The parts of a run or a memory that are searched.
pub(crate) struct Searched<'a> {
    pub run: &'a str,
    pub conversation: Option<&'a str>,
    /// The request, or what is remembered.
    pub text: &'a str,
    pub context: &'a Object,
}

impl Search {
    /// Reads a search, or says why it is refused. A blank one matches everything.
    pub fn parse(typed: &str) -> Result<Self, String> {
        if typed.trim().chars().nth(MOST_CHARS).is_some() {
            return Err(format!(
                "a search may have at most {MOST_CHARS} characters; try a few words or an id"
            ));
        }
        let folded = text::fold(typed);
        let mut terms = Vec::new();
        for word in folded.split_whitespace() {
            if word.contains('=') {
                terms.push(word.to_owned());
                continue;
            }
            for part in by_script(word) {
                terms.push(part.trim_matches(|c| PUNCTUATION.contains(c)).to_owned());
            }
        }
        terms.retain(|term| !term.is_empty());
        // Whoever types nothing but punctuation is looking for just that.
        if terms.is_empty() {
            terms.extend(folded.split_whitespace().map(str::to_owned));
        }
        Ok(Self { terms })
    }

    /// Some lowercase letters and digits that every match has in it, if it is all ASCII. With them
    /// a database can pass over most records.
    pub(crate) fn clue(&self) -> Option<&str> {
        let is_gap = |c: char| !c.is_ascii_alphanumeric();
        let pieces = self.terms.iter().flat_map(|term| term.split(is_gap));
        pieces.max_by_key(|piece| piece.len())
    }

    pub(crate) fn matches(&self, record: &Searched<'_>) -> bool {
        let mut texts = vec![text::fold(record.text)];
        // These count only if they are typed in full, since many records share their beginnings.
        let mut names = Vec::new();
        for (key, value) in record.context {
            texts.extend(json::leaves(value).map(|leaf| text::fold(&json::text(leaf))));
            names.push(text::fold(&format!("{key}={}", json::text(value))));
        }
        if let Some(conversation) = record.conversation {
            let conversation = text::fold(conversation);
            let own_name = match conversation.split_once(':') {
                Some((_client, name)) => name,
                None => &conversation,
            };
            texts.push(own_name.to_owned());
            names.push(conversation);
        }
        self.terms.iter().all(|term| {
            let is_in_id = term.len() >= LEAST_OF_AN_ID && record.run.contains(term);
            is_in_id || names.contains(term) || texts.iter().any(|text| has_term(text, term))
        })
    }
}

/// Splits a word such as `c-1退款` where a script without spaces begins or ends.
fn by_script(word: &str) -> Vec<&str> {
    let is_spaced = |c: char| c.is_ascii() || is_in_word(c);
    let mut parts = Vec::new();
    let mut rest = word;
    while let Some(first) = rest.chars().next() {
        let end = rest.find(|c| is_spaced(c) != is_spaced(first));
        let (part, after) = rest.split_at(end.unwrap_or(rest.len()));
        parts.push(part);
        rest = after;
    }
    parts
}

/// A word is found at the start of a word, so `refund` finds `refunded`. An id or a number is
/// found only whole, so `c-1` does not find `c-10`. Chinese and the like are found anywhere.
fn has_term(text: &str, term: &str) -> bool {
    let is_word = term.chars().all(char::is_alphabetic);
    text.match_indices(term).any(|(at, _)| {
        let starts_inside = term.starts_with(is_in_word) && text[..at].ends_with(is_in_word);
        let ends_inside = term.ends_with(is_in_word) && goes_on(&text[at + term.len()..]);
        !starts_inside && (is_word || !ends_inside)
    })
}

/// Whether what follows an id is more of that id, as the `0` of `c-10` or the `-2` of `c-1-2`.
fn goes_on(after: &str) -> bool {
    match after.strip_prefix(['-', '_']) {
        Some(rest) => rest.starts_with(is_in_word),
        None => after.starts_with(is_in_word),
    }
}

/// Whether it is a digit, or a letter of Latin, Greek, Cyrillic or Armenian. The scripts after
/// those have no spaces, or write prefixes onto their words.
fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() && c < '\u{590}'
}
