//! Compares the words of cards, to tell whether two say the same or disagree. No model is asked.

use std::collections::BTreeSet;

use reach_shared::text;

use super::stored::StoredCard;
use crate::learning::keywords::terms;

/// Two rules that say the same may differ in one of this many terms.
const TERMS_PER_EDIT: usize = 12;
/// If one rule only adds terms to the other, these may be this share of it.
const MOST_ADDED_PERCENT: usize = 30;
/// Two rules speak of the same things if at least one of this many terms is in both.
const TERMS_PER_SHARED_TERM: usize = 3;

/// The words that deny in the languages with Latin letters that notices come in, without accents.
const DENIALS: &str = "not no never avoid without unless nicht kein keine keinen keiner nie niemals \
    ohne ne pas jamais aucun aucune sans nunca ningun ninguna sin nao nenhum nenhuma sem non mai senza";
/// The same in Chinese and Japanese, which stand inside words.
const DENYING_SIGNS: [&str; 10] = [
    "不",
    "别",
    "勿",
    "禁",
    "免",
    "无",
    "没",
    "非",
    "ない",
    "ません",
];

/// Whether two cards have the same rule: their words are close, and no denial or number differs.
pub(super) fn repeats(card: &StoredCard, other: &StoredCard) -> bool {
    let rule = &card.card.rule;
    let other_rule = &other.card.rule;
    rule == other_rule
        || (are_close(rule, other_rule) && Stance::of(rule) == Stance::of(other_rule))
}

fn are_close(rule: &str, other_rule: &str) -> bool {
    let own = terms(rule);
    let others = terms(other_rule);
    let longer = own.len().max(others.len());
    if longer == 0 {
        return false;
    }
    let edits = strsim::generic_levenshtein(&own, &others);
    let only_adds = edits == own.len().abs_diff(others.len());
    edits * TERMS_PER_EDIT <= longer || (only_adds && edits * 100 <= longer * MOST_ADDED_PERCENT)
}

/// Whether two rules for one scene speak of the same things, and yet differ.
///
/// The order matters, because a short scene can be part of a longer one.
pub(super) fn contradicts(card: &StoredCard, other: &StoredCard) -> bool {
    let share_a_scene = other
        .all_scenes()
        .any(|scene| applies_to(card, &term_set(scene)));
    let own = term_set(&card.card.rule);
    let others = term_set(&other.card.rule);
    let shared_terms = own.intersection(&others).count();
    let all_terms = own.union(&others).count();
    share_a_scene && shared_terms * TERMS_PER_SHARED_TERM >= all_terms && !repeats(card, other)
}

/// Whether a card has a scene of whose terms at least half are among those given.
pub(super) fn applies_to(card: &StoredCard, given: &BTreeSet<String>) -> bool {
    card.all_scenes().any(|scene| {
        let scene = terms(scene);
        let found = scene.iter().filter(|term| given.contains(*term)).count();
        !scene.is_empty() && found * 2 >= scene.len()
    })
}

fn term_set(text: &str) -> BTreeSet<String> {
    terms(text).into_iter().collect()
}

/// The small words of a rule that turn its meaning.
#[derive(PartialEq)]
struct Stance {
    denials: usize,
    /// The words that have a digit, in order.
    numbers: Vec<String>,
}

impl Stance {
    fn of(rule: &str) -> Self {
        let rule = text::fold(rule)
            .replace('’', "'")
            .replace("n't", " not")
            .replace("cannot", "not");
        let mut denials = 0;
        for sign in DENYING_SIGNS {
            denials += rule.matches(sign).count();
        }
        let mut numbers = Vec::new();
        for word in text::words(&rule) {
            if DENIALS.split(' ').any(|denial| denial == word) {
                denials += 1;
            } else if word.bytes().any(|byte| byte.is_ascii_digit()) {
                numbers.push(word.to_owned());
            }
        }
        Self { denials, numbers }
    }
}
