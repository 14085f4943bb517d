//! Keeps what was learnt from a settled run, in one transaction with the events that say so.

use crate::db::Pool;
use crate::db::{Db, insert_all, sql};
use crate::error::Result;
use crate::memories;
use crate::owners::Owner;
use crate::owners::Owners;
use crate::{cards, record};
use reach_shared::id::{RunId, Seq};
use reach_shared::journal::event::{Event, Payload};
use reach_shared::time::Millis;
use reach_worker::learning::card::{StoredCard, Trial};
use reach_worker::learning::records::{self, Sample, TrackRecord};

/// A track record is the mean of about this many of the latest samples.
const RECENT: u32 = 20;

async fn sample(db: &mut Db, sample: &Sample, now: Millis) -> Result<()> {
    let add = "INSERT INTO track_records AS old VALUES ($1, 1, $2, $3, $4) ON CONFLICT (name) DO UPDATE SET
        success = old.success + ($2 - old.success) / (old.samples + 1),
        latency_ms = old.latency_ms + ($3 - old.latency_ms) / (old.samples + 1),
        samples = CASE WHEN old.samples < $5 THEN old.samples + 1 ELSE $5 END, updated_at = $4";
    sql(add)
        .bind(&*sample.name)
        .bind(sample.success)
        .bind(sample.latency_ms as f64)
        .bind(now)
        .bind(RECENT)
        .run(db)
        .await
        .map(drop)
}

/// Keeps what was learnt from runs.
#[derive(Debug, Clone)]
pub struct Lessons {
    pub(crate) pool: Pool,
    pub(crate) owners: Owners,
}

impl Lessons {
    /// Does nothing if the run has moved on since event `seq`, or was erased: it is learnt from when it next settles.
    pub async fn learn(
        &self,
        run: &RunId,
        seq: Seq,
        all: Vec<records::Lessons>,
        now: Millis,
    ) -> Result<()> {
        let mut db = self.pool.begin().await?;
        if all.iter().any(|lessons| {
            !(lessons.trials.is_empty()
                && lessons.candidates.is_empty()
                && lessons.samples.is_empty())
        }) {
            db.lock(cards::LOCK).await?;
        }
        let take = "UPDATE runs SET learner = NULL, seq = seq + $1 WHERE id = $2 AND seq = $3 AND owner IS NULL AND learner IS NOT NULL RETURNING n";
        let count: usize = all.iter().map(|lessons| lessons.events.len() + 1).sum();
        let Some(n) = sql(take)
            .bind(count as i64)
            .bind(run.as_str())
            .bind(seq)
            .value(&mut db)
            .await?
        else {
            return db.roll_back().await;
        };
        let mut seqs = seq + 1..;
        for lessons in all {
            let (mut memory, mut touched) = (None, Vec::new());
            if let Some(new) = &lessons.memory {
                memory = Some(memories::remember(&mut db, new, run, now).await?);
            }
            for (id, trial) in lessons.trials {
                let record = |card: &mut StoredCard| {
                    card.record(trial, run.as_str());
                    card.add_scenes(lessons.scenes.iter().filter(|_| trial == Trial::Held));
                };
                touched.extend(cards::change(&mut db, id, now, record).await?);
            }
            for candidate in lessons.candidates {
                touched.push(cards::add(&mut db, candidate).await?);
            }
            for one in &lessons.samples {
                sample(&mut db, one, now).await?;
            }
            let learned = Payload::Learned {
                memory,
                cards: touched
                    .iter()
                    .map(|card| (card.id, card.card.status))
                    .collect(),
            };
            for (payload, seq) in lessons
                .events
                .into_iter()
                .map(Payload::from)
                .chain([learned])
                .zip(&mut seqs)
            {
                let row = record::row(
                    n,
                    &Event {
                        seq,
                        at: now,
                        task: Some(lessons.task),
                        payload,
                    },
                )?;
                insert_all(&mut db, "events", record::COLUMNS, row.into()).await?;
            }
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
        let take = sql(
            "UPDATE runs SET learner = $1 WHERE learner IS NOT NULL AND learner = ANY($2) AND owner IS NULL RETURNING id",
        );
        let runs: Vec<String> = take
            .bind(me.id())
            .bind(dead)
            .column(&mut self.pool.get().await?)
            .await?;
        Ok(runs.iter().map(|run| run.as_str().into()).collect())
    }

    pub async fn track_record(&self, name: &str) -> Result<Option<TrackRecord>> {
        let find = sql(
            "SELECT samples, success, latency_ms, updated_at FROM track_records WHERE name = $1",
        );
        let row: Option<(i64, _, _, _)> = find.bind(name).one(&mut self.pool.get().await?).await?;
        Ok(
            row.map(|(samples, success, latency_ms, updated_at)| TrackRecord {
                samples: samples as u32,
                success,
                latency_ms,
                updated_at,
            }),
        )
    }
}
