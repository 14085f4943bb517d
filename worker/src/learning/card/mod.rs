//! Cards: the lessons that workers keep, and the rules that apply to them.
//!
//! Everything here is pure. The store reads the cards that a rule needs, applies the rule, and
//! writes the result in the same transaction.
//!
//! | Module | Decides |
//! |---|---|
//! | [`trust`] | How a card's status follows from the tasks that used it |
//! | [`merge`] | Whether a new card is one that the store has already |
//! | [`conflicts`] | Which cards of the pool seem to disagree |
//! | [`shelf`] | Where a card is indexed, and so who can find it |
//! | [`ranking`] | Which of the cards that were found a task is shown |

pub mod conflicts;
mod likeness;
pub mod merge;
pub mod ranking;
pub mod shelf;
mod stored;
#[cfg(test)]
mod tests;
pub mod trust;
mod view;

pub use stored::{StoredCard, seed_digest};
pub use trust::Trial;
pub use view::Card;
