//! A card with all that the store keeps about it: whose it is, and how it has fared.

use std::collections::{BTreeMap, BTreeSet};

use reach_shared::card::{CardEdit, CardId, CardStatus, MAX_SCENES, NewCard};
use reach_shared::customer::{Customer, CustomerKeys};
use reach_shared::json::{self, Object};
use reach_shared::text;
use reach_shared::time::{self, Millis};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::view::Card;
use crate::learning::keywords::terms;
use crate::learning::memory::NULL_AS_TEXT;

/// A card without a title is known by this much of its rule.
const TITLE_CHARS: usize = 60;

/// A card as it is stored.
///
/// Stores of earlier releases hold its JSON, so a new field must be optional.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredCard {
    /// Its number, which is zero until it is stored.
    #[serde(skip)]
    pub id: CardId,
    /// What it says. Here `needs_review` means that nobody at all is shown it.
    pub card: NewCard,
    /// The context of its source run, with every value as text. The card is erased by it.
    pub context: Object,
    /// Whether only one customer is shown it. [`Self::keep_private_to`] sets this.
    pub private: bool,
    /// The ids of that customer. A private card from an older store has none, and is shown to
    /// nobody, until [`Self::find_customer`] has been applied to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private_to: Option<BTreeMap<String, String>>,
    /// The terms that a visitor's card shares with the data of its run, any of which may be
    /// personal. Until a person verifies the card, it is shown only to a task that has them all.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub doubtful_terms: BTreeSet<String>,
    /// The [`seed_digest`] of the topology's entry that it came from.
    pub seed: Option<String>,
    /// Whether that entry has been taken out of the topology.
    pub dormant: bool,
    /// See [`Card::conflicts`].
    pub conflicts: BTreeSet<CardId>,
    /// See [`Card::use_count`].
    pub use_count: u64,
    /// See [`Card::applied_count`].
    pub applied_count: u64,
    /// The digest of the conversation that it was learnt in, which cannot verify it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_conversation: Option<String>,
    /// The failures that no success has made up for.
    pub strikes: u32,
    /// See [`Card::created_at`].
    pub created_at: Millis,
    /// See [`Card::updated_at`].
    pub updated_at: Millis,
}

impl StoredCard {
    /// A card that has not been used.
    pub fn new(mut card: NewCard, now: Millis) -> Self {
        if card.title.trim().is_empty() {
            card.title = title_from(&card.rule).to_owned();
        }
        if card.status != CardStatus::Verified {
            card.shared = false;
        }
        Self {
            card,
            created_at: now,
            updated_at: now,
            ..Self::default()
        }
    }

    /// Keeps a card that may hold a customer's data from everyone else.
    ///
    /// A visitor cannot be recognised again, so a visitor's card is shown to nobody until a person
    /// verifies it.
    pub fn keep_private_to(&mut self, customer: &Customer) {
        if customer.is_known() {
            self.private = true;
            self.private_to = Some(customer.ids().clone());
        } else {
            self.private = false;
            self.private_to = None;
            self.card.needs_review = true;
        }
    }

    /// Whether it is private and does not say to whom.
    pub(crate) fn lacks_customer(&self) -> bool {
        self.private && self.private_to.is_none()
    }

    /// Makes it private to the customer whom the context of its source run names.
    pub fn find_customer(&mut self, keys: &CustomerKeys) {
        let mut context = self.context.clone();
        context.retain(|_, value| *value != NULL_AS_TEXT);
        self.keep_private_to(&keys.identify(&context));
    }

    /// Whether its source run had this value in its context.
    pub fn has_context_value(&self, key: &str, value: &str) -> bool {
        let is_in_context = self.context.get(key).is_some_and(|own| own == value);
        let id = self.private_to.as_ref().and_then(|ids| ids.get(key));
        is_in_context || id.is_some_and(|id| id == value)
    }

