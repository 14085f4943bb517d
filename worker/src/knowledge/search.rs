//! Ranks passages by keywords and by meaning, and decides whether any of them is relevant.
//!
//! The constants were chosen on half of the articles of `bench/knowledge.py`, which reports what
//! they give on the other half.

use reach_shared::article::Found;
use reach_shared::topology::Knowledge;
use tantivy::{DocId, Result};

use super::index::Index;
use super::keywords::{Keywords, Match};
use super::meanings::Meanings;
use crate::words::Query;

/// How many passages keywords put forward, and how many meaning does.
const SHORTLIST: usize = 64;
/// What the keywords' score counts for beside the similarity.
const KEYWORD_WEIGHT: f32 = 0.3;
/// A passage in the query's language gains by its words and its phrasing, even on another subject.
/// The score of one in another language is raised by this factor to make up for that.
const OTHER_LANGUAGE_FACTOR: f32 = 1.25;
/// A passage that scores less than this share of the best would only distract a model.
const MIN_SHARE_OF_BEST: f32 = 0.4;

/// Keywords that match this many times as well as `min_match` need no support from meaning.
const SURE_MATCH: f32 = 2.0;
/// Keywords speak for a passage above this strength, and against it below.
const NEUTRAL_STRENGTH: f32 = 0.5;
/// How far they move its similarity, for each unit of strength.
const STRENGTH_WEIGHT: f32 = 0.3;

/// A query's vector, of length 1, and the vectors that it is compared with.
pub(super) struct Meaning<'a> {
    pub query: &'a [f32],
    pub passages: &'a Meanings,
}

struct Candidate {
    id: DocId,
    keywords: Match,
    /// It is `None` in a search by keywords alone.
    similarity: Option<f32>,
}

impl Candidate {
    fn score(&self) -> f32 {
        let Match { score, share, .. } = self.keywords;
        let Some(similarity) = self.similarity else {
            return score;
        };
        // One stray word in common must not outweigh the answer in other words.
        let joined = similarity + KEYWORD_WEIGHT * score * share.min(1.0);
        if self.keywords.is_same_language {
            joined
        } else {
            joined * OTHER_LANGUAGE_FACTOR
        }
    }

    fn is_relevant(&self, settings: &Knowledge) -> bool {
        let strength = self.keywords.strength;
        let min_match = settings.min_match as f32;
        let Some(similarity) = self.similarity else {
            return strength > 0.0 && strength >= min_match;
        };
        if strength > 0.0 && strength >= SURE_MATCH * min_match {
            return true;
        }
        // That it lacks the query's words counts against a passage only in the same language.
        let mut support = STRENGTH_WEIGHT * (strength - NEUTRAL_STRENGTH);
        if !self.keywords.is_same_language {
            support = support.max(0.0);
        }
        similarity + support >= settings.min_similarity as f32
    }
}

/// The best passages for a query, best first, or none unless one of them is relevant.
pub(super) fn search(
    index: &Index,
    query: &Query,
    meaning: Option<Meaning<'_>>,
    settings: &Knowledge,
) -> Result<Vec<Found>> {
    let mut candidates = candidates(index, query, meaning)?;
    candidates.sort_by(|a, b| b.score().total_cmp(&a.score()));

    let mut best = Vec::new();
    let mut least_score = None;
    let mut has_relevant = false;
    // Ids depend on the order in which files were added, so they must not decide a tie.
    for tied in candidates.chunk_by(|a, b| a.score() == b.score()) {
        let score = tied[0].score();
        if best.len() >= settings.top || score <= least_score.unwrap_or(0.0) {
            break;
        }
        let mut passages = Vec::new();
        for candidate in tied {
            passages.push((index.passage(candidate.id)?, candidate));
        }
        passages.retain(|(passage, _)| !query.is_about_a_sibling_of(&passage.found.title));
        passages.sort_by_cached_key(|(passage, _)| (passage.found.source.clone(), passage.place));
        passages.truncate(settings.top - best.len());
        for (passage, candidate) in passages {
            least_score.get_or_insert(score * MIN_SHARE_OF_BEST);
            has_relevant = has_relevant || candidate.is_relevant(settings);
            best.push(passage.found);
        }
    }
    if !has_relevant {
        best.clear();
    }
    Ok(best)
}

/// The passages that either keywords or meaning put forward, each scored by both.
fn candidates(
    index: &Index,
    query: &Query,
    meaning: Option<Meaning<'_>>,
) -> Result<Vec<Candidate>> {
    let Some(segment) = index.segment() else {
        return Ok(Vec::new());
    };
    let keywords = Keywords::new(index, segment, query)?;
    let mut ids = keywords.shortlist(SHORTLIST)?;
    if let Some(Meaning { query, passages }) = meaning {
        ids.extend(passages.shortlist(query, SHORTLIST));
    }
    ids.sort_unstable();
    ids.dedup();

    let mut candidates = Vec::new();
    for (&id, keywords) in ids.iter().zip(keywords.score(&ids)?) {
        let similarity = meaning
            .as_ref()
            .map(|meaning| meaning.passages.similarity(id, meaning.query));
        candidates.push(Candidate {
            id,
            keywords,
            similarity,
        });
    }
    Ok(candidates)
}
