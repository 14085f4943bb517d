//! Stores memories, and lets the people who run the workers list and delete them.
//!
//! A run reads memories only through [`OwnShelves`](crate::OwnShelves).

use reach_shared::id::{MemoryId, RunId};
use reach_shared::json::{self, Object};
use reach_shared::time::{self, Millis};
use reach_worker::learning::memory::{Memory, NewMemory};
use reach_worker::learning::memory_terms;

use crate::arg::Arg;
use crate::db::{Db, Pool, Sql, sql};
use crate::error::Result;
use crate::marks::{mark_pattern, marks};
use crate::row::row;
use crate::search::{READ_AT_ONCE, Search, Searched};
use crate::terms;

/// The memories of all workers and customers.
#[derive(Debug, Clone)]
pub struct Memories {
    pub(crate) pool: Pool,
}

impl Memories {
    /// Lists memories, newest first. `context` holds the keys and values that each must have.
    pub async fn list(
        &self,
        worker: Option<&str>,
        context: &[(String, String)],
        search: Option<&Search>,
        mut before: Option<MemoryId>,
        limit: u32,
    ) -> Result<Vec<Memory>> {
        let mut find = select().push("WHERE TRUE");
        for (key, value) in context {
            find = find.and(" AND marks LIKE ?", Some(mark_pattern(key, Some(value))));
        }
        let find = find.and(" AND worker = ?", worker);
        let at_once = match search {
            Some(_) => READ_AT_ONCE,
            None => limit,
        };
        let mut db = self.pool.get().await?.patient();
        let mut found = Vec::new();
        while found.len() < limit as usize {
            let page = find
                .clone()
                .and(" AND id < ?", before)
                .and(" ORDER BY id DESC LIMIT ?", Some(at_once));
            let memories = read(&mut db, page).await?;
            let is_last_page = memories.len() < at_once as usize;
            for memory in memories {
                before = Some(memory.id);
                if search.is_none_or(|search| matches(search, &memory)) {
                    found.push(memory);
                }
            }
            if is_last_page {
                break;
            }
        }
        found.truncate(limit as usize);
        Ok(found)
    }

    /// Deletes a memory, and says whether there was one.
    pub async fn delete(&self, id: MemoryId) -> Result<bool> {
        let deleted = sql("DELETE FROM memories WHERE id = $1")
            .bind(id)
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(deleted == 1)
    }
}

fn matches(search: &Search, memory: &Memory) -> bool {
    let lines: Vec<String> = memory.text.lines().map(own_words).collect();
    search.matches(&Searched {
        run: &memory.run,
        conversation: None,
        text: &lines.join("\n"),
        context: &memory.context,
    })
}

/// A line of a memory without its label and its keys of JSON, which would find every memory.
fn own_words(line: &str) -> String {
    let content = match line.split_once(": ") {
        Some(("Customer" | "Task" | "Done" | "Answer" | "Finding", content)) => content,
        _ => line,
    };
    let (words, rest) = content.split_at(content.find('{').unwrap_or(content.len()));
    let Ok(object) = serde_json::from_str(rest) else {
        return content.into();
    };
    let values: Vec<_> = json::leaves(&object).map(json::text).collect();
    format!("{words} {}", values.join(" "))
}

row! {
    struct MemoryRow {
        id: MemoryId,
        worker: String,
        context: String,
        run: String,
        text: String,
        tainted: bool,
        created_at: Millis,
    }
}

/// The start of a statement for [`read`], up to where its `WHERE` goes.
pub(crate) fn select() -> Sql {
    sql("SELECT id, worker, context, run, text, tainted, created_at FROM memories ")
}

/// Runs a statement that began as [`select`].
pub(crate) async fn read(db: &mut Db, find: Sql) -> Result<Vec<Memory>> {
    let mut memories = Vec::new();
    for row in find.all::<MemoryRow>(db).await? {
        memories.push(Memory::stored(
            row.id,
            row.worker,
            serde_json::from_str(&row.context)?,
            row.run,
            row.text,
            row.tainted,
            time::to_system(row.created_at),
        ));
    }
    Ok(memories)
}

/// Stores and indexes a memory of `run`.
pub(crate) async fn remember(
    db: &mut Db,
    memory: &NewMemory,
    run: &RunId,
    now: Millis,
) -> Result<MemoryId> {
    let insert = "INSERT INTO memories
                      (shelf, worker, context, marks, run, text, tainted, created_at, model, vector)
                  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
                  RETURNING id";
    let embedding = memory.embedding.as_ref();
    let model = embedding.map(|embedding| embedding.model.as_str());
    let vector = embedding.map(|embedding| embedding.vector.clone());
    let id = sql(insert)
        .bind(memory.shelf.as_str())
        .bind(memory.worker.as_str())
        .bind(serde_json::to_string(&json::as_texts(&memory.context))?)
        .bind(marks_column(&memory.context))
        .bind(run.as_str())
        .bind(memory.text.as_str())
        .bind(memory.tainted)
        .bind(now)
        .bind(model)
        .bind(Arg::Vector(vector))
        .value(db)
        .await?
        .unwrap_or_default();
    let terms = memory_terms::to_keep(&memory.gist);
    terms::MEMORIES.put(db, id, &memory.shelf, &terms).await?;
    Ok(id)
}

/// The marks of a memory's context.
///
/// A customer's id is `42` also where the host sent `42.0`, so such a value is marked both ways.
fn marks_column(context: &Object) -> String {
    let mut respelt = Object::new();
    for (key, value) in context {
        let canonical = json::canonical(value);
        if json::text(&canonical) != json::text(value) {
            respelt.insert(key.clone(), canonical);
        }
    }
    let all: Vec<String> = marks(context).chain(marks(&respelt)).collect();
    all.join(" ")
}
