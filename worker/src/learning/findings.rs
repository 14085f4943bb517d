//! Findings: the premises that a Ralph task accepted, kept with their date for later tasks to test.
//!
//! A finding is stored as a memory, on a shelf of its own for each worker and customer. So it is
//! listed, deleted and forgotten as memories are. Visitors share a shelf, which gets only what
//! impersonal tools have shown.

use std::collections::BTreeSet;

use reach_shared::customer::Customer;
use reach_shared::json;
use serde_json::json;

use super::memory::Memory;

/// Begins the first line of a visitor's finding that has words of its request. Like such a card, it
/// is shown only to a task that has them all.
pub(super) const ONLY_FOR: &str = "Only for tasks about: ";

/// Names the shelf of one worker's findings for one customer. The names are stored.
pub(super) fn shelf(worker: &str, customer: &Customer) -> String {
    json::digest(&json!([
        "findings",
        worker,
        customer.is_known(),
        customer.ids()
    ]))
}

/// Whether a task with these terms may be shown a finding.
pub(super) fn may_be_shown_with(finding: &Memory, task_terms: &BTreeSet<String>) -> bool {
    let (needed, _) = split(finding);
    needed
        .split_whitespace()
        .all(|term| task_terms.contains(term))
}

/// A finding as a model is shown it.
pub(crate) fn text_of(finding: &Memory) -> &str {
    split(finding).1
}

/// The terms that a task needs, and the rest.
fn split(finding: &Memory) -> (&str, &str) {
    let marked = finding.text.strip_prefix(ONLY_FOR);
    let parts = marked.and_then(|text| text.split_once('\n'));
    parts.unwrap_or(("", &finding.text))
}
