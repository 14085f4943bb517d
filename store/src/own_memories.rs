//! Finds the memories of one worker and one customer.
//!
//! Every statement here has the condition [`is_own`]. It applies before any limit, so the memories
//! of other customers on the same shelf are neither found nor crowd anything out.

use reach_shared::id::MemoryId;
use reach_worker::learning::memory::{
    self, COMPARED_BY_MEANING, Embedding, Matches, Memory, NULL_AS_TEXT,
};
use reach_worker::learning::memory_terms;
use reach_worker::learning::scoring::{Hit, Scored};
use reach_worker::learning::shelves::OwnMemories;

use crate::arg::{Arg, vector_from_blob};
use crate::db::{Db, Sql};
use crate::error::Result;
use crate::marks::mark_pattern;
use crate::memories;
use crate::row::row;
use crate::terms::{self, Filter};

/// In PostgreSQL's binary form of an array, this many words come before the first element.
const ARRAY_HEADER_WORDS: usize = 5;

/// The condition that a row of `memories` is the reader's. Its arguments are added to `query`.
fn is_own(own: &OwnMemories, query: &mut Sql) -> String {
    let mut condition = format!("memories.shelf = {}", query.placeholder(own.shelf.as_str()));
    let mut has_mark = |key: &str, value: Option<&str>| {
        format!("marks LIKE {}", query.placeholder(mark_pattern(key, value)))
    };
    for (key, id) in own.customer.ids() {
        condition += &format!(" AND {}", has_mark(key, Some(id)));
    }
    for key in &own.other_keys {
        // A null or an empty text names nobody, and so counts as no value.
        let has_key = has_mark(key, None);
        let is_null = has_mark(key, Some(NULL_AS_TEXT));
        let is_empty = has_mark(key, Some(""));
        condition += &format!(" AND (NOT ({has_key}) OR {is_null} OR {is_empty})");
    }
    condition
}

/// Those of these memories that still exist and are the reader's, in the order given.
pub(crate) async fn by_id(db: &mut Db, own: &OwnMemories, ids: &[MemoryId]) -> Result<Vec<Memory>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let mut find = memories::select().bind(ids.to_vec());
    let is_own = is_own(own, &mut find);
    let find = find.push(&format!("WHERE id = ANY($1) AND {is_own}"));
    let mut found = memories::read(db, find).await?;
    found.sort_by_key(|memory| ids.iter().position(|id| *id == memory.id));
    Ok(found)
}

/// One search of a reader's memories.
pub(crate) struct Search<'a> {
    pub own: &'a OwnMemories,
    pub text: &'a str,
    pub meaning: Option<&'a Embedding>,
    /// The runs whose memories are left out, because the task sees those runs anyway.
    pub known: &'a [&'a str],
    pub has_pgvector: bool,
}

row! {
    struct SimilarityRow {
        id: MemoryId,
        similarity: f64,
    }
}

row! {
    struct VectorRow {
        id: MemoryId,
        bytes: Vec<u8>,
    }
}

impl Search<'_> {
    /// The memories that match best and those that may correct them, newest first.
    pub(crate) async fn run(&self, db: &mut Db) -> Result<Vec<Memory>> {
        let terms = memory_terms::to_seek(self.text);
        let hits = self.hits(db, &terms, 0).await?;
        let by_meaning = match self.meaning {
            Some(meaning) if self.has_pgvector => self.compare_in_database(db, meaning).await?,
            Some(meaning) => self.compare_here(db, meaning).await?,
            None => Vec::new(),
        };
        let matches = Matches {
            hits,
            term_count: terms.len(),
            by_meaning,
        };
        let best = memory::best(&matches);
        let mut echoes = Vec::new();
        if let Some(first) = by_id(db, self.own, &best).await?.first() {
            let own_words = memory_terms::to_seek(memory::request_of(first));
            echoes = self.hits(db, &own_words, first.id).await?;
        }
        let chosen = memory::with_later_word(best, &matches, &echoes);
        by_id(db, self.own, &chosen).await
    }

    /// The condition that a row of `memories` is the reader's, and not of a run that it knows.
    fn is_wanted(&self, query: &mut Sql) -> String {
        let is_own = is_own(self.own, query);
        let known: Vec<String> = self.known.iter().map(|&run| run.to_owned()).collect();
        let known = query.placeholder(known);
        format!("{is_own} AND NOT (memories.run = ANY({known}))")
    }

    /// The hits of these terms among the memories that were made after the one numbered `after`.
    async fn hits(&self, db: &mut Db, terms: &[String], after: MemoryId) -> Result<Vec<Hit>> {
        let mut args = Sql::default();
        let is_wanted = self.is_wanted(&mut args);
        let condition = format!("(SELECT {is_wanted} FROM memories WHERE memories.id = entry.id)");
        let filter = Filter {
            args,
            condition,
            after,
        };
        let shelves = vec![self.own.shelf.clone()];
        terms::MEMORIES.hits(db, shelves, terms, filter).await
    }

    /// Completes `query` to select `id` and `column` of the memories to compare with `meaning`.
    fn select_comparable(&self, mut query: Sql, column: &str, meaning: &Embedding) -> Sql {
        let is_wanted = self.is_wanted(&mut query);
        let most = query.placeholder(COMPARED_BY_MEANING);
        let model = query.placeholder(meaning.model.as_str());
        query.push(&format!(
            "SELECT id, {column}
             FROM (
                 SELECT id, model, vector FROM memories
                 WHERE {is_wanted}
                 ORDER BY id DESC LIMIT {most}
             ) newest
             WHERE model = {model}"
        ))
    }

    /// With pgvector the database compares, and the vectors need not travel.
    async fn compare_in_database(&self, db: &mut Db, meaning: &Embedding) -> Result<Vec<Scored>> {
        let query = Sql::default().bind(Arg::Vector(Some(meaning.vector.clone())));
        let column = "CASE WHEN cardinality(vector) = cardinality($1)
                           THEN 1 - (vector::vector <=> $1::vector)
                           ELSE 0
                      END AS similarity";
        let find = self.select_comparable(query, column, meaning);
        let rows: Vec<SimilarityRow> = find.all(db).await?;
        let scored = rows.into_iter().map(|row| Scored {
            id: row.id,
            score: row.similarity,
        });
        Ok(scored.collect())
    }

    async fn compare_here(&self, db: &mut Db, meaning: &Embedding) -> Result<Vec<Scored>> {
        let column = if db.is_sqlite() {
            "vector AS bytes"
        } else {
            "array_send(vector) AS bytes"
        };
        let find = self.select_comparable(Sql::default(), column, meaning);
        let mut scored = Vec::new();
        for VectorRow { id, bytes } in find.all(db).await? {
            let score = if db.is_sqlite() {
                meaning.similarity(vector_from_blob(&bytes))
            } else {
                meaning.similarity(vector_from_array(&bytes))
            };
            scored.push(Scored { id, score });
        }
        Ok(scored)
    }
}

/// Reads PostgreSQL's binary form of an array, in which each number follows a word with its length.
fn vector_from_array(bytes: &[u8]) -> impl ExactSizeIterator<Item = f32> {
    let (words, _) = bytes.as_chunks();
    let numbers = words.iter().skip(ARRAY_HEADER_WORDS + 1).step_by(2);
    numbers.copied().map(f32::from_be_bytes)
}
