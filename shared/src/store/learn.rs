//! Keeps what was learnt from a settled run, in one transaction with the events that say so.

use sqlx::SqliteConnection;

use super::memories::{self, NewMemory};
use super::{Owner, Result, Store, cards, writer};
use crate::card::{CardId, StoredCard, Trial};
use crate::event::{Event, Payload};
use crate::id::{RunId, Seq, TaskId};
use crate::time::Millis;

/// A track record is the mean of about this many of the latest samples.
const RECENT: u32 = 20;

/// What one task leaves behind.
#[derive(Debug, Default)]
pub struct Lessons {
    pub task: TaskId,
    /// Those of its reflection.
    pub events: Vec<Payload>,
    pub memory: Option<NewMemory>,
    pub candidates: Vec<StoredCard>,
    pub trials: Vec<(CardId, Trial)>,
    /// The scenes that a card which held is now known to apply to.
    pub scenes: Vec<String>,
    pub samples: Vec<Sample>,
}

/// How one call or task went.
#[derive(Debug, Clone)]
pub struct Sample {
    pub name: String,
    /// From 0 to 1.
    pub success: f64,
    pub latency_ms: Millis,
}

#[derive(Debug, Clone, Copy)]
pub struct TrackRecord {
    pub samples: u32,
    pub success: f64,
    pub latency_ms: f64,
    pub updated_at: Millis,
}

async fn sample(db: &mut SqliteConnection, sample: &Sample, now: Millis) -> Result<()> {
    let add = "INSERT INTO track_records VALUES (?1, 1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET
        success = success + (?2 - success) / min(samples + 1, ?5),
        latency_ms = latency_ms + (?3 - latency_ms) / min(samples + 1, ?5),
        samples = min(samples + 1, ?5), updated_at = ?4";
    sqlx::query(add)
        .bind(&sample.name)
        .bind(sample.success)
        .bind(sample.latency_ms)
        .bind(now)
        .bind(RECENT)
        .execute(db)
        .await?;
    Ok(())
}

impl Store {
    /// Does nothing if the run has moved on since event `seq`, or was erased: it is learnt from when it next settles.
    pub async fn learn(&self, run: &RunId, seq: Seq, all: Vec<Lessons>, now: Millis) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        let take = "UPDATE runs SET learner = NULL, seq = seq + ? WHERE id = ? AND seq = ? AND owner IS NULL AND learner IS NOT NULL RETURNING n";
        let count: usize = all.iter().map(|lessons| lessons.events.len() + 1).sum();
        let take = sqlx::query_scalar(take).bind(count as u32).bind(run.as_str()).bind(seq);
        let Some(n) = take.fetch_optional(&mut *transaction).await? else { return Ok(()) };
        let mut seqs = seq + 1..;
        for lessons in all {
            let (mut memory, mut touched) = (None, Vec::new());
            if let Some(new) = &lessons.memory {
                memory = Some(memories::remember(&mut transaction, new, run, now).await?);
            }
            for (id, trial) in lessons.trials {
                let record = |card: &mut StoredCard| {
                    card.record(trial, run.as_str());
                    card.add_scenes(lessons.scenes.iter().filter(|_| trial == Trial::Held));
                };
                touched.extend(cards::change(&mut transaction, id, now, record).await?);
            }
            for candidate in lessons.candidates {
                touched.push(cards::add(&mut transaction, candidate).await?);
            }
            for one in &lessons.samples {
                sample(&mut transaction, one, now).await?;
            }
            let learned =
                Payload::Learned { memory, cards: touched.iter().map(|card| (card.id, card.card.status)).collect() };
            for (payload, seq) in lessons.events.into_iter().chain([learned]).zip(&mut seqs) {
                writer::insert_event(&mut transaction, n, &Event { seq, at: now, task: Some(lessons.task), payload })
                    .await?;
            }
        }
        Ok(transaction.commit().await?)
    }

    /// Takes over the settled runs whose owner went away before it had learnt from them.
    pub async fn adopt_unlearned(&self, me: &Owner) -> Result<Vec<RunId>> {
        let find = sqlx::query_as("SELECT id, learner FROM runs WHERE learner IS NOT NULL AND owner IS NULL");
        let (runs, mut adopted): (Vec<(String, String)>, _) = (find.fetch_all(&self.pool).await?, Vec::new());
        for (run, learner) in runs.iter().filter(|(_, learner)| !self.is_alive(Some(learner))) {
            let take = sqlx::query("UPDATE runs SET learner = ? WHERE id = ? AND learner = ?")
                .bind(me.id())
                .bind(run)
                .bind(learner);
            if take.execute(&self.pool).await?.rows_affected() == 1 {
                adopted.push(run.as_str().into());
            }
        }
        Ok(adopted)
    }

    pub async fn track_record(&self, name: &str) -> Result<Option<TrackRecord>> {
        let find = sqlx::query_as("SELECT samples, success, latency_ms, updated_at FROM track_records WHERE name = ?");
        let row = find.bind(name).fetch_optional(&self.pool).await?;
        Ok(row.map(|(samples, success, latency_ms, updated_at)| TrackRecord {
            samples,
            success,
            latency_ms,
            updated_at,
        }))
    }
}