    /// Its worker, unless it is in the pool.
    pub(crate) fn owner(&self) -> Option<&str> {
        if self.card.shared {
            None
        } else {
            self.card.worker.as_deref()
        }
    }

    /// Whether any run is shown it.
    pub(crate) fn is_usable(&self) -> bool {
        self.card.status != CardStatus::Retired && !self.card.needs_review && !self.dormant
    }

    /// Whether it is kept from some or all runs until a person verifies it. No trial frees it.
    pub(crate) fn awaits_review(&self) -> bool {
        self.card.needs_review || self.private || !self.doubtful_terms.is_empty()
    }

    /// Whether a task with these terms has all of the card's doubtful ones, so that the card would
    /// tell it no word of another visitor's.
    pub(crate) fn may_be_shown_with(&self, task_terms: &BTreeSet<String>) -> bool {
        self.doubtful_terms.is_subset(task_terms)
    }

    /// The scene that it came from, and then the others.
    pub(crate) fn all_scenes(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.card.scene).chain(&self.card.scenes)
    }

    /// The terms that it is found by.
    ///
    /// The counterexample is left out, because it says where the card does not belong.
    pub fn terms(&self) -> BTreeSet<String> {
        self.all_scenes()
            .chain([&self.card.title, &self.card.rule])
            .flat_map(|text| terms(text))
            .collect()
    }

    /// Makes it apply to further scenes, as far as they are new and it has room for them.
    pub(crate) fn add_scenes<'a>(&mut self, scenes: impl IntoIterator<Item = &'a String>) {
        for scene in scenes {
            if self.card.scenes.len() >= MAX_SCENES {
                return;
            }
            let scene_terms = terms(scene);
            if self.all_scenes().all(|known| terms(known) != scene_terms) {
                self.card.scenes.push(scene.clone());
            }
        }
    }

    /// Notes that a person has read it and vouches for it, so every customer may be shown it.
    pub fn verify(&mut self) {
        self.card.status = CardStatus::Verified;
        self.card.needs_review = false;
        self.private = false;
        self.private_to = None;
        self.doubtful_terms.clear();
        self.strikes = 0;
    }

    /// Changes what it says, at a person's request. It stays as trusted as it was, and is kept from
    /// whom it was kept, but for doubtful words that have been edited out.
    pub fn edit(&mut self, edit: CardEdit) {
        let mut before = self.card.clone();
        // A title that only repeats the rule would keep the words that are edited out of that.
        if before.title == title_from(&before.rule) {
            before.title.clear();
        }
        let edited = Self::new(before.edited(edit), self.created_at).card;
        // The failures were those of another rule.
        if edited.rule != self.card.rule {
            self.strikes = 0;
        }
        self.card = edited;
        let mut words = self.terms();
        words.extend(terms(&self.card.counterexample));
        self.doubtful_terms.retain(|term| words.contains(term));
    }

    /// The card as the public API shows it.
    pub fn view(&self) -> Card {
        let card = self.card.clone();
        Card {
            id: self.id,
            title: card.title,
            scene: card.scene,
            scenes: card.scenes,
            rule: card.rule,
            counterexample: card.counterexample,
            status: card.status,
            shared: self.owner().is_none(),
            worker: card.worker,
            needs_review: self.awaits_review(),
            conflicts: self.conflicts.iter().copied().collect(),
            source_run: card.source_run,
            use_count: self.use_count,
            applied_count: self.applied_count,
            created_at: time::to_system(self.created_at),
            updated_at: time::to_system(self.updated_at),
        }
    }
}

fn title_from(rule: &str) -> &str {
    text::head(rule.trim(), TITLE_CHARS)
}

/// Names one of the topology's `[[cards]]`. An entry that is edited becomes another card.
pub fn seed_digest(card: &NewCard) -> String {
    json::digest(&json!([
        card.title,
        card.scene,
        card.scenes,
        card.rule,
        card.counterexample,
        card.worker,
        card.status
    ]))
}
