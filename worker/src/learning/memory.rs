//! Long-term memory: what a worker did for one customer, and which of it a task is shown.
//!
//! A memory stands on the shelf of its worker and of its run's value for the worker's `scope`. A
//! scope such as a tenant puts several customers on one shelf, so the store also checks whose each
//! memory is. It then finds memories by keywords and by meaning, and [`best`] and
//! [`with_later_word`] decide among them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::SystemTime;

use reach_shared::id::MemoryId;
use reach_shared::json::{self, Object};
use reach_shared::time;
use serde::Serialize;
use serde_json::json;

use super::scoring::{self, Hit, Scored, best_first};

/// How many of a customer's newest memories are compared by meaning. Older ones are found only by
/// their keywords.
pub const COMPARED_BY_MEANING: u32 = 1000;

/// What a null becomes in the context of a memory or a card, where every value is a text.
pub const NULL_AS_TEXT: &str = "null";

/// How many of the memories that match best go into a prompt.
const BEST_SHOWN: usize = 3;
/// How many later ones may be added to those, since they may correct the best.
const LATER_SHOWN: usize = 2;
/// A memory takes up an earlier one's subject if it has this many terms of that one's request.
const LEAST_SHARED_TERMS: usize = 2;
/// Unrelated sentences score below this on the usual models.
const LEAST_SIMILARITY: f64 = 0.35;

/// The summary of one finished task.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Memory {
    /// Its number.
    pub id: i64,
    /// The worker that has it.
    pub worker: String,
    /// The context of its run.
    pub context: serde_json::Map<String, serde_json::Value>,
    /// That run.
    pub run: String,
    /// What was asked, done and answered.
    pub text: String,
    /// It is of a tainted conversation, and taints those that recall it.
    pub tainted: bool,
    /// When it was made.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub created_at: SystemTime,
}

impl Memory {
    /// Builds a memory for the store, which cannot write out a type that may gain fields.
    #[doc(hidden)]
    pub fn stored(
        id: i64,
        worker: String,
        context: Object,
        run: String,
        text: String,
        tainted: bool,
        created_at: SystemTime,
    ) -> Self {
        Self {
            id,
            worker,
            context,
            run,
            text,
            tainted,
            created_at,
        }
    }
}

/// A memory that has yet to be stored.
#[derive(Debug, Clone)]
pub struct NewMemory {
    /// Its [`memory_shelf`].
    pub shelf: String,
    /// See [`Memory::worker`].
    pub worker: String,
    /// The context of its run, which says whose it is.
    pub context: Object,
    /// See [`Memory::text`].
    pub text: String,
    /// The part of the text that it is found by.
    pub gist: String,
    /// See [`Memory::tainted`].
    pub tainted: bool,
    /// The meaning of the gist, if there is an embedder and it answered.
    pub embedding: Option<Embedding>,
}

/// The meaning of a text, as a vector.
#[derive(Debug, Clone)]
pub struct Embedding {
    /// The model that made it. Only vectors of one model can be compared.
    pub model: String,
    /// The vector.
    pub vector: Vec<f32>,
}

impl Embedding {
    /// The cosine of the angle to a stored vector, or zero if their lengths differ.
    pub fn similarity(&self, stored: impl ExactSizeIterator<Item = f32>) -> f64 {
        if stored.len() != self.vector.len() {
            return 0.0;
        }
        let mut product = 0.0;
        let mut own_squares = 0.0;
        let mut stored_squares = 0.0;
        for (own, stored) in self.vector.iter().zip(stored) {
            product += own * stored;
            own_squares += own * own;
            stored_squares += stored * stored;
        }
        f64::from(product / (own_squares * stored_squares).sqrt())
    }
}

/// Names one worker's memories for one scope value, if the context has one.
///
/// The names are stored, and must not change.
pub fn memory_shelf(worker: &str, scope: &str, context: &Object) -> Option<String> {
    let value = context.get(scope)?;
    if json::is_blank(value) {
        return None;
    }
    Some(json::digest(&json!([worker, scope, json::text(value)])))
}

