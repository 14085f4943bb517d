//! The terms by which memories are indexed and searched.
//!
//! They are those of the help articles, which know a word under its other endings, together with
//! the plain [`keywords`]. Those are all that the first release stored of a memory, and they find
//! an order's number without its prefix.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::keywords;
use crate::words;

/// A search looks up this many plain keywords, and then other terms up to [`MOST_TERMS`].
const MOST_KEYWORDS: usize = 64;

/// The most terms that one search of memories looks up.
pub const MOST_TERMS: usize = 3 * MOST_KEYWORDS;

/// The terms under which a memory with this gist is stored.
pub fn to_keep(gist: &str) -> BTreeSet<String> {
    let subjects = words::subjects_to_keep(gist);
    keywords::terms(gist).into_iter().chain(subjects).collect()
}

/// The terms that a search for this text looks up, each once.
pub fn to_seek(text: &str) -> Vec<String> {
    let plain = keywords::terms(&words::without_common_words(text));
    let mut terms: IndexSet<String> = plain.into_iter().collect();
    terms.truncate(MOST_KEYWORDS);
    terms.extend(words::subjects_to_seek(text));
    terms.into_iter().take(MOST_TERMS).collect()
}
