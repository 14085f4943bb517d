use reach_shared::card::CardStatus::{Candidate, Retired, Verified};
use reach_shared::card::{CardId, NewCard};
use reach_shared::customer::{Customer, CustomerKeys};
use reach_shared::json::{self, Object};
use serde_json::{Value, json};

use super::likeness::{contradicts, repeats};
use super::merge::merge;
use super::ranking::{self, Match};
use super::stored::StoredCard;
use super::trust::{self, Trial};
use super::{conflicts, shelf};
use crate::learning::keywords::terms;
use crate::learning::shelves::Reader;

const RULE: &str = "Prefer the order date over the ship date within 30 days.";

fn card(rule: &str) -> StoredCard {
    let mut card = NewCard::new("dates", rule, "Logs.");
    card.source_run = Some("source".into());
    StoredCard::new(card, 0)
}

/// A stored card of the worker `desk`.
fn stored(id: CardId) -> StoredCard {
    let mut card = card(RULE);
    card.id = id;
    card.card.worker = Some("desk".into());
    card
}

fn keys() -> CustomerKeys {
    CustomerKeys::Declared(["member".to_owned()].into())
}

fn object(value: Value) -> Object {
    serde_json::from_value(value).unwrap()
}

fn customer(context: Value) -> Customer {
    keys().identify(&object(context))
}

/// Whether a worker's search reads the card's shelf. A lookup by id must agree.
fn is_shown(card: &StoredCard, worker: &str, context: Value) -> bool {
    let reader = Reader::new(worker, &keys(), &object(context), None);
    let shelves = shelf::to_search(worker, &reader.customer, card.card.status);
    let is_found = shelves.contains(&shelf::of(card));
    assert_eq!(reader.may_see(card), is_found);
    is_found
}

#[test]
fn only_rules_that_say_the_same_are_duplicates() {
    let rule = card(RULE);
    let reworded = card("always prefer order dates over ship dates within 30 days");
    assert!(repeats(&rule, &reworded));
    assert!(repeats(
        &card("查询前先统一日期格式"),
        &card("查询前先统一日期格式。")
    ));
    for other in [
        "Never prefer the order date over the ship date within 30 days.",
        "Don't prefer the order date over the ship date within 30 days.",
        "Prefer the ship date over the order date within 30 days.",
        "Prefer the order date over the ship date within 60 days.",
        "Prefer the invoice date over the ship date within 30 days.",
    ] {
        assert!(!repeats(&rule, &card(other)), "{other}");
        assert!(contradicts(&rule, &card(other)), "{other}");
    }
    assert!(!contradicts(&rule, &card("Ask which time zone is meant.")));
}

#[test]
fn a_denial_in_another_language_makes_another_rule() {
    let rule = "Erstatte die Versandkosten bei einer Rücksendung";
    assert!(!repeats(&card(rule), &card(&format!("{rule} nicht"))));
    let rule = "Reembolse os portes de envio numa devolução";
    assert!(!repeats(&card(rule), &card(&format!("Não {rule}"))));
}

#[test]
fn a_merge_verifies_only_the_words_that_a_person_vouched_for() {
    let mut old = stored(1);
    old.card.rule += " Notify Eve.";
    old.card.status = Retired;
    let mut new = stored(0);
    new.card.status = Verified;
    let merged = merge(vec![old.clone()], new.clone());
    assert_eq!((merged.id, merged.card.rule.as_str()), (1, RULE));

    old.card.needs_review = true;
    assert_eq!(merge(vec![old], new.clone()), new);
}

#[test]
fn trust_is_earned_in_other_runs_and_lost_in_two_steps() {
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
        trust::record(&mut card, trial, run, &[]);
        assert_eq!(card.card.status, status, "after {run}");
    }
}

#[test]
fn a_card_gains_a_workers_scenes_only_by_holding() {
    let mut card = stored(1);
    trust::record(&mut card, Trial::Shown, "a", &["refunds".into()]);
    trust::record(&mut card, Trial::Held, "b", &["invoices".into()]);
    assert_eq!(card.card.scenes, ["invoices"]);
}

