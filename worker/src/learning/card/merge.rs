//! Keeps a lesson from being stored twice.

use reach_shared::card::CardStatus;

use super::likeness;
use super::stored::StoredCard;

/// The card to store for a new one: the first of `known` that says the same, or else the new one.
///
/// A retired card stays retired, unless a person vouches for the new one.
pub fn merge(known: Vec<StoredCard>, new: StoredCard) -> StoredCard {
    let same = known
        .into_iter()
        .find(|old| may_absorb(old, &new) && likeness::repeats(old, &new));
    let Some(mut old) = same else {
        return new;
    };
    // The words of a card that awaits review must not get into one that others are shown.
    if !new.awaits_review() {
        old.add_scenes(new.all_scenes());
        if new.card.status == CardStatus::Verified {
            // A person has vouched for these words, and not for others that are much like them.
            old.card.rule.clone_from(&new.card.rule);
            old.card.counterexample.clone_from(&new.card.counterexample);
            old.verify();
            old.card.shared |= new.card.shared;
        }
    }
    old.updated_at = new.updated_at;
    old
}

/// Whether `old` can stand for `new`, given that they say the same.
fn may_absorb(old: &StoredCard, new: &StoredCard) -> bool {
    // A retired card is kept for this purpose: that its lesson is not learnt again. But one that
    // nobody has reviewed must not come back with its scenes because another is verified.
    if old.card.status == CardStatus::Retired {
        return new.card.status != CardStatus::Verified || !old.awaits_review();
    }
    // Otherwise a card must not vanish into one that fewer runs are shown.
    let is_shown_to_fewer = old.dormant
        || (old.card.needs_review && !new.card.needs_review)
        || (old.private && !new.awaits_review())
        || !old.may_be_shown_with(&new.doubtful_terms);
    !is_shown_to_fewer
}
