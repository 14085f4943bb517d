//! Keeps what was learnt from a settled run, in one transaction with the events that say so.
//!
//! A run that settles with something to learn names its owner as its `learner`. That column is
//! cleared with the lessons, so they are kept once, and by another owner if the first has gone.

use reach_shared::id::{RunId, Seq};
use reach_shared::journal::event::{Event, Payload};
use reach_shared::time::Millis;
use reach_worker::learning::card::{StoredCard, trust};
use reach_worker::learning::records;

use crate::chat::spending;
use crate::db::{Db, Pool, sql};
use crate::error::Result;
use crate::owners::{Owner, Owners};
use crate::record::NewEvents;
use crate::runs::run_ids;
use crate::{card_table, cards, memories, track_records};

/// Keeps what was learnt from runs.
#[derive(Debug, Clone)]
pub struct Lessons {
    pub(crate) pool: Pool,
    pub(crate) owners: Owners,
}

impl Lessons {
    /// Keeps the lessons of a run's tasks, which were drawn when `seq` was its last event.
    ///
    /// This does nothing if the run was erased or has moved on since. In the latter case it is
    /// learnt from when it next settles.
    pub async fn learn(
        &self,
        run: &RunId,
        seq: Seq,
        all: Vec<records::Lessons>,
        now: Millis,
    ) -> Result<()> {
        let mut db = self.pool.begin().await?;
        if all.iter().any(changes_shared_rows) {
            db.lock(cards::LOCK).await?;
        }
        // Each task has the events of its reflection, and one that says what was kept.
        let event_count = all.iter().map(|lessons| lessons.events.len() + 1).sum();
        let Some(n) = reserve_events(&mut db, run, seq, event_count).await? else {
            return db.roll_back().await;
        };

        let mut events = NewEvents::default();
        let mut seq = seq;
        let mut tokens = 0;
        for mut lessons in all {
            let task = Some(lessons.task);
            for event in &lessons.events {
                tokens += event.usage().tokens();
            }
            let mut payloads: Vec<Payload> = lessons.events.drain(..).map(Payload::from).collect();
            payloads.push(keep(&mut db, run, lessons, now).await?);
            for payload in payloads {
                seq += 1;
                let event = Event {
                    seq,
                    at: now,
                    task,
                    payload,
                };
                events.push(&mut db, n, &event).await?;
            }
        }
        events.finish(&mut db).await?;
        if tokens > 0 {
            spending::add_reflections(&mut db, run.as_str(), tokens).await?;
        }
        db.commit().await
    }

    /// Takes over the settled runs whose owner went away before it had learnt from them.
    pub async fn adopt_unlearned(&self, me: &Owner) -> Result<Vec<RunId>> {
        let learners = sql("SELECT DISTINCT learner FROM runs WHERE learner IS NOT NULL")
            .column(&mut self.pool.get().await?)
            .await?;
        let dead = self.owners.dead(learners, Some(me)).await?;
        if dead.is_empty() {
            return Ok(Vec::new());
        }
        let take = "UPDATE runs SET learner = $1
                    WHERE learner IS NOT NULL AND learner = ANY($2) AND owner IS NULL
                    RETURNING id";
        let ids = sql(take)
            .bind(me.id())
            .bind(dead)
            .column(&mut self.pool.get().await?)
            .await?;
        Ok(run_ids(ids))
    }
}

/// Whether they change cards or track records, which the lessons of other runs change too.
fn changes_shared_rows(lessons: &records::Lessons) -> bool {
    !lessons.trials.is_empty() || !lessons.candidates.is_empty() || !lessons.samples.is_empty()
}

/// Marks a run as learnt from, and makes room for `count` events after `seq`.
///
/// Returns the run's number, or `None` if it is not waiting at `seq` to be learnt from.
async fn reserve_events(db: &mut Db, run: &RunId, seq: Seq, count: usize) -> Result<Option<i64>> {
    let reserve = "UPDATE runs SET learner = NULL, seq = seq + $1
                   WHERE id = $2 AND seq = $3 AND owner IS NULL AND learner IS NOT NULL
                   RETURNING n";
    sql(reserve)
        .bind(count as i64)
        .bind(run.as_str())
        .bind(seq)
        .value(db)
        .await
}

/// Stores one task's memory, findings, cards and samples, and returns the event that says so.
async fn keep(db: &mut Db, run: &RunId, lessons: records::Lessons, now: Millis) -> Result<Payload> {
    let memory = match &lessons.memory {
        Some(memory) => Some(memories::remember(db, memory, run, now).await?),
        None => None,
    };
    let mut findings = Vec::new();
    for finding in &lessons.findings {
        findings.push(memories::remember(db, finding, run, now).await?);
    }
    let mut cards = Vec::new();
    for (id, trial) in lessons.trials {
        let record =
            |card: &mut StoredCard| trust::record(card, trial, run.as_str(), &lessons.scenes);
        if let Some(card) = card_table::change(db, id, now, record).await? {
            cards.push((card.id, card.card.status));
        }
    }
    for candidate in lessons.candidates {
        let card = card_table::add(db, candidate).await?;
        cards.push((card.id, card.card.status));
    }
    for sample in &lessons.samples {
        track_records::add(db, sample, now).await?;
    }
    Ok(Payload::Learned {
        memory,
        findings,
        cards,
    })
}
