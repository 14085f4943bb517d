//! Scores the entries that a keyword search finds, which are either memories or cards.
//!
//! The store looks up the [`search_terms`] of a text in its index, and [`score`] turns the hits
//! into a ranking. The limits here bound what one search reads, however large the index grows.

use std::collections::{BTreeSet, HashMap};

use reach_shared::text;

/// A term that this many entries have is common. By such a term alone, only the newest are found.
pub const ENTRIES_PER_TERM: u32 = 50;
/// This many of a common term's newest entries are searched for those that have a second one.
pub const COMPARED_PER_TERM: u32 = 20_000;

/// The most terms that one search of cards looks up.
pub const MAX_TERMS: usize = 64;
/// A longer term is indexed and looked up by its start.
const TERM_CHARS: usize = 64;
/// The larger this is, the more slowly a term loses weight as more entries have it.
const COMMON_TERM_DAMPING: f64 = 4.0;

/// An entry that has one of the terms of a search.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    /// The term's position in the search.
    pub term: i64,
    /// The id of the memory or card.
    pub id: i64,
}

/// An entry, and how well it matches.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scored {
    /// The id of the memory or card.
    pub id: i64,
    /// More is better.
    pub score: f64,
}

/// A term as the index holds it.
pub fn indexed_form(term: &str) -> &str {
    text::head(term, TERM_CHARS)
}

/// What to look up for a text with these terms: the first different ones.
pub fn search_terms(terms: &[String], most: usize) -> Vec<String> {
    let mut seen = BTreeSet::new();
    terms
        .iter()
        .filter(|term| seen.insert(*term))
        .take(most)
        .map(|term| indexed_form(term).to_owned())
        .collect()
}

/// The positions of the common terms, given the newest hits of each term.
pub fn common_terms(hits: &[Hit]) -> BTreeSet<i64> {
    let mut counts: HashMap<i64, u32> = HashMap::new();
    for hit in hits {
        *counts.entry(hit.term).or_default() += 1;
    }
    counts.retain(|_, count| *count >= ENTRIES_PER_TERM);
    counts.into_keys().collect()
}

/// The ids that occur at least `least` times: the most frequent first, and then the newest.
pub fn recurring(mut ids: Vec<i64>, least: usize) -> Vec<i64> {
    // The ids come as a few sorted stretches, which this sort only has to merge.
    ids.sort();
    let mut repeats: Vec<&[i64]> = ids
        .chunk_by(|a, b| a == b)
        .filter(|same| same.len() >= least)
        .collect();
    repeats.sort_by_key(|same| (same.len(), same[0]));
    repeats.iter().rev().map(|same| same[0]).collect()
}

/// The entries that were hit, best first. A rare term counts for more than a common one.
pub fn score(mut hits: Vec<Hit>) -> Vec<Scored> {
    hits.sort_unstable();
    hits.dedup();
    let mut scores = HashMap::new();
    for of_one_term in hits.chunk_by(|a, b| a.term == b.term) {
        // Nobody has counted the entries of a common term, so all such terms weigh the same.
        let entries = of_one_term.len().min(ENTRIES_PER_TERM as usize) as f64;
        let weight = 1.0 / (1.0 + entries.ln() / COMMON_TERM_DAMPING);
        for hit in of_one_term {
            *scores.entry(hit.id).or_default() += weight;
        }
    }
    best_first(scores)
}

/// Orders a map from ids to scores. Of equally good entries the newer comes first.
pub(super) fn best_first(scores: impl IntoIterator<Item = (i64, f64)>) -> Vec<Scored> {
    let mut ranked: Vec<Scored> = scores
        .into_iter()
        .map(|(id, score)| Scored { id, score })
        .collect();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.id.cmp(&a.id)));
    ranked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_term_outranks_a_common_one_and_the_newer_entry_wins_a_tie() {
        let hits = [(0, 2), (1, 1), (0, 3)].map(|(term, id)| Hit { term, id });
        let ids: Vec<i64> = score(hits.into()).iter().map(|entry| entry.id).collect();
        assert_eq!(ids, [1, 3, 2]);
    }

    #[test]
    fn the_most_frequent_ids_come_first_and_then_the_newest() {
        assert_eq!(recurring(vec![4, 3, 2, 1, 3, 2, 1, 1], 2), [1, 3, 2]);
    }

    #[test]
    fn a_search_looks_up_each_term_once_and_only_so_many() {
        let terms: Vec<String> = (0..400).map(|index| (index / 2).to_string()).collect();
        let looked_up = search_terms(&terms, MAX_TERMS);
        assert_eq!(looked_up.len(), MAX_TERMS);
        assert_eq!(looked_up[..2], ["0", "1"]);
    }
}
