//! Flags the cards of the pool that seem to disagree. Each card of such a pair names the other.

use std::collections::BTreeSet;

use reach_shared::card::CardId;

use super::likeness::contradicts;
use super::stored::StoredCard;

/// Whether a card can have conflicts at all. Only those that every worker is shown can.
pub fn can_conflict(card: &StoredCard) -> bool {
    card.owner().is_none() && card.is_usable()
}

/// Sets a card's conflicts to those of `pool` that disagree with it.
///
/// Returns the cards that it has gained or lost as conflicts. Each is then due for [`mirror`].
pub fn update(card: &mut StoredCard, pool: &[StoredCard]) -> Vec<CardId> {
    let rivals: BTreeSet<CardId> = pool
        .iter()
        .filter(|other| other.id != card.id)
        .filter(|other| contradicts(card, other) || contradicts(other, card))
        .map(|other| other.id)
        .collect();
    let changed = rivals.symmetric_difference(&card.conflicts).copied();
    let changed = changed.collect();
    card.conflicts = rivals;
    changed
}

/// Makes `other` name `card` as a conflict exactly if `card` names `other`.
pub fn mirror(card: &StoredCard, other: &mut StoredCard) {
    if card.conflicts.contains(&other.id) {
        other.conflicts.insert(card.id);
    } else {
        other.conflicts.remove(&card.id);
    }
}
