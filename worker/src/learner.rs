//! The [`Learner`], through which the runtime asks one worker to recall and to learn.
//!
//! Before a task's first step, the worker's actor takes a [`Learner::cue`], searches with
//! [`Learner::recall`], and settles the depth with [`Learner::choose_depth`]. Once the run has
//! settled, the coordinator collects the [`Learner::lessons`] of each task that
//! [has any](Learner::has_lessons), and hands them to the store.
//!
//! The rules are in [`learning`](crate::learning). This module stands above that one and above the
//! prompts because it needs both: a prompt shows what was recalled, and a reflection needs a
//! prompt.

use reach_shared::customer::{Customer, CustomerKeys};
use reach_shared::journal::state::TaskView;
use reach_shared::journal::thought::Reflection;
use reach_shared::json::Object;
use reach_shared::topology::{Depth, Privacy, Worker};

use crate::learning::card::StoredCard;
use crate::learning::depth::{DepthChoice, DepthPolicy};
use crate::learning::lessons::FinishedTask;
use crate::learning::memory::{NewMemory, memory_shelf};
use crate::learning::recall::{Cue, Recollection};
use crate::learning::records::{Lessons, Sample, TrackRecord};
use crate::learning::reflect::shown_cards;
use crate::learning::reflection_event::ReflectionEvent;
use crate::learning::reflector::Reflector;
use crate::learning::shelves::{LookupError, Reader, Shelves};
use crate::model::Embedder;
use crate::prompt::Prompter;
use crate::tool::Toolbox;

/// Recalls and learns for one worker. It knows of a run only what a [`TaskView`] shows, and of the
/// store only the [`Shelves`] that it is handed.
#[derive(Clone, Copy)]
pub struct Learner<'a> {
    pub(crate) name: &'a str,
    pub(crate) settings: &'a Worker,
    pub(crate) toolbox: &'a Toolbox,
    /// This is set only for a worker that keeps memories.
    pub(crate) embedder: Option<&'a Embedder>,
    /// The topology's depth.
    pub(crate) default_depth: Depth,
    pub(crate) prompter: Prompter<'a>,
    pub(crate) privacy: &'a Privacy,
    pub(crate) reflector: Reflector<'a>,
}

impl<'a> Learner<'a> {
    /// Whose shelves this worker reads in a run with this context.
    pub fn reader(self, keys: &CustomerKeys, context: Object) -> Reader {
        let memory_shelf = match &self.settings.memory {
            Some(memory) => memory_shelf(self.name, &memory.scope, &context),
            None => None,
        };
        Reader::new(self.name, keys, &context, memory_shelf)
    }

    /// What a task should search for. There is a cue only before its first step, while it has
    /// recalled nothing. Otherwise [`Recollection::load`] looks up what its principal recalled.
    pub(crate) fn cue(self, view: TaskView<'_>) -> Option<Cue> {
        if !is_new(view) || view.task().recall.is_some() {
            return None;
        }
        let has_memories = self.memory_shelf(view).is_some();
        let mut cue = Cue::new(view, &self.settings.scenes, has_memories);
        // Only a search for memories sends the text to a model.
        if has_memories {
            cue.change_task(|text| self.remove_unfindable(view, [text]));
        }
        // The runs of a standing goal hand their findings on themselves.
        if self.depth_policy().may_be_ralph(view) && view.watch().is_none() {
            return Some(cue.with_findings(view));
        }
        Some(cue)
    }

    /// Searches the worker's own shelves, and the pool of shared cards.
    pub(crate) async fn recall(
        self,
        shelves: &dyn Shelves,
        cue: &Cue,
    ) -> Result<Recollection, LookupError> {
        Recollection::search(shelves, cue, self.embedder, self.toolbox).await
    }

    /// Whether [`Self::choose_depth`] would read the worker's track record, which costs a lookup.
    pub(crate) fn needs_track_record(self, view: TaskView<'_>) -> bool {
        awaits_depth(view) && self.depth_policy().is_auto(view)
    }

    /// The depth to journal for a task. It is `None` if the depth is settled already, or if it is
    /// plain `react`, which needs no event.
    pub(crate) fn choose_depth(
        self,
        view: TaskView<'_>,
        recalled: &Recollection,
        record: Option<TrackRecord>,
    ) -> Option<DepthChoice> {
        if !awaits_depth(view) {
            return None;
        }
        self.depth_policy().choose(view, &recalled.cards, record)
    }

