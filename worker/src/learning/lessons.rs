//! What a finished task leaves behind: a memory, candidate cards, and word on the cards and tools that it used.
//! It happens after the answer has gone out.

use crate::learning::card::{StoredCard, Trial};
use crate::learning::memory::NewMemory;
use crate::learning::records::{Lessons, Sample};
use crate::learning::shelves::{LookupError, Shelves};
use reach_shared::card::{CardId, NewCard};
use reach_shared::journal::event::{Ending, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, Ledger, RunState, TaskState};
use reach_shared::journal::thought::{Lesson, Reflection};
use reach_shared::model::message::Usage;
use reach_shared::topology::Depth;
use reach_shared::{json, text, time};
use serde::Deserialize;

use super::privacy;

use crate::learning::records::tool_record;
use crate::learning::reflect;
use crate::model::Unanswered;
use crate::verify::verifier::parse_json;
use crate::{Agent, Recollection, prompt};

/// The endings that are the worker's own doing, unlike a dead service or the run's budget.
const OWN_FAULTS: [&str; 6] = [
    "unverified",
    "max_steps",
    "max_iterations",
    "oscillation",
    "loop",
    "bad_calls",
];

fn succeeded(ending: &Ending) -> bool {
    ending.status == Status::Done && ending.reason.is_none()
}

fn failed(ending: &Ending) -> bool {
    ending
        .reason
        .as_deref()
        .is_some_and(|reason| OWN_FAULTS.contains(&reason))
}

impl Agent {
    /// Whether a task has ended with anything still to be learnt from it.
    pub fn has_lessons(&self, run: &RunState, task: &TaskState) -> bool {
        let keeps_anything = || {
            task.depth.is_some()
                || task
                    .recall
                    .as_ref()
                    .is_some_and(|recall| !recall.cards.is_empty())
                || self.shelf_for(run, task).is_some()
                || !self.samples(run, task).is_empty()
        };
        task.ending.is_some()
            && task.started
            && !task.node.probe
            && !task.learned
            && keeps_anything()
    }

    /// Whether learning from it takes a model call.
    pub fn reflects_on(&self, run: &RunState, task: &TaskState) -> bool {
        task.depth == Some(Depth::Reflect) && !task.steps.is_empty() && !run.cancelled()
    }

    /// `spent` is the run's tokens so far, which a reflection adds to.
    pub async fn lessons(
        &self,
        store: &dyn Shelves,
        ledger: &Ledger,
        task: &TaskState,
        spent: u64,
    ) -> Result<Lessons, LookupError> {
        let (run, recalled) = (
            &ledger.run,
            Recollection::load(store, task.recall.clone()).await?,
        );
        let events = if self.reflects_on(run, task) {
            self.reflect(ledger, task, &recalled, spent).await
        } else {
            Vec::new()
        };
        let afterwards = events.iter().filter_map(|event| match event {
            Payload::Reflected { reflection, .. } => reflection.as_deref(),
            _ => None,
        });
        let reflections: Vec<&Reflection> = task.reflections().chain(afterwards).collect();
        let lessons = reflections
            .iter()
            .filter_map(|reflection| reflection.lesson.as_ref());
        let candidates = lessons
            .map(|lesson| self.candidate(lesson, ledger, &recalled))
            .collect();
        let trials = recalled
            .cards
            .iter()
            .map(|card| (card.id, self.trial(card.id, run, task, &reflections)))
            .collect();
        let mut memory = self.memory(run, task);
        if let Some((memory, embedder)) = memory.as_mut().zip(self.embedder.as_ref()) {
            memory.embedding = embedder.embed(&memory.gist).await;
        }
        let (scenes, samples) = (self.settings.scenes.clone(), self.samples(run, task));
        Ok(Lessons {
            task: task.node.id,
            events,
            memory,
            candidates,
            trials,
            scenes,
            samples,
        })
    }

    /// The events of one reflection. If the model fails, the task simply has none.
    async fn reflect(
        &self,
        ledger: &Ledger,
        task: &TaskState,
        recalled: &Recollection,
        spent: u64,
    ) -> Vec<Payload> {
        let request = || prompt::reflection(self, ledger, task, recalled);
        let mut asking = self.route.ask(&request, &self.limits, &self.redactor);
        let (mut events, deadline) = (
            Vec::<Payload>::new(),
            tokio::time::Instant::now() + self.limits.deadline.0,
        );
        let (said, usage) = loop {
            if spent
                + events
                    .iter()
                    .map(|event| event.usage().tokens())
                    .sum::<u64>()
                >= self.limits.max_run_tokens.get()
            {
                break (
                    Err("the run has used up its tokens".to_owned()),
                    Usage::default(),
                );
            }
            match tokio::time::timeout_at(deadline, asking.attempt()).await {
                Ok(Ok(answered)) => {
                    let said = parse_json(&answered.reply.text).and_then(|said| {
                        reflect::Said::deserialize(said).map_err(|error| error.to_string())
                    });
                    break (
                        said.map_err(|cause| format!("the reply does not fit the schema: {cause}")),
                        answered.reply.usage,
                    );
                }
                Ok(Err(Unanswered::Failed { error })) => {
                    break (Err(error), Usage::default());
                }
                Ok(Err(retried)) => events.push(retried.into()),
                Err(_) => {
                    break (
                        Err("it took longer than the `deadline`".into()),
                        Usage::default(),
                    );
                }
            }
        };
        let mut dropped = Vec::new();
        let said = said
            .map_err(|cause| dropped.push(format!("There is no reflection: {cause}")))
            .ok();
        let reflection = said.map(|said| reflect::check(said, ledger, task, &mut dropped).into());
        events.push(Payload::Reflected {
            reflection,
            dropped,
            usage,
        });
        events
    }

