//! How a card earns and loses trust.
//!
//! A candidate is verified when it holds in another conversation than the one that it came from. A
//! failure makes it a candidate again and leaves a strike, which a later success must make up for first.

use reach_shared::card::CardStatus;

use super::stored::StoredCard;

/// A card is retired when it has this many strikes.
const LAST_STRIKE: u32 = 2;

/// What one task showed about a card in its prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trial {
    /// The task did not act on the card.
    Shown,
    /// The task applied the card, and that proves nothing either way.
    Applied,
    /// The task applied the card, and succeeded.
    Held,
    /// The task applied the card, and failed or found it false.
    Failed,
}

/// Counts a task of `run` that had the card in its prompt.
///
/// A card that held is thereby known to apply to `scenes`, which are those of the task's worker.
pub fn record(card: &mut StoredCard, trial: Trial, run: &str, scenes: &[String]) {
    card.use_count += 1;
    if trial != Trial::Shown {
        card.applied_count += 1;
    }
    if trial == Trial::Held {
        card.add_scenes(scenes);
    }
    if card.card.status == CardStatus::Retired {
        return;
    }
    match trial {
        Trial::Shown | Trial::Applied => {}
        Trial::Held => record_success(card, run),
        Trial::Failed => record_failure(card),
    }
}

/// Stops a card from being shown, at a person's request.
pub fn retire(card: &mut StoredCard) {
    card.card.status = CardStatus::Retired;
    card.card.shared = false;
}

/// Puts a card into the pool that all workers see, if it is verified and needs no review.
pub fn share(card: &mut StoredCard) {
    if card.card.status == CardStatus::Verified && !card.awaits_review() {
        card.card.shared = true;
    }
}

fn record_success(card: &mut StoredCard, run: &str) {
    // The run that a card was learnt in cannot also be the proof of it.
    if card.card.source_run.as_deref() == Some(run) {
        return;
    }
    if card.strikes > 0 {
        card.strikes -= 1;
    } else {
        card.card.status = CardStatus::Verified;
    }
}

fn record_failure(card: &mut StoredCard) {
    card.strikes += 1;
    card.card.shared = false;
    card.card.status = if card.strikes < LAST_STRIKE {
        CardStatus::Candidate
    } else {
        CardStatus::Retired
    };
}
