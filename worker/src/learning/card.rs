//! Cards: lessons, and the rules by which they come to be trusted.

use std::collections::BTreeSet;
use std::time::SystemTime;

use reach_shared::card::{CardId, CardStatus, MAX_SCENES, NewCard};
use reach_shared::customer::Customer;
use reach_shared::json::{self, Object};
use reach_shared::text;
use reach_shared::time::{self, Millis};
use serde::{Deserialize, Serialize};

use super::keywords::terms;

/// The failure that retires a card, counting those that no success has made up for.
const LAST_STRIKE: u32 = 2;

/// A lesson.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Card {
    /// Its number.
    pub id: i64,
    /// A few words to know it by.
    pub title: String,
    /// The situation that it came from.
    pub scene: String,
    /// The further situations that it applies to.
    pub scenes: Vec<String>,
    /// What to do.
    pub rule: String,
    /// When the rule does not hold.
    pub counterexample: String,
    /// How far it is trusted.
    pub status: CardStatus,
    /// Its worker. Without one it is for all.
    pub worker: Option<String>,
    /// It is in the pool that all workers see.
    pub shared: bool,
    /// It may hold a customer's data or an outsider's words. Until a person verifies it, nobody else is shown it.
    pub needs_review: bool,
    /// The cards of the pool that seem to say otherwise.
    pub conflicts: Vec<i64>,
    /// The run that it was learnt in.
    pub source_run: Option<String>,
    /// How many finished tasks were shown it.
    pub use_count: u64,
    /// When it was added.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub created_at: SystemTime,
    /// When it was last used or changed.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub updated_at: SystemTime,
}

/// What one task showed about a card in its prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trial {
    /// Nothing either way.
    Shown,
    /// It applied the card, and succeeded.
    Held,
    /// It applied the card, and failed or found it false.
    Failed,
}

/// A card as it is stored: add optional fields only.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredCard {
    /// Zero until it is stored.
    #[serde(skip)]
    pub id: CardId,
    /// Here `needs_review` means that nobody at all is shown it.
    pub card: NewCard,
    /// The context of its source run, by which it is erased.
    pub context: Object,
    /// Only runs with the same context are shown it.
    pub private: bool,
    /// The terms that a visitor's card shares with the data of its run, any of which may be
    /// personal. Until a person verifies the card, it is shown only to a task that has them all.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub doubtful_terms: BTreeSet<String>,
    /// A digest of the topology's entry that it came from.
    pub seed: Option<String>,
    /// That entry is no longer in the topology.
    pub dormant: bool,
    /// See [`Card::conflicts`].
    pub conflicts: BTreeSet<CardId>,
    /// See [`Card::use_count`].
    pub use_count: u64,
    /// Failures that no success has made up for.
    pub strikes: u32,
    /// See [`Card::created_at`].
    pub created_at: Millis,
    /// See [`Card::updated_at`].
    pub updated_at: Millis,
}

/// The name under which a worker's cards of one status are indexed. Nobody searches a shelf that is not theirs.
pub fn shelf(worker: Option<&str>, private_to: Option<&Object>, status: CardStatus) -> String {
    json::digest(&serde_json::json!([worker, private_to, status]))
}

impl StoredCard {
    /// A card that has not been used.
    pub fn new(mut card: NewCard, now: Millis) -> Self {
        if card.title.trim().is_empty() {
            card.title = text::head(card.rule.trim(), 60).to_owned();
        }
        card.shared &= card.status == CardStatus::Verified;
        Self {
            card,
            created_at: now,
            updated_at: now,
            ..Self::default()
        }
    }

    /// Keeps a card that may hold a customer's data from everyone else. A visitor cannot be
    /// recognised again, so a visitor's card is shown to nobody until a person verifies it.
    pub fn keep_private_to(&mut self, customer: &Customer) {
        if customer.is_known() {
            self.private = true;
        } else {
            self.card.needs_review = true;
        }
    }

    /// Whether it is kept from some or all runs until a person verifies it. No trial frees it.
    pub fn awaits_review(&self) -> bool {
        self.card.needs_review || self.private || !self.doubtful_terms.is_empty()
    }

    /// Whether a task with these terms has all of the card's doubtful ones, so that the card would
    /// tell it no word of another visitor's.
    pub fn may_be_shown_with(&self, task_terms: &BTreeSet<String>) -> bool {
        self.doubtful_terms.is_subset(task_terms)
    }

    /// Its worker, unless it is in the pool.
    pub fn owner(&self) -> Option<&str> {
        self.card.worker.as_deref().filter(|_| !self.card.shared)
    }

    /// Whether any run is shown it.
    pub fn is_usable(&self) -> bool {
        self.card.status != CardStatus::Retired && !self.card.needs_review && !self.dormant
    }

    /// Where it is indexed. What must not be shown stands with the retired cards.
    pub fn shelf(&self) -> String {
        let status = if self.is_usable() {
            self.card.status
        } else {
            CardStatus::Retired
        };
        shelf(self.owner(), self.private.then_some(&self.context), status)
    }

    /// The scene that it came from, and the others.
    pub fn all_scenes(&self) -> impl Iterator<Item = &String> {
        [&self.card.scene].into_iter().chain(&self.card.scenes)
    }

    /// What it is found by. The counterexample is left out: it says where the card does not belong.
    pub fn terms(&self) -> BTreeSet<String> {
        self.all_scenes()
            .chain([&self.card.title, &self.card.rule])
            .flat_map(|text| terms(text))
            .collect()
    }

