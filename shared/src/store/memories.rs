//! Long-term memory: what a worker did for one scope value.

use std::collections::HashMap;
use std::time::SystemTime;

use serde::Serialize;
use serde_json::json;
use sqlx::SqliteConnection;

use super::terms::{self, best_first};
use super::{Result, Store};
use crate::id::{MemoryId, RunId};
use crate::json::{self, Object};
use crate::keywords;
use crate::time::{self, Millis};

const RECALLED: usize = 3;
/// The newest memories of a shelf that are compared by meaning. Older ones are found by their keywords.
const COMPARED: u32 = 1000;
/// Unrelated sentences score below this on the usual models.
const LEAST_SIMILARITY: f64 = 0.35;

/// The summary of one finished task.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Memory {
    /// Its number.
    pub id: i64,
    /// The worker that has it.
    pub worker: String,
    /// The context of its run.
    pub context: serde_json::Map<String, serde_json::Value>,
    /// That run.
    pub run: String,
    /// What was asked, done and answered.
    pub text: String,
    /// It is of a tainted conversation, and taints those that recall it.
    pub tainted: bool,
    /// When it was made.
    #[serde(serialize_with = "time::rfc3339")]
    pub created_at: SystemTime,
}

#[derive(Debug, Clone)]
pub struct NewMemory {
    pub shelf: String,
    pub worker: String,
    pub context: Object,
    pub text: String,
    /// The part of the text that it is found by.
    pub gist: String,
    pub tainted: bool,
    pub embedding: Option<Embedding>,
}

#[derive(Debug, Clone)]
pub struct Embedding {
    /// Only vectors of one model can be compared.
    pub model: String,
    pub vector: Vec<f32>,
}

impl Embedding {
    fn similarity(&self, stored: &[u8]) -> Option<f64> {
        let (stored, _) = stored.as_chunks();
        let (mut product, mut own, mut other) = (0.0, 0.0, 0.0);
        for (a, b) in self.vector.iter().zip(stored.iter().copied().map(f32::from_le_bytes)) {
            (product, own, other) = (product + a * b, own + a * a, other + b * b);
        }
        (stored.len() == self.vector.len()).then(|| f64::from(product / (own * other).sqrt()))
    }
}

/// Names one worker's memories for one scope value, if the context has one.
pub fn memory_shelf(worker: &str, scope: &str, context: &Object) -> Option<String> {
    let value = context.get(scope).filter(|value| !value.is_null() && *value != "")?;
    Some(json::digest(&json!([worker, scope, json::text(value)])))
}

type Row = (MemoryId, String, String, String, String, bool, Millis);

fn memory((id, worker, context, run, text, tainted, at): Row) -> Result<Memory> {
    Ok(Memory {
        id,
        worker,
        context: serde_json::from_str(&context)?,
        run,
        text,
        tainted,
        created_at: time::to_system(at),
    })
}

pub(super) async fn remember(
    db: &mut SqliteConnection,
    memory: &NewMemory,
    run: &RunId,
    now: Millis,
) -> Result<MemoryId> {
    let embedding = memory.embedding.as_ref();
    let vector = embedding.map(|embedding| Vec::from_iter(embedding.vector.iter().flat_map(|part| part.to_le_bytes())));
    let insert = sqlx::query("INSERT INTO memories VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
        .bind(&memory.shelf)
        .bind(&memory.worker)
        .bind(serde_json::to_string(&json::as_texts(&memory.context))?)
        .bind(run.as_str())
        .bind(&memory.text)
        .bind(memory.tainted)
        .bind(now)
        .bind(embedding.map(|embedding| &embedding.model))
        .bind(vector);
    let id = insert.execute(&mut *db).await?.last_insert_rowid();
    terms::MEMORIES.put(db, id, &memory.shelf, &keywords::terms(&memory.gist).into_iter().collect()).await?;
    Ok(id)
}

impl Store {
    /// The memories of a shelf that best match a text, oldest first, leaving out those of the runs in `known`.
    pub async fn recall(
        &self,
        shelf: &str,
        text: &str,
        meaning: Option<&Embedding>,
        known: &[&str],
    ) -> Result<Vec<Memory>> {
        let (mut db, terms) = (self.pool.acquire().await?, keywords::terms(text));
        let by_words = terms::MEMORIES.search(&mut db, &[shelf.into()], &terms).await?;
        let mut scores: HashMap<_, _> =
            by_words.into_iter().map(|(id, score)| (id, score / terms.len() as f64)).collect();
        if let Some(meaning) = meaning {
            let newest =
                sqlx::query_as("SELECT id, model, vector FROM memories WHERE shelf = ? ORDER BY id DESC LIMIT ?");
            let newest: Vec<(MemoryId, Option<String>, Option<Vec<u8>>)> =
                newest.bind(shelf).bind(COMPARED).fetch_all(&mut *db).await?;
            for (id, _, vector) in newest.into_iter().filter(|(_, model, _)| model.as_ref() == Some(&meaning.model)) {
                if let Some(similarity) =
                    meaning.similarity(&vector.unwrap_or_default()).filter(|found| *found >= LEAST_SIMILARITY)
                {
                    *scores.entry(id).or_default() += similarity;
                }
            }
        }
        drop(db);
        let best = best_first(scores).into_iter().map(|(id, _)| id).take(RECALLED + 2 * known.len());
        let mut memories = self.memories_by_id(&Vec::from_iter(best)).await?;
        memories.retain(|memory| !known.contains(&memory.run.as_str()));
        memories.truncate(RECALLED);
        memories.sort_by_key(|memory| memory.id);
        Ok(memories)
    }

    /// Those that still exist, in the order given.
    pub async fn memories_by_id(&self, ids: &[MemoryId]) -> Result<Vec<Memory>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let find = "SELECT memories.id, worker, context, run, text, tainted, created_at
            FROM json_each(?) wanted JOIN memories ON memories.id = wanted.value ORDER BY wanted.key";
        sqlx::query_as(find)
            .bind(serde_json::to_string(ids)?)
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(memory)
            .collect()
    }

    /// Newest first. `context` holds the values that a memory's must have, as text.
    pub async fn memories(
        &self,
        worker: Option<&str>,
        context: &Object,
        before: Option<MemoryId>,
        limit: u32,
    ) -> Result<Vec<Memory>> {
        let find = "SELECT id, worker, context, run, text, tainted, created_at FROM memories
            WHERE coalesce(worker = ?, TRUE) AND id < ?
                AND NOT EXISTS (SELECT key, value FROM json_each(?) EXCEPT SELECT key, value FROM json_each(context))
            ORDER BY id DESC LIMIT ?";
        let find =
            sqlx::query_as(find).bind(worker).bind(before.unwrap_or(i64::MAX)).bind(serde_json::to_string(context)?);
        find.bind(limit).fetch_all(&self.pool).await?.into_iter().map(memory).collect()
    }

    /// Whether there was such a memory.
    pub async fn delete_memory(&self, id: MemoryId) -> Result<bool> {
        Ok(sqlx::query("DELETE FROM memories WHERE id = ?").bind(id).execute(&self.pool).await?.rows_affected() == 1)
    }
}