    fn candidate(&self, lesson: &Lesson, ledger: &Ledger, recalled: &Recollection) -> StoredCard {
        let (run, context) = (&ledger.run, json::as_texts(&ledger.run.context()));
        let personal = privacy::is_personal(self, lesson, ledger, recalled);
        let mut card = NewCard::new(&lesson.scene, &lesson.rule, &lesson.counterexample);
        (card.title, card.worker, card.source_run) = (
            lesson.title.clone(),
            Some(self.name.clone()),
            Some(run.id.to_string()),
        );
        // With no context there is no way to know its customer again.
        card.needs_review = run.gathered.tainted || (personal && context.is_empty());
        let mut card = StoredCard {
            private: personal && !context.is_empty(),
            context,
            ..StoredCard::new(card, time::now())
        };
        card.add_scenes(&self.settings.scenes);
        card
    }

    /// Being in the prompt of a task that went well proves nothing. The task must have acted on the card, and
    /// something other than the model's word must bear it out.
    fn trial(
        &self,
        card: CardId,
        run: &RunState,
        task: &TaskState,
        reflections: &[&Reflection],
    ) -> Trial {
        let applied: Vec<_> = reflections
            .iter()
            .flat_map(|reflection| &reflection.applied)
            .filter(|applied| applied.card == card)
            .collect();
        let Some(ending) = task
            .ending
            .as_ref()
            .filter(|_| !applied.is_empty() && !run.gathered.tainted)
        else {
            return Trial::Shown;
        };
        let goal_met = reflections
            .last()
            .is_some_and(|reflection| reflection.goal_met);
        let was_checked = self.settings.verify.is_some() || self.settings.done_when.is_some();
        let cannot_observe = !self.toolbox.has_own_tools();
        if failed(ending)
            || (succeeded(ending) && !goal_met)
            || applied
                .iter()
                .any(|applied| !applied.held && applied.cites.is_some())
        {
            Trial::Failed
        } else if succeeded(ending)
            && applied.iter().all(|applied| applied.held)
            && (applied.iter().any(|applied| applied.cites.is_some())
                || (cannot_observe && was_checked))
        {
            Trial::Held
        } else {
            Trial::Shown
        }
    }

    fn shelf_for(&self, run: &RunState, task: &TaskState) -> Option<String> {
        let finished = self.settings.memory.is_some()
            && (task.ended_as(Status::Done) || task.ended_as(Status::NeedsInput));
        finished.then(|| self.memory_shelf(&run.context()))?
    }

    /// Made of the journal's own words, so it costs no model call and invents nothing.
    fn memory(&self, run: &RunState, task: &TaskState) -> Option<NewMemory> {
        let (shelf, ending) = (self.shelf_for(run, task)?, task.ending.as_ref()?);
        let writes = run
            .calls_for(task)
            .filter(|call| call.is_write() && call.succeeded())
            .take(5);
        // Bound arguments are hidden from models, now and later.
        let write = |call: &Call| {
            Some((
                "Done",
                format!(
                    "{} {}",
                    call.tool,
                    call.edited.as_ref().or(call.proposed.as_ref().ok())?
                ),
            ))
        };
        let answer = ending
            .answer
            .clone()
            .or(ending.output.as_ref().map(ToString::to_string));
        let parts = [("Customer", run.arrival.input.clone())]
            .into_iter()
            .chain(task.node.text.clone().map(|text| ("Task", text)));
        let parts = parts
            .chain(writes.filter_map(write))
            .chain(answer.map(|answer| ("Answer", answer)));
        let (lines, gist): (Vec<_>, Vec<_>) = parts
            .map(|(label, part)| {
                (
                    format!("{label}: {}", text::head(&part, 400)),
                    text::head(&part, 400).to_owned(),
                )
            })
            .unzip();
        let (worker, tainted) = (self.name.clone(), run.gathered.tainted);
        Some(NewMemory {
            shelf,
            worker,
            context: run.context(),
            text: lines.join("\n"),
            gist: gist.join("\n"),
            tainted,
            embedding: None,
        })
    }

    fn samples(&self, run: &RunState, task: &TaskState) -> Vec<Sample> {
        let compared = run.calls_for(task).filter(|call| {
            call.attempts > 0 && self.toolbox.alternatives(&call.tool).next().is_some()
        });
        let of_tool = |call: &Call| Sample {
            name: tool_record(&call.tool),
            success: f64::from(call.succeeded()) / f64::from(call.attempts),
            latency_ms: call.duration_ms,
        };
        let telling = task
            .ending
            .as_ref()
            .filter(|ending| succeeded(ending) || failed(ending));
        let own = telling
            .filter(|_| self.asked_depth(run, task).0 == Depth::Auto)
            .map(|ending| Sample {
                name: super::records::worker_record(&self.name),
                success: f64::from(succeeded(ending)),
                latency_ms: task.active_ms.end - task.active_ms.start,
            });
        compared.map(of_tool).chain(own).collect()
    }
}
