//! What a finished task leaves behind: a memory, findings, candidate cards, and word on the cards and tools
//! that it used.
//!
//! Everything here follows from the journal and the task's reflections. It is worked out after the
//! answer has gone out, and the store keeps it in one transaction.

use reach_shared::card::NewCard;
use reach_shared::customer::Customer;
use reach_shared::journal::event::Ending;
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::TaskView;
use reach_shared::journal::thought::{Applied, Lesson, Reflection};
use reach_shared::topology::Worker;
use reach_shared::{json, text};

use super::card::{StoredCard, Trial};
use super::keeper::Keeper;
use super::memory::NewMemory;
use super::privacy::RunTerms;
use super::recall::Recollection;
use super::records::{Sample, tool_record, worker_record};
use crate::tool::Toolbox;

/// The endings that are the worker's own doing, unlike a dead service or the run's budget.
const OWN_FAULTS: [&str; 6] = [
    "unverified",
    "max_steps",
    "max_iterations",
    "oscillation",
    "loop",
    "bad_calls",
];

/// How many of a task's writes its memory lists.
const REMEMBERED_WRITES: usize = 5;

/// The most characters in one line of a memory.
const MEMORY_LINE_CHARS: usize = 400;

/// What the ending of a task says about its worker.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Performance {
    /// The worker did the task itself.
    Succeeded,
    /// The task failed by the worker's own fault.
    Failed,
    /// The ending says nothing either way, as when the worker declined or a service was down.
    Unclear,
}

impl Performance {
    fn of(ending: &Ending) -> Self {
        match ending.reason.as_deref() {
            None if ending.status == Status::Done => Self::Succeeded,
            Some(reason) if OWN_FAULTS.contains(&reason) => Self::Failed,
            _ => Self::Unclear,
        }
    }
}

/// A task that has ended, with the settings of its worker.
#[derive(Clone, Copy)]
pub(crate) struct FinishedTask<'a> {
    pub settings: &'a Worker,
    pub toolbox: &'a Toolbox,
    pub view: TaskView<'a>,
    pub ending: &'a Ending,
}

