//! What a task is given from earlier runs: memories, cards, and the records of alternative tools.

use std::fmt::Write;

use crate::learning::card::StoredCard;
use crate::learning::keywords::QUERY_CHARS;
use crate::learning::memory::{Memory, memory_shelf};
use crate::learning::records::TrackRecord;
use crate::learning::shelves::{LookupError, Shelves};
use reach_shared::card::CardStatus;
use reach_shared::journal::event::Recall;
use reach_shared::journal::state::{Ledger, TaskState};
use reach_shared::json::Object;
use reach_shared::text;
use reach_shared::time::{self, Millis};

use crate::Agent;
use crate::learning::shelves::Reader;
use crate::prompt::observation::data;
use reach_shared::customer::CustomerKeys;

/// A tool whose record is this much older than its alternative's gets another chance.
const STALE_MS: Millis = 24 * 60 * 60 * 1000;
/// Where a tool that has no record ranks: behind a reliable one, and ahead of any other.
const UNTRIED_SUCCESS: f64 = 0.8;

/// What a task's recall names, as far as it still exists.
#[derive(Debug, Default)]
pub struct Recollection {
    memories: Vec<Memory>,
    pub(crate) cards: Vec<StoredCard>,
    advice: Vec<String>,
}

/// What is searched for.
pub(crate) struct Cue {
    text: String,
    context: Object,
    /// The runs that the task sees anyway.
    known: Vec<String>,
    seeks_cards: bool,
}

impl Cue {
    pub(crate) fn of(ledger: &Ledger, task: &TaskState, seeks_cards: bool) -> Self {
        let parts = task
            .node
            .text
            .iter()
            .chain([&ledger.run.arrival.input])
            .map(|part| text::head(part, QUERY_CHARS));
        Self {
            text: Vec::from_iter(parts).join("\n"),
            context: ledger.run.context(),
            known: ledger
                .earlier
                .iter()
                .map(|run| run.id.to_string())
                .collect(),
            seeks_cards,
        }
    }
}

impl Agent {
    /// Whose shelves this worker reads in a run with this context.
    pub fn reader(&self, keys: &CustomerKeys, context: Object) -> Reader {
        Reader {
            worker: self.name.clone(),
            customer: keys.identify(&context),
            memory_shelf: self.memory_shelf(&context),
            context,
        }
    }

    pub(crate) fn memory_shelf(&self, context: &Object) -> Option<String> {
        memory_shelf(&self.name, &self.settings.memory.as_ref()?.scope, context)
    }

    /// Searches this worker's own shelves, and the pool.
    pub(crate) async fn recall(
        &self,
        store: &dyn Shelves,
        cue: &Cue,
    ) -> Result<Recollection, LookupError> {
        let mut memories = Vec::new();
        if self.memory_shelf(&cue.context).is_some() {
            let meaning = match &self.embedder {
                Some(embedder) => embedder.embed(&cue.text).await,
                None => None,
            };
            let known = Vec::from_iter(cue.known.iter().map(String::as_str));
            memories = store
                .search_memories(&cue.text, meaning.as_ref(), &known)
                .await?;
        }
        let mut cards = Vec::new();
        if cue.seeks_cards {
            let scenes_and_text = format!("{}\n{}", self.settings.scenes.join("\n"), cue.text);
            cards = store.search_cards(&scenes_and_text).await?;
        }
        Ok(Recollection {
            memories,
            cards,
            advice: self.advice(store).await?,
        })
    }

    async fn advice(&self, store: &dyn Shelves) -> Result<Vec<String>, LookupError> {
        let (mut advice, mut covered) = (Vec::new(), Vec::new());
        for name in Vec::from_iter(self.toolbox.own().map(|entry| entry.spec.name.as_str())) {
            let group = Vec::from_iter([name].into_iter().chain(self.toolbox.alternatives(name)));
            if group.len() > 1 && group.iter().any(|tool| !covered.contains(tool)) {
                let mut records = Vec::new();
                for tool in &group {
                    records.push((*tool, store.tool_record(tool).await?));
                }
                advice.extend(compare(records));
                covered.extend(group);
            }
        }
        Ok(advice)
    }
}

