//! Findings: the premises that a Ralph task accepted, kept with their date for later tasks to test.
//!
//! A finding is stored as a memory, on a shelf of its own for each worker and customer. So it is
//! listed, deleted and forgotten as memories are. Visitors share a shelf, which gets only what
//! impersonal tools have shown.

use std::collections::BTreeSet;

use reach_shared::customer::Customer;
use reach_shared::journal::outcome::Standing;
use reach_shared::journal::state::{Premise, TaskView};
use reach_shared::{json, text};
use serde_json::json;

use super::evidence;
use super::memory::{Memory, NewMemory};
use super::privacy::RunTerms;
use crate::tool::Toolbox;

/// How much of a premise, or of the request, is kept.
const LINE_CHARS: usize = 400;

/// Begins the first line of a visitor's finding that has words of its request. Like such a card, it
/// is shown only to a task that has them all.
const ONLY_FOR: &str = "Only for tasks about: ";

/// Names the shelf of one worker's findings for one customer. The names are stored.
pub(super) fn shelf(worker: &str, customer: &Customer) -> String {
    json::digest(&json!([
        "findings",
        worker,
        customer.is_known(),
        customer.ids()
    ]))
}

/// Makes the findings of one task that has ended.
pub(super) struct Keeper<'a> {
    pub view: TaskView<'a>,
    pub toolbox: &'a Toolbox,
    pub customer: &'a Customer,
    pub run_terms: &'a RunTerms,
}

impl Keeper<'_> {
    /// The task's findings, without those that it `recalled` with the same evidence.
    pub(super) fn findings(&self, recalled: &[Memory]) -> Vec<NewMemory> {
        let mut findings = Vec::new();
        for premise in self.view.premises() {
            if premise.standing == Standing::Accepted
                && !premise.grounded.is_empty()
                && self.may_keep(premise)
            {
                findings.push(self.finding(premise));
            }
        }
        findings.retain(|new| recalled.iter().all(|old| old.text != new.text));
        findings
    }

    fn may_keep(&self, premise: Premise<'_>) -> bool {
        let mut nodes = self.view.planned();
        let Some(node) = nodes.find(|node| node.node().id == premise.source()) else {
            return false;
        };
        if evidence::of_node(node)
            .iter()
            .all(|source| source.is_calculation)
        {
            return false;
        }
        let is_impersonal = node.own_probe().is_some_and(|probe| {
            let mut calls = probe.calls.iter().filter(|call| call.reaches_a_tool());
            calls.all(|call| self.toolbox.is_impersonal(&call.tool))
        });
        self.customer.is_known() || is_impersonal
    }

    fn finding(&self, premise: Premise<'_>) -> NewMemory {
        let stated = text::head(premise.grounded, LINE_CHARS);
        let mut text = format!("Finding: {stated}\n{}", premise.quote());
        let doubtful = self
            .run_terms
            .shared_with_text(&format!("{stated}\n{}", premise.quote()));
        if !self.customer.is_known() && !doubtful.is_empty() {
            let words: Vec<String> = doubtful.into_iter().collect();
            text = format!("{ONLY_FOR}{}\n{text}", words.join(" "));
        }
        let task = &self.view.task().node;
        let question = task.text.as_deref().unwrap_or(self.view.message().text);
        NewMemory {
            shelf: shelf(&task.worker, self.customer),
            worker: task.worker.clone(),
            context: self.view.context(),
            text,
            // A cause seldom has the words of the question that it answers.
            gist: format!("{stated}\n{}", text::head(question, LINE_CHARS)),
            tainted: false,
            embedding: None,
        }
    }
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