#[test]
fn a_new_card_merges_only_into_one_that_is_shown_as_widely_or_retired() {
    type Change = fn(&mut StoredCard);
    let clean: Change = |_| {};
    let unreviewed: Change = |card| card.card.needs_review = true;
    let private: Change = |card| card.keep_private_to(&customer(json!({"member": "m"})));
    let doubtful: Change = |card| card.doubtful_terms = ["ship".to_owned()].into();
    let dormant: Change = |card| card.dormant = true;
    let retired: Change = |card| card.card.status = Retired;
    let cases = [
        (clean, clean, true),
        (clean, unreviewed, true),
        (clean, private, true),
        (unreviewed, clean, false),
        (unreviewed, private, false),
        (unreviewed, unreviewed, true),
        (private, clean, false),
        (private, private, true),
        (doubtful, clean, false),
        (doubtful, doubtful, true),
        (dormant, clean, false),
        (retired, clean, true),
    ];
    for (case, (change_old, change_new, merges)) in cases.into_iter().enumerate() {
        let mut old = stored(1);
        let mut new = stored(0);
        change_old(&mut old);
        change_new(&mut new);
        assert_eq!(merge(vec![old], new).id == 1, merges, "case {case}");
    }
}

#[test]
fn a_merge_takes_scenes_and_trust_only_from_a_card_that_awaits_no_review() {
    let mut old = stored(1);
    old.card.status = Retired;
    let mut new = stored(0);
    new.card.scene = "invoices".into();
    new.card.status = Verified;

    let merged = merge(vec![old.clone()], new.clone());
    assert_eq!(merged.card.scenes, ["invoices"]);
    assert_eq!(merged.card.status, Verified);

    new.card.needs_review = true;
    assert_eq!(merge(vec![old.clone()], new), old);
}

#[test]
fn both_cards_of_a_conflict_name_each_other_until_it_ends() {
    let mut first = stored(1);
    let mut second = stored(2);
    second.card.rule = format!("Never {RULE}");

    let pool = [first.clone(), second.clone()];
    assert_eq!(conflicts::update(&mut second, &pool), [1]);
    conflicts::mirror(&second, &mut first);
    assert_eq!(first.conflicts, [2].into());

    assert_eq!(conflicts::update(&mut second, &[]), [1]);
    conflicts::mirror(&second, &mut first);
    assert!(first.conflicts.is_empty());
}

#[test]
fn five_cards_are_chosen_by_scene_and_status_and_verified_ones_come_first() {
    let mut matches: Vec<Match> = (1..=8)
        .map(|id| Match {
            card: stored(id),
            score: 1.0,
        })
        .collect();
    matches[0].card.card.status = Verified;
    matches[0].score = 0.5;
    matches[1].score = 2.0;
    matches[6].card.card.scene = "invoices".into();
    matches[7].card.doubtful_terms = ["zhang".to_owned()].into();

    let shown = ranking::choose(matches, &terms("Which dates?"));
    let ids: Vec<CardId> = shown.iter().map(|card| card.id).collect();
    assert_eq!(ids, [1, 2, 6, 5, 4]);
}

#[test]
fn a_private_card_follows_its_customer_until_a_person_verifies_it() {
    let mut card = stored(1);
    card.keep_private_to(&customer(json!({"member": 42, "request": "a"})));
    assert!(is_shown(
        &card,
        "desk",
        json!({"member": "42", "request": "b"})
    ));
    assert!(!is_shown(
        &card,
        "desk",
        json!({"member": 43, "request": "a"})
    ));
    assert!(!is_shown(&card, "desk", json!({"request": "a"})));
    assert!(!is_shown(&card, "other", json!({"member": 42})));

    card.verify();
    assert!(is_shown(&card, "desk", json!({})));
    assert!(!is_shown(&card, "other", json!({})));
    card.card.shared = true;
    assert!(is_shown(&card, "other", json!({})));
}

#[test]
fn a_visitors_card_is_shown_to_nobody() {
    let mut card = stored(1);
    card.keep_private_to(&customer(json!({"channel": "web"})));
    assert!(!is_shown(&card, "desk", json!({"channel": "web"})));
}

#[test]
fn a_private_card_of_an_older_store_goes_to_the_customer_in_its_context() {
    let older = |context| StoredCard {
        private: true,
        context: json::as_texts(&object(context)),
        ..stored(1)
    };
    let mut card = older(json!({"member": 42, "request": "a"}));
    assert!(!is_shown(&card, "desk", json!({"member": 42})));
    card.find_customer(&keys());
    assert!(is_shown(&card, "desk", json!({"member": 42})));

    let mut card = older(json!({"member": null}));
    card.find_customer(&keys());
    assert!(card.card.needs_review && !card.lacks_customer());
}