/// Ranks by success, in tenths, and then by speed: failing fast is no merit.
fn compare(mut tools: Vec<(&str, Option<TrackRecord>)>) -> Option<String> {
    let newest = tools
        .iter()
        .filter_map(|(_, record)| Some(record.as_ref()?.updated_at))
        .max()?;
    tools.iter_mut().for_each(|(_, record)| {
        *record = record.filter(|record| newest - record.updated_at < STALE_MS)
    });
    tools.sort_by_key(|(_, record)| {
        let (success, latency) = record.map_or((UNTRIED_SUCCESS, 0.0), |record| {
            (record.success, record.latency_ms)
        });
        (-(success * 10.0).round() as i64, latency as i64)
    });
    let describe = |(tool, record): &(&str, Option<TrackRecord>)| match record {
        Some(record) => format!(
            "{tool}: {:.0}% succeeded, in {:.0} ms",
            record.success * 100.0,
            record.latency_ms
        ),
        None => format!("{tool}: not tried lately"),
    };
    Some(format!(
        "Of the tools that do the same job, prefer {} ({}).",
        tools[0].0,
        Vec::from_iter(tools.iter().map(describe)).join("; ")
    ))
}

impl Recollection {
    /// Looks up what a task's `recalled` event names.
    pub async fn load(store: &dyn Shelves, recall: Option<Recall>) -> Result<Self, LookupError> {
        let Recall {
            memories,
            cards,
            advice,
            ..
        } = recall.unwrap_or_default();
        Ok(Self {
            memories: store.memories(&memories).await?,
            cards: store.cards(&cards).await?,
            advice,
        })
    }

    /// What to journal, if there is anything.
    pub(crate) fn event(&self) -> Option<Recall> {
        let recall = Recall {
            memories: self.memories.iter().map(|memory| memory.id).collect(),
            cards: self.cards.iter().map(|card| card.id).collect(),
            advice: self.advice.clone(),
            tainted: self.memories.iter().any(|memory| memory.tainted),
        };
        Some(recall).filter(|recall| *recall != Recall::default())
    }

    /// What only this customer's runs are shown.
    pub(crate) fn personal_texts(&self) -> impl Iterator<Item = &str> {
        let cards = self
            .cards
            .iter()
            .filter(|stored| stored.private)
            .map(|stored| &stored.card);
        let cards = cards.flat_map(|card| [&card.scene, &card.rule, &card.counterexample]);
        self.memories
            .iter()
            .map(|memory| &memory.text)
            .chain(cards)
            .map(String::as_str)
    }

    /// As a model sees it. Each part ends in an empty line.
    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        if !self.cards.is_empty() {
            text += "Lessons from earlier work. Rely on verified ones; check a candidate before you act on it.\n";
            for stored in &self.cards {
                let card = &stored.card;
                let status = if card.status == CardStatus::Verified {
                    card.status
                } else {
                    CardStatus::Candidate
                };
                let _ = write!(
                    text,
                    "Card {} ({status}), for {}: {} Not when: {}",
                    stored.id, card.scene, card.rule, card.counterexample
                );
                for rival in self
                    .cards
                    .iter()
                    .filter(|other| stored.conflicts.contains(&other.id))
                {
                    let _ = write!(text, " It conflicts with card {}.", rival.id);
                }
                text += "\n";
            }
            text += "\n";
        }
        for memory in &self.memories {
            let date = time::utc(time::from_system(memory.created_at)).date_naive();
            let untrusted = if memory.tainted {
                " untrusted=\"all\""
            } else {
                ""
            };
            let _ = write!(
                text,
                "{}\n\n",
                data(
                    &format!("from=\"memory\" date=\"{date}\"{untrusted}"),
                    &memory.text
                )
            );
        }
        self.advice
            .iter()
            .fold(text, |text, advice| text + advice + "\n\n")
    }
}
