//! Names the shelves of the cards' keyword index.
//!
//! A card stands on one shelf, by its worker, its customer and its status. A search names the
//! shelves that it reads, so it never comes across the cards of another worker or customer. The
//! names are stored, and must not change.

use std::collections::BTreeMap;

use reach_shared::card::CardStatus;
use reach_shared::customer::Customer;
use reach_shared::json;
use serde_json::json;

use super::stored::StoredCard;

type CustomerIds = BTreeMap<String, String>;

/// Without a worker it is a shelf of the pool, and without a customer it is for all customers.
fn name(worker: Option<&str>, customer: Option<&CustomerIds>, status: CardStatus) -> String {
    json::digest(&json!([worker, customer, status]))
}

/// The shelf that a card stands on. What must not be shown stands with the retired cards.
pub fn of(card: &StoredCard) -> String {
    if card.lacks_customer() {
        // No known customer is without ids, so no search reads this shelf.
        return name(card.owner(), Some(&CustomerIds::new()), CardStatus::Retired);
    }
    let status = if card.is_usable() {
        card.card.status
    } else {
        CardStatus::Retired
    };
    name(card.owner(), card.private_to.as_ref(), status)
}

/// The shelves of one status that a worker searches in a run of this customer.
pub fn to_search(worker: &str, customer: &Customer, status: CardStatus) -> Vec<String> {
    let ids = if customer.is_known() {
        Some(customer.ids())
    } else {
        None
    };
    within_reach(Some(worker), ids, &[status])
}

/// The shelves on which a card that says the same as a new one could stand.
pub fn to_merge_with(new: &StoredCard) -> Vec<String> {
    let statuses = [
        CardStatus::Verified,
        CardStatus::Candidate,
        CardStatus::Retired,
    ];
    within_reach(new.owner(), new.private_to.as_ref(), &statuses)
}

/// The shelves of the cards that every worker is shown.
pub fn pool() -> Vec<String> {
    within_reach(None, None, &[CardStatus::Verified, CardStatus::Candidate])
}

/// The shelves of the pool, those of the worker, and those of the worker for the customer.
fn within_reach(
    worker: Option<&str>,
    customer: Option<&CustomerIds>,
    statuses: &[CardStatus],
) -> Vec<String> {
    let mut shelves = Vec::new();
    for &status in statuses {
        shelves.push(name(None, None, status));
        if worker.is_some() {
            shelves.push(name(worker, None, status));
        }
        if customer.is_some() {
            shelves.push(name(worker, customer, status));
        }
    }
    shelves
}
