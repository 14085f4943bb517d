//! Decides which of the premises that a Ralph task accepted are kept as findings.

use reach_shared::customer::Customer;
use reach_shared::journal::outcome::Standing;
use reach_shared::journal::state::{Premise, TaskView};
use reach_shared::text;

use super::evidence;
use super::findings::{ONLY_FOR, shelf};
use super::memory::{Memory, NewMemory};
use super::privacy::RunTerms;
use crate::tool::Toolbox;

/// How much of a premise, or of the request, is kept.
const LINE_CHARS: usize = 400;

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
