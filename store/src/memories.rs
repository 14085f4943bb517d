//! Long-term memory: what a worker did for one scope value.

use std::collections::HashMap;

use reach_worker::learning::memory::{Embedding, Memory, NewMemory};

use crate::db::Pool;
use crate::db::{Arg, Db, sql};
use crate::error::Result;
use crate::marks::{mark, marks};
use crate::terms::{self, best_first};
use reach_shared::id::{MemoryId, RunId};
use reach_shared::json;
use reach_shared::time;
use reach_shared::time::Millis;
use reach_worker::learning::keywords;

const RECALLED: usize = 3;
/// The newest memories of a shelf that are compared by meaning. Older ones are found by their keywords.
const COMPARED: u32 = 1000;
/// Unrelated sentences score below this on the usual models.
const LEAST_SIMILARITY: f64 = 0.35;

pub(crate) fn floats(bytes: &[u8]) -> impl ExactSizeIterator<Item = f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes)
}

type Row = (MemoryId, String, String, String, String, bool, Millis);

fn memory((id, worker, context, run, text, tainted, at): Row) -> Result<Memory> {
    let context = serde_json::from_str(&context)?;
    Ok(Memory::stored(
        id,
        worker,
        context,
        run,
        text,
        tainted,
        time::to_system(at),
    ))
}

pub(crate) async fn remember(
    db: &mut Db,
    memory: &NewMemory,
    run: &RunId,
    now: Millis,
) -> Result<MemoryId> {
    let embedding = memory.embedding.as_ref();
    let insert = "INSERT INTO memories (shelf, worker, context, marks, run, text, tainted, created_at, model, vector)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) RETURNING id";
    let insert = sql(insert)
        .bind(&*memory.shelf)
        .bind(&*memory.worker)
        .bind(serde_json::to_string(&json::as_texts(&memory.context))?)
        .bind(Vec::from_iter(marks(&memory.context)).join(" "))
        .bind(run.as_str())
        .bind(&*memory.text)
        .bind(memory.tainted)
        .bind(now)
        .bind(embedding.map(|embedding| embedding.model.as_str()))
        .bind(Arg::Vector(
            embedding.map(|embedding| embedding.vector.clone()),
        ));
    let id = insert.value(db).await?.unwrap_or_default();
    terms::MEMORIES
        .put(
            db,
            id,
            &memory.shelf,
            &keywords::terms(&memory.gist).into_iter().collect(),
        )
        .await?;
    Ok(id)
}

/// The memories of all workers and customers.
#[derive(Debug, Clone)]
pub struct Memories {
    pub(crate) pool: Pool,
    pub(crate) has_pgvector: bool,
}

impl Memories {
    /// With pgvector, the database compares, and the vectors need not travel.
    async fn similarities(
        &self,
        db: &mut Db,
        shelf: &str,
        meaning: &Embedding,
    ) -> Result<Vec<(MemoryId, f64)>> {
        let find = |what: &str| {
            let newest =
                "SELECT id, model, vector FROM memories WHERE shelf = $1 ORDER BY id DESC LIMIT $2";
            sql(format!(
                "SELECT id, {what} FROM ({newest}) newest WHERE model = $3"
            ))
            .bind(shelf)
            .bind(COMPARED)
            .bind(&*meaning.model)
        };
        if self.has_pgvector {
            let similarity = "CASE WHEN cardinality(vector) = cardinality($4) THEN 1 - (vector::vector <=> $4::vector) ELSE 0 END";
            find(similarity)
                .bind(Arg::Vector(Some(meaning.vector.clone())))
                .all(db)
                .await
        } else if db.is_sqlite() {
            let rows: Vec<(MemoryId, Vec<u8>)> = find("vector").all(db).await?;
            Ok(rows
                .into_iter()
                .map(|(id, bytes)| (id, meaning.similarity(floats(&bytes))))
                .collect())
        } else {
            // The binary form of an array: a header of five words, and then each number after its length.
            let rows: Vec<(MemoryId, Vec<u8>)> = find("array_send(vector)").all(db).await?;
            let parts = |bytes: &[u8]| {
                meaning.similarity(
                    bytes
                        .as_chunks()
                        .0
                        .iter()
                        .skip(6)
                        .step_by(2)
                        .copied()
                        .map(f32::from_be_bytes),
                )
            };
            Ok(rows
                .into_iter()
                .map(|(id, bytes)| (id, parts(&bytes)))
                .collect())
        }
    }

    /// The memories of a shelf that best match a text, oldest first, leaving out those of the runs in `known`.
    pub async fn recall(
        &self,
        shelf: &str,
        text: &str,
        meaning: Option<&Embedding>,
        known: &[&str],
    ) -> Result<Vec<Memory>> {
        let (mut db, terms) = (self.pool.get().await?, keywords::terms(text));
        let by_words = terms::MEMORIES
            .search(&mut db, &[shelf.into()], &terms)
            .await?;
        let mut scores: HashMap<_, _> = by_words
            .into_iter()
            .map(|(id, score)| (id, score / terms.len() as f64))
            .collect();
        if let Some(meaning) = meaning {
            for (id, similarity) in self.similarities(&mut db, shelf, meaning).await? {
                if (LEAST_SIMILARITY..).contains(&similarity) {
                    *scores.entry(id).or_default() += similarity;
                }
            }
        }
        drop(db);
        let best = best_first(scores)
            .into_iter()
            .map(|(id, _)| id)
            .take(RECALLED + 2 * known.len());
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
        let find = sql(
            "SELECT id, worker, context, run, text, tainted, created_at FROM memories WHERE id = ANY($1)",
        );
        let mut rows: Vec<Row> = find
            .bind(ids.to_vec())
            .all(&mut self.pool.get().await?)
            .await?;
        rows.sort_by_key(|row| ids.iter().position(|wanted| *wanted == row.0));
        rows.into_iter().map(memory).collect()
    }

    /// Newest first. `context` holds the keys and values that a memory's must have.
    pub async fn memories(
        &self,
        worker: Option<&str>,
        context: &[(String, String)],
        before: Option<MemoryId>,
        limit: u32,
    ) -> Result<Vec<Memory>> {
        let find = sql(
            "SELECT id, worker, context, run, text, tainted, created_at FROM memories WHERE TRUE",
        );
        let find = context.iter().fold(find, |find, (key, value)| {
            find.and(
                " AND marks LIKE ?",
                Some(format!("%{}%", mark(key, Some(value)))),
            )
        });
        let find = find
            .and(" AND worker = ?", worker)
            .and(" AND id < ?", before)
            .and(" ORDER BY id DESC LIMIT ?", Some(limit));
        find.all(&mut self.pool.get().await?.patient())
            .await?
            .into_iter()
            .map(memory)
            .collect()
    }

    /// Whether there was such a memory.
    pub async fn delete_memory(&self, id: MemoryId) -> Result<bool> {
        Ok(sql("DELETE FROM memories WHERE id = $1")
            .bind(id)
            .run(&mut self.pool.get().await?)
            .await?
            == 1)
    }
}
