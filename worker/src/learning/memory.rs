//! Long-term memory: what a worker did for one customer, and which of it a task is shown.
//!
//! A memory stands on the shelf of its worker and of its run's value for the worker's `scope`. A
//! scope such as a tenant puts several customers on one shelf, so the store also checks whose each
//! memory is. It then finds memories by keywords and by meaning, and [`shortlist`] and [`choose`]
//! decide among them.

use std::collections::HashMap;
use std::time::SystemTime;

use reach_shared::id::MemoryId;
use reach_shared::json::{self, Object};
use reach_shared::time;
use serde::Serialize;
use serde_json::json;

use super::scoring::{Scored, best_first};

/// How many of a customer's newest memories are compared by meaning. Older ones are found only by
/// their keywords.
pub const COMPARED_BY_MEANING: u32 = 1000;

/// What a null becomes in the context of a memory or a card, where every value is a text.
pub const NULL_AS_TEXT: &str = "null";

/// The most memories that go into one prompt.
const SHOWN: usize = 3;
/// The room on the shortlist for each run whose memories are then left out.
const SPARE_PER_KNOWN_RUN: usize = 2;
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
    if value.is_null() || value == "" {
        return None;
    }
    Some(json::digest(&json!([worker, scope, json::text(value)])))
}

/// What the store found for one text.
#[derive(Debug, Default)]
pub struct Matches {
    /// The memories that have any of its terms.
    pub by_keywords: Vec<Scored>,
    /// How many terms it has.
    pub term_count: usize,
    /// The memories that were compared with it, each with its [`Embedding::similarity`].
    pub by_meaning: Vec<Scored>,
}

/// The memories that are worth reading, best first, for a task that sees `known_runs` runs anyway.
pub fn shortlist(matches: &Matches, known_runs: usize) -> Vec<MemoryId> {
    let mut scores = HashMap::new();
    // The division brings a keyword score to at most 1, which is the scale of a similarity.
    for found in &matches.by_keywords {
        scores.insert(found.id, found.score / matches.term_count as f64);
    }
    for found in &matches.by_meaning {
        // A vector of zeros has a similarity that is not a number, and fails this test.
        if found.score >= LEAST_SIMILARITY {
            *scores.entry(found.id).or_default() += found.score;
        }
    }
    best_first(scores)
        .iter()
        .take(SHOWN + SPARE_PER_KNOWN_RUN * known_runs)
        .map(|best| best.id)
        .collect()
}

/// The best few of a [`shortlist`], oldest first, without those of the runs in `known`.
pub fn choose(mut shortlist: Vec<Memory>, known: &[&str]) -> Vec<Memory> {
    shortlist.retain(|memory| !known.contains(&memory.run.as_str()));
    shortlist.truncate(SHOWN);
    shortlist.sort_by_key(|memory| memory.id);
    shortlist
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scored(scores: &[(i64, f64)]) -> Vec<Scored> {
        best_first(scores.iter().copied())
    }

    #[test]
    fn keywords_and_meaning_add_up_and_a_faint_similarity_counts_for_nothing() {
        let matches = Matches {
            by_keywords: scored(&[(1, 2.0), (2, 1.0)]),
            term_count: 4,
            by_meaning: scored(&[(2, 0.4), (3, 0.6), (4, 0.3), (5, f64::NAN)]),
        };
        assert_eq!(shortlist(&matches, 1), [2, 3, 1]);
    }

    #[test]
    fn the_best_three_of_unseen_runs_are_shown_oldest_first() {
        let memory = |id: i64| Memory {
            id,
            worker: "desk".into(),
            context: Object::new(),
            run: format!("run-{id}"),
            text: String::new(),
            tainted: false,
            created_at: SystemTime::UNIX_EPOCH,
        };
        let shown = choose([5, 2, 4, 3, 1].map(memory).into(), &["run-2"]);
        assert_eq!(shown, [3, 4, 5].map(memory));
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