impl FinishedTask<'_> {
    /// A candidate card for each lesson of the task's reflections.
    ///
    /// A card that may be personal is private to a known customer. A visitor cannot be recognised
    /// again, so a visitor's card records its doubtful terms instead, and is shown only to those
    /// who bring all of these themselves.
    pub(crate) fn candidates(
        self,
        reflections: &[&Reflection],
        recalled: &Recollection,
        customer: &Customer,
    ) -> Vec<StoredCard> {
        let lessons: Vec<&Lesson> = reflections
            .iter()
            .filter_map(|reflection| reflection.lesson.as_ref())
            .collect();
        if lessons.is_empty() {
            return Vec::new();
        }
        let run_terms = RunTerms::new(self.view, recalled, customer, self.settings, self.toolbox);
        let mut candidates = Vec::new();
        for lesson in lessons {
            let mut card = self.card(lesson);
            let doubtful_terms = run_terms.shared_with(lesson);
            if !customer.is_known() {
                card.doubtful_terms = doubtful_terms;
            } else if !doubtful_terms.is_empty() {
                card.keep_private_to(customer);
            }
            candidates.push(card);
        }
        candidates
    }

    /// The premises that the task accepted. An outsider's text may have dictated those of a tainted
    /// run.
    pub(crate) fn findings(self, recalled: &Recollection, customer: &Customer) -> Vec<NewMemory> {
        if !self.view.task().is_ralph() || self.view.is_tainted() {
            return Vec::new();
        }
        let keeper = Keeper {
            view: self.view,
            toolbox: self.toolbox,
            customer,
            run_terms: &RunTerms::new(self.view, recalled, customer, self.settings, self.toolbox),
        };
        keeper.findings(&recalled.findings)
    }

    fn card(self, lesson: &Lesson) -> StoredCard {
        let mut card = NewCard::new(&lesson.scene, &lesson.rule, &lesson.counterexample);
        card.title = lesson.title.clone();
        card.worker = Some(self.view.task().node.worker.clone());
        card.source_run = Some(self.view.run_id().to_string());
        // An outsider's text may have dictated the lesson.
        card.needs_review = self.view.is_tainted();

        let mut stored = StoredCard::new(card, self.view.last_event_at());
        stored.context = json::as_texts(&self.view.context());
        stored.source_conversation = self.conversation();
        stored.add_scenes(&self.settings.scenes);
        stored
    }

    /// What the task showed about a card in its prompt.
    ///
    /// Being in the prompt of a task that went well proves nothing. The task must have acted on the
    /// card, and something other than the model's word must bear it out.
    pub(crate) fn trial(self, card: &StoredCard, reflections: &[&Reflection]) -> Trial {
        let uses: Vec<&Applied> = reflections
            .iter()
            .flat_map(|reflection| &reflection.applied)
            .filter(|applied| applied.card == card.id)
            .collect();
        if uses.is_empty() {
            return Trial::Shown;
        }
        if self.view.is_tainted() {
            return Trial::Applied;
        }
        let is_refuted = |applied: &&Applied| !applied.held && applied.cites.is_some();
        if uses.iter().any(is_refuted) {
            return Trial::Failed;
        }
        // A Ralph task need not reflect in the round of its answer, and earlier ones were not done.
        let goal_met = match self.view.task().iterations.last() {
            Some(last) => last.reflection.as_ref().is_none_or(|own| own.goal_met),
            None => reflections.last().is_some_and(|last| last.goal_met),
        };
        match Performance::of(self.ending) {
            Performance::Failed => Trial::Failed,
            Performance::Succeeded if !goal_met => Trial::Failed,
            Performance::Succeeded if self.is_borne_out(&uses) && self.is_apart_from(card) => {
                Trial::Held
            }
            Performance::Succeeded | Performance::Unclear => Trial::Applied,
        }
    }

    /// Whether the task is of another conversation than the card. A follow-up sees the same data
    /// and the same answer, so it is no second witness. A host that keeps the history itself does
    /// not say which conversation a follow-up is of.
    fn is_apart_from(self, card: &StoredCard) -> bool {
        let Some(source) = card.card.source_run.as_deref() else {
            return true;
        };
        let mut turns = self.view.earlier_turns();
        if turns.any(|turn| turn.run_id().as_str() == source) {
            return false;
        }
        match self.conversation() {
            Some(own) => card.source_conversation != Some(own),
            None => self.view.given_history().len() == 0,
        }
    }

    /// The digest of the task's conversation. The runs of a standing goal count as one.
    fn conversation(self) -> Option<String> {
        let name = match self.view.watch() {
            Some(_) => self.view.message().text,
            None => self.view.conversation()?,
        };
        Some(json::digest(&name.into()))
    }

    /// Whether a card held each time that it was used, by more than the model's word.
    fn is_borne_out(self, uses: &[&Applied]) -> bool {
        let always_held = uses.iter().all(|applied| applied.held);
        let has_quote = uses.iter().any(|applied| applied.cites.is_some());
        // A worker without tools has nothing to quote, so the check of its answer stands in.
        let answer_was_checked =
            self.settings.verify.is_some() || self.settings.done_when.is_some();
        always_held && (has_quote || (!self.toolbox.has_own_tools() && answer_was_checked))
    }

    /// Whether the task ended in a way that is worth a memory: with an answer or a question.
    pub(crate) fn is_memorable(self) -> bool {
        matches!(self.ending.status, Status::Done | Status::NeedsInput)
    }

    /// The task's memory, for this shelf. It is made of the journal's own words, so it costs no
    /// model call and invents nothing.
    pub(crate) fn memory(self, shelf: String) -> NewMemory {
        let node = &self.view.task().node;
        let mut lines = MemoryLines::default();
        lines.add("Customer", self.view.message().text);
        if let Some(task) = &node.text {
            lines.add("Task", task);
        }
        let calls = self.view.calls();
        let writes = calls.filter(|call| call.is_write() && call.succeeded());
        for call in writes.take(REMEMBERED_WRITES) {
            // These are not the final arguments, since bound ones stay hidden from models.
            if let Some(arguments) = call.edited.as_ref().or(call.proposed.as_ref().ok()) {
                lines.add("Done", &format!("{} {arguments}", call.tool));
            }
        }
        if let Some(answer) = &self.ending.answer {
            lines.add("Answer", answer);
        } else if let Some(output) = &self.ending.output {
            lines.add("Answer", &output.to_string());
        }
        NewMemory {
            shelf,
            worker: node.worker.clone(),
            context: self.view.context(),
            text: lines.labelled.join("\n"),
            gist: lines.bare.join("\n"),
            tainted: self.view.is_tainted(),
            embedding: None,
        }
    }

    /// How each call went that was sent to a tool which has an alternative.
    pub(crate) fn tool_samples(self) -> Vec<Sample> {
        let mut samples = Vec::new();
        for call in self.view.calls() {
            if call.attempts > 0 && self.toolbox.alternatives(&call.tool).next().is_some() {
                samples.push(Sample {
                    name: tool_record(&call.tool),
                    success: f64::from(call.succeeded()) / f64::from(call.attempts),
                    latency_ms: call.duration_ms,
                });
            }
        }
        samples
    }

    /// How the task went, if that says anything about its worker.
    pub(crate) fn worker_sample(self) -> Option<Sample> {
        let success = match Performance::of(self.ending) {
            Performance::Succeeded => 1.0,
            Performance::Failed => 0.0,
            Performance::Unclear => return None,
        };
        let task = self.view.task();
        Some(Sample {
            name: worker_record(&task.node.worker),
            success,
            latency_ms: task.active_ms.end - task.active_ms.start,
        })
    }
}

/// The lines of a memory, in two forms.
#[derive(Default)]
struct MemoryLines {
    /// As a model is shown them.
    labelled: Vec<String>,
    /// As they are searched. Every memory has the labels, so those would match any search for one.
    bare: Vec<String>,
}

impl MemoryLines {
    fn add(&mut self, label: &str, line: &str) {
        let line = text::head(line, MEMORY_LINE_CHARS);
        self.labelled.push(format!("{label}: {line}"));
        self.bare.push(line.to_owned());
    }
}