    /// Makes it apply to further scenes.
    pub fn add_scenes<'a>(&mut self, scenes: impl IntoIterator<Item = &'a String>) {
        for scene in scenes {
            if self.card.scenes.len() < MAX_SCENES
                && self.all_scenes().all(|known| terms(known) != terms(scene))
            {
                self.card.scenes.push(scene.clone());
            }
        }
    }

    /// Counts a task of `run` that had it in its prompt.
    pub fn record(&mut self, trial: Trial, run: &str) {
        self.use_count += 1;
        match trial {
            _ if self.card.status == CardStatus::Retired => {}
            Trial::Shown => {}
            Trial::Held if self.card.source_run.as_deref() == Some(run) => {}
            Trial::Held if self.strikes > 0 => self.strikes -= 1,
            Trial::Held => self.card.status = CardStatus::Verified,
            Trial::Failed => {
                self.strikes += 1;
                self.card.shared = false;
                self.card.status = if self.strikes < LAST_STRIKE {
                    CardStatus::Candidate
                } else {
                    CardStatus::Retired
                };
            }
        }
    }

    /// A person has read it, and vouches for it.
    pub fn verify(&mut self) {
        (
            self.card.status,
            self.card.needs_review,
            self.private,
            self.strikes,
        ) = (CardStatus::Verified, false, false, 0);
        self.doubtful_terms.clear();
    }

    /// The card as callers see it.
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
            created_at: time::to_system(self.created_at),
            updated_at: time::to_system(self.updated_at),
        }
    }

    /// Whether two rules say the same: one adds a few words to the other, and no denial or number differs.
    pub fn repeats(&self, other: &Self) -> bool {
        let (own, others) = (terms(&self.card.rule), terms(&other.card.rule));
        let (edits, longer) = (
            strsim::generic_levenshtein(&own, &others),
            own.len().max(others.len()),
        );
        let only_adds = edits == own.len().abs_diff(others.len());
        let close = edits * 12 <= longer || (only_adds && edits * 10 <= longer * 3);
        (close && longer > 0 && stance(&self.card.rule) == stance(&other.card.rule))
            || self.card.rule == other.card.rule
    }

    /// Whether two rules for one scene speak of the same things, and yet differ.
    pub fn contradicts(&self, other: &Self) -> bool {
        let set = |text: &str| BTreeSet::from_iter(terms(text));
        let same_scene = self
            .all_scenes()
            .any(|own| other.all_scenes().any(|scene| is_about(own, &set(scene))));
        let (own, others) = (set(&self.card.rule), set(&other.card.rule));
        same_scene
            && own.intersection(&others).count() * 3 >= own.union(&others).count()
            && !self.repeats(other)
    }
}

/// Whether at least half of a scene's terms are among those given.
pub fn is_about(scene: &str, given: &BTreeSet<String>) -> bool {
    let scene = terms(scene);
    !scene.is_empty()
        && scene.iter().filter(|term| given.contains(*term)).count() * 2 >= scene.len()
}

/// How often a rule denies, and its numbers: the small words that turn its meaning.
fn stance(rule: &str) -> (usize, Vec<String>) {
    let rule = rule
        .to_lowercase()
        .replace('’', "'")
        .replace("n't", " not")
        .replace("cannot", "not");
    let denials = text::words(&rule)
        .filter(|word| ["not", "no", "never", "avoid", "without", "unless"].contains(word));
    let numbers = text::words(&rule).filter(|word| word.bytes().any(|byte| byte.is_ascii_digit()));
    (
        denials.count()
            + rule
                .matches(['不', '别', '勿', '禁', '免', '无', '没', '非'])
                .count(),
        numbers.map(Into::into).collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(rule: &str) -> StoredCard {
        let mut card = NewCard::new("dates", rule, "Logs.");
        card.source_run = Some("source".into());
        StoredCard::new(card, 0)
    }

    #[test]
    fn only_rules_that_say_the_same_are_duplicates() {
        let rule = card("Prefer the order date over the ship date within 30 days.");
        assert!(rule.repeats(&card(
            "always prefer order dates over ship dates within 30 days"
        )));
        assert!(card("查询前先统一日期格式").repeats(&card("查询前先统一日期格式。")));
        for other in [
            "Never prefer the order date over the ship date within 30 days.",
            "Don't prefer the order date over the ship date within 30 days.",
            "Prefer the ship date over the order date within 30 days.",
            "Prefer the order date over the ship date within 60 days.",
            "Prefer the invoice date over the ship date within 30 days.",
        ] {
            assert!(
                !rule.repeats(&card(other)) && rule.contradicts(&card(other)),
                "{other}"
            );
        }
        assert!(!rule.contradicts(&card("Ask which time zone is meant.")));
    }

    #[test]
    fn trust_is_earned_in_other_runs_and_lost_in_two_steps() {
        use CardStatus::{Candidate, Retired, Verified};
        let mut card = card("Look first.");
        let steps = [
            (Trial::Held, "source", Candidate),
            (Trial::Shown, "a", Candidate),
            (Trial::Held, "b", Verified),
            (Trial::Failed, "c", Candidate),
            (Trial::Held, "d", Candidate),
            (Trial::Held, "e", Verified),
            (Trial::Failed, "f", Candidate),
            (Trial::Failed, "g", Retired),
            (Trial::Held, "h", Retired),
        ];
        for (trial, run, status) in steps {
            card.record(trial, run);
            assert_eq!(card.card.status, status, "after {run}");
        }
    }
}
