//! What a task is given from earlier runs: memories, cards, and advice on alternative tools.
//!
//! Before its first step, a task searches the shelves with a [`Cue`], and journals the numbers of
//! what it found. Every later step loads the [`Recollection`] by those numbers. So the prompt stays
//! the same from step to step, and yet what a person deletes is gone from it.

use reach_shared::journal::event::Recall;
use reach_shared::journal::state::TaskView;
use reach_shared::text;

use super::card::StoredCard;
use super::keywords::{QUERY_CHARS, terms};
use super::memory::Memory;
use super::shelves::{LookupError, Shelves};
use super::{advice, findings};
use crate::model::Embedder;
use crate::tool::Toolbox;

/// What a task searches for. It owns its text, so the run's state is not held during the search.
#[derive(Debug)]
pub(crate) struct Cue {
    /// The worker's scenes, then the task and the request. Cards are matched against all of it.
    text: String,
    /// Where the task and the request begin in `text`. Memories are matched against these alone.
    task_start: usize,
    /// The runs that the task sees anyway, so that their memories would tell it nothing. This is
    /// `None` if the worker has no memories to search in this run.
    known_runs: Option<Vec<String>>,
    /// The same for findings. This is `None` if the task cannot get the depth that tests them.
    runs_with_known_findings: Option<Vec<String>>,
}

impl Cue {
    /// Rewrites the part that comes from the run: the task and the request.
    pub(crate) fn change_task(&mut self, change: impl FnOnce(&mut String)) {
        let mut task = self.text.split_off(self.task_start);
        change(&mut task);
        self.text += &task;
    }

    /// The cue of a task whose worker has these `scenes`.
    pub(crate) fn new(view: TaskView<'_>, scenes: &[String], has_memories: bool) -> Self {
        let mut text = scenes.join("\n");
        text.push('\n');
        let task_start = text.len();
        if let Some(task) = &view.task().node.text {
            text += text::head(task, QUERY_CHARS);
            text.push('\n');
        }
        text += text::head(view.message().text, QUERY_CHARS);

        let known_runs = if has_memories {
            let turns = view.earlier_turns();
            Some(turns.map(|turn| turn.run_id().to_string()).collect())
        } else {
            None
        };
        Self {
            text,
            task_start,
            known_runs,
            runs_with_known_findings: None,
        }
    }

    /// The same cue, for a task that searches the findings too.
    pub(crate) fn with_findings(mut self, view: TaskView<'_>) -> Self {
        let turns = view.earlier_turns();
        self.runs_with_known_findings = Some(turns.map(|turn| turn.run_id().to_string()).collect());
        self
    }

    /// The matching findings, without those that would tell the task a word of another visitor's.
    async fn findings(&self, shelves: &dyn Shelves) -> Result<Vec<Memory>, LookupError> {
        let Some(known_runs) = &self.runs_with_known_findings else {
            return Ok(Vec::new());
        };
        let known_runs: Vec<&str> = known_runs.iter().map(String::as_str).collect();
        let text = &self.text[self.task_start..];
        let mut found = shelves.search_findings(text, &known_runs).await?;
        let own_terms = terms(&self.text).into_iter().collect();
        found.retain(|finding| findings::may_be_shown_with(finding, &own_terms));
        Ok(found)
    }

    async fn memories(
        &self,
        shelves: &dyn Shelves,
        embedder: Option<&Embedder>,
    ) -> Result<Vec<Memory>, LookupError> {
        let Some(known_runs) = &self.known_runs else {
            return Ok(Vec::new());
        };
        let text = &self.text[self.task_start..];
        let meaning = match embedder {
            Some(embedder) => embedder.embed(text).await,
            None => None,
        };
        let known_runs: Vec<&str> = known_runs.iter().map(String::as_str).collect();
        shelves
            .search_memories(text, meaning.as_ref(), &known_runs)
            .await
    }

    /// The matching cards, without those that would tell the task a word of another visitor's.
    async fn cards(&self, shelves: &dyn Shelves) -> Result<Vec<StoredCard>, LookupError> {
        let mut cards = shelves.search_cards(&self.text).await?;
        if cards.iter().any(|card| !card.doubtful_terms.is_empty()) {
            let own_terms = terms(&self.text).into_iter().collect();
            cards.retain(|card| card.may_be_shown_with(&own_terms));
        }
        Ok(cards)
    }
}

/// What a task recalled, as far as it still exists.
#[derive(Debug, Default)]
pub struct Recollection {
    pub(crate) memories: Vec<Memory>,
    pub(crate) findings: Vec<Memory>,
    pub(crate) cards: Vec<StoredCard>,
    /// Sentences that say which of several alternative tools has done best.
    pub(crate) advice: Vec<String>,
}

impl Recollection {
    /// Searches the worker's own shelves, and the pool of shared cards.
    pub(crate) async fn search(
        shelves: &dyn Shelves,
        cue: &Cue,
        embedder: Option<&Embedder>,
        toolbox: &Toolbox,
    ) -> Result<Self, LookupError> {
        Ok(Self {
            memories: cue.memories(shelves, embedder).await?,
            findings: cue.findings(shelves).await?,
            cards: cue.cards(shelves).await?,
            advice: advice::on_alternatives(toolbox, shelves).await?,
        })
    }

    /// Looks up what a task's `recalled` event names. Without the event it asks the store nothing.
    pub async fn load(shelves: &dyn Shelves, recall: Option<Recall>) -> Result<Self, LookupError> {
        let Some(recall) = recall else {
            return Ok(Self::default());
        };
        Ok(Self {
            memories: shelves.memories(&recall.memories).await?,
            findings: shelves.findings(&recall.findings).await?,
            cards: shelves.cards(&recall.cards).await?,
            advice: recall.advice,
        })
    }

    /// What to journal as the task's `recalled` event, if anything was found.
    pub fn event(&self) -> Option<Recall> {
        if self.memories.is_empty()
            && self.findings.is_empty()
            && self.cards.is_empty()
            && self.advice.is_empty()
        {
            return None;
        }
        Some(Recall {
            memories: self.memories.iter().map(|memory| memory.id).collect(),
            findings: self.findings.iter().map(|finding| finding.id).collect(),
            cards: self.cards.iter().map(|card| card.id).collect(),
            advice: self.advice.clone(),
            tainted: self.memories.iter().any(|memory| memory.tainted),
        })
    }
}
