//! Chooses the few cards that a task is shown from those that its keywords found.

use std::collections::{BTreeMap, BTreeSet};

use reach_shared::card::CardStatus;

use super::likeness;
use super::stored::StoredCard;
use crate::learning::scoring::best_first;

/// The statuses of the cards that tasks are shown. Each is searched by itself, so that many
/// candidates cannot push a verified card off the [`SHORTLIST`].
pub const SHOWN_STATUSES: [CardStatus; 2] = [CardStatus::Verified, CardStatus::Candidate];

/// How many of a search's best keyword matches are read and looked at more closely.
pub const SHORTLIST: usize = 25;

/// The most cards that go into one prompt.
const SHOWN: usize = 5;
/// A verified card counts for this many times as much as a candidate.
const VERIFIED_WEIGHT: f64 = 3.0;
/// A card counts for this much if none of its scenes fits the task.
const OTHER_SCENE_WEIGHT: f64 = 0.3;

/// A card that a keyword search found.
#[derive(Debug, Clone)]
pub struct Match {
    /// The card.
    pub card: StoredCard,
    /// How well its keywords match.
    pub score: f64,
}

/// The cards to show a task with these terms: the best few, with the verified ones first.
pub fn choose(matches: Vec<Match>, task_terms: &[String]) -> Vec<StoredCard> {
    let task_terms: BTreeSet<String> = task_terms.iter().cloned().collect();
    let mut scores = BTreeMap::new();
    let mut cards = BTreeMap::new();
    for found in matches {
        // A card that this task may not see must not take the place of one that it may.
        if !found.card.may_be_shown_with(&task_terms) {
            continue;
        }
        scores.insert(found.card.id, weigh(&found, &task_terms));
        cards.insert(found.card.id, found.card);
    }
    let mut shown: Vec<StoredCard> = best_first(scores)
        .iter()
        .take(SHOWN)
        .filter_map(|best| cards.remove(&best.id))
        .collect();
    shown.sort_by_key(|card| card.card.status != CardStatus::Verified);
    shown
}

fn weigh(found: &Match, task_terms: &BTreeSet<String>) -> f64 {
    let mut score = found.score;
    if found.card.card.status == CardStatus::Verified {
        score *= VERIFIED_WEIGHT;
    }
    if !likeness::applies_to(&found.card, task_terms) {
        score *= OTHER_SCENE_WEIGHT;
    }
    score
}