/// What the store found for one text.
#[derive(Debug, Default)]
pub struct Matches {
    /// Which memories have which of its terms.
    pub hits: Vec<Hit>,
    /// How many terms it has.
    pub term_count: usize,
    /// The memories that were compared with it, each with its [`Embedding::similarity`].
    pub by_meaning: Vec<Scored>,
}

impl Matches {
    fn alike_in_meaning(&self) -> impl Iterator<Item = &Scored> {
        // A vector of zeros has a similarity that is not a number, and fails this test.
        let found = self.by_meaning.iter();
        found.filter(|found| found.score >= LEAST_SIMILARITY)
    }
}

/// The few memories that match best, the best first.
pub fn best(matches: &Matches) -> Vec<MemoryId> {
    let mut scores = HashMap::new();
    // The division brings a keyword score to at most 1, which is the scale of a similarity.
    for found in scoring::score(matches.hits.clone()) {
        scores.insert(found.id, found.score / matches.term_count as f64);
    }
    for found in matches.alike_in_meaning() {
        *scores.entry(found.id).or_default() += found.score;
    }
    let ranked = best_first(scores);
    ranked.iter().take(BEST_SHOWN).map(|best| best.id).collect()
}

/// What the customer had said in a memory's run, without its label.
pub fn request_of(memory: &Memory) -> &str {
    let first_line = memory.text.lines().next().unwrap_or_default();
    first_line.split_once(": ").map_or("", |(_, said)| said)
}

/// The `best` memories and the latest word on their subject, newest first.
///
/// A correction often matches worse than what it corrects, which may also have been repeated. So
/// the newest memory is added for each term by which the best one was found, the newest that is
/// alike in meaning, and the newest that takes up the best one's own words. `echoes` are the hits
/// of those words.
pub fn with_later_word(
    mut best: Vec<MemoryId>,
    matches: &Matches,
    echoes: &[Hit],
) -> Vec<MemoryId> {
    let Some(&first) = best.first() else {
        return best;
    };
    let mut later = Vec::new();
    for own in matches.hits.iter().filter(|hit| hit.id == first) {
        let of_term = matches.hits.iter().filter(|hit| hit.term == own.term);
        later.extend(of_term.map(|hit| hit.id).max());
    }
    later.extend(matches.alike_in_meaning().map(|found| found.id).max());
    let echoing = echoes.iter().map(|hit| hit.id).collect();
    later.extend(scoring::recurring(echoing, LEAST_SHARED_TERMS).iter().max());

    // One that is the latest word in several ways comes first.
    later.retain(|id| *id > first && !best.contains(id));
    best.extend(scoring::recurring(later, 1).iter().take(LATER_SHOWN));
    best.sort_by_key(|id| Reverse(*id));
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scored(scores: &[(i64, f64)]) -> Vec<Scored> {
        best_first(scores.iter().copied())
    }

    fn hits(pairs: &[(i64, i64)]) -> Vec<Hit> {
        pairs.iter().map(|&(term, id)| Hit { term, id }).collect()
    }

    #[test]
    fn keywords_and_meaning_add_up_and_a_faint_similarity_counts_for_nothing() {
        let matches = Matches {
            hits: hits(&[(0, 1), (1, 1), (2, 2)]),
            term_count: 4,
            by_meaning: scored(&[(2, 0.4), (3, 0.6), (4, 0.3), (5, f64::NAN)]),
        };
        assert_eq!(best(&matches), [2, 3, 1]);
    }

    #[test]
    fn the_latest_word_on_the_best_memorys_terms_is_added_and_the_newest_comes_first() {
        let matches = Matches {
            hits: hits(&[(0, 2), (0, 3), (0, 4), (0, 6), (1, 2), (1, 1), (2, 9)]),
            ..Matches::default()
        };
        let echoes = hits(&[(0, 7), (1, 7), (0, 8)]);
        assert_eq!(with_later_word(vec![2, 3], &matches, &echoes), [7, 6, 3, 2]);
    }

    #[test]
    fn vectors_of_different_lengths_are_not_alike() {
        let meaning = Embedding {
            model: "small".into(),
            vector: vec![3.0, 4.0],
        };
        assert_eq!(meaning.similarity([6.0, 8.0].into_iter()), 1.0);
        assert_eq!(meaning.similarity([3.0].into_iter()), 0.0);
    }
}