    /// Whether a task has ended with anything still to be learnt from it.
    pub fn has_lessons(self, view: TaskView<'_>) -> bool {
        let task = view.task();
        let Some(finished) = self.finished(view) else {
            return false;
        };
        // Only a model's work has anything to teach.
        if !task.started || task.node.probe || task.node.call.is_some() || task.learned {
            return false;
        }
        task.depth.is_some()
            || !shown_cards(view).is_empty()
            || (finished.is_memorable() && self.memory_shelf(view).is_some())
            || !self.samples(finished).is_empty()
    }

    /// Whether learning from a task takes a model call.
    pub fn reflects_on(self, view: TaskView<'_>) -> bool {
        let task = view.task();
        task.depth == Some(Depth::Reflect) && !task.steps.is_empty() && !view.is_cancelled()
    }

    /// What a finished task of this customer leaves behind. A task that has not ended leaves
    /// nothing. `spent` is the run's tokens so far, which a reflection adds to.
    pub async fn lessons(
        self,
        shelves: &dyn Shelves,
        view: TaskView<'_>,
        customer: &Customer,
        spent: u64,
    ) -> Result<Lessons, LookupError> {
        let task = view.task();
        let Some(finished) = self.finished(view) else {
            return Ok(Lessons {
                task: task.node.id,
                ..Lessons::default()
            });
        };
        let recalled = Recollection::load(shelves, task.recall.clone()).await?;
        let events = if self.reflects_on(view) {
            let request = || self.prompter.reflection(view, &recalled);
            self.reflector.reflect(view, &request, spent).await
        } else {
            Vec::new()
        };

        let mut reflections: Vec<&Reflection> = task.reflections().collect();
        reflections.extend(events.iter().filter_map(ReflectionEvent::reflection));
        let mut candidates = finished.candidates(&reflections, &recalled, customer);
        for StoredCard { card, .. } in &mut candidates {
            let texts = [
                &mut card.title,
                &mut card.scene,
                &mut card.rule,
                &mut card.counterexample,
            ];
            self.remove_unfindable(view, texts);
        }
        let mut findings = finished.findings(&recalled, customer);
        for finding in &mut findings {
            self.remove_unfindable(view, [&mut finding.text, &mut finding.gist]);
        }
        let mut trials = Vec::new();
        for card in &recalled.cards {
            trials.push((card.id, finished.trial(card, &reflections)));
        }
        Ok(Lessons {
            task: task.node.id,
            events,
            memory: self.memory(finished).await,
            findings,
            candidates,
            trials,
            scenes: self.settings.scenes.clone(),
            samples: self.samples(finished),
        })
    }

    async fn memory(self, finished: FinishedTask<'_>) -> Option<NewMemory> {
        if !finished.is_memorable() {
            return None;
        }
        let mut memory = finished.memory(self.memory_shelf(finished.view)?);
        self.remove_unfindable(finished.view, [&mut memory.text, &mut memory.gist]);
        if let Some(embedder) = self.embedder {
            memory.embedding = embedder.embed(&memory.gist).await;
        }
        Some(memory)
    }

    /// Only the result that it came from shows a text to be an address. So such values are taken
    /// out of whatever goes to the embedding model, or on to other conversations.
    fn remove_unfindable<const N: usize>(self, view: TaskView<'_>, texts: [&mut String; N]) {
        if !self.privacy.masks() {
            return;
        }
        let mut stand_ins = view.stand_ins(self.privacy);
        for text in texts {
            stand_ins.remove_unfindable(text);
        }
    }

    /// The worker's own record is kept only under `auto`, since nothing else reads it.
    fn samples(self, finished: FinishedTask<'_>) -> Vec<Sample> {
        let mut samples = finished.tool_samples();
        if self.depth_policy().is_auto(finished.view)
            && let Some(sample) = finished.worker_sample()
        {
            samples.push(sample);
        }
        samples
    }

    /// The shelf of the worker's memories, if it keeps any and the run has a value for their scope.
    fn memory_shelf(self, view: TaskView<'_>) -> Option<String> {
        let memory = self.settings.memory.as_ref()?;
        memory_shelf(self.name, &memory.scope, &view.context())
    }

    fn finished(self, view: TaskView<'a>) -> Option<FinishedTask<'a>> {
        Some(FinishedTask {
            settings: self.settings,
            toolbox: self.toolbox,
            view,
            ending: view.task().ending.as_ref()?,
        })
    }

    fn depth_policy(self) -> DepthPolicy<'a> {
        DepthPolicy {
            settings: self.settings,
            default: self.default_depth,
            has_tools: self.toolbox.has_own_tools(),
        }
    }
}

/// Whether a task is before its first step. A probe never is, since it continues its principal.
fn is_new(view: TaskView<'_>) -> bool {
    let task = view.task();
    task.steps.is_empty() && !task.node.probe
}

fn awaits_depth(view: TaskView<'_>) -> bool {
    is_new(view) && view.task().depth.is_none()
}
