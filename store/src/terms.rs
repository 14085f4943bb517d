//! The keyword indexes of memories and of cards.
//!
//! An index has a row for each term of each entry, under the name of the entry's shelf. A search
//! reads the newest entries for each term, which for a rare term are all. An older entry can beat
//! those only by having several of the terms, so it then looks for just such entries.

use std::collections::BTreeSet;

use reach_worker::learning::memory_terms;
use reach_worker::learning::scoring::{self, COMPARED_PER_TERM, ENTRIES_PER_TERM, Hit, Scored};

use crate::bulk::insert_all;
use crate::db::{Db, Sql, sql};
use crate::error::Result;
use crate::row::row;

/// An index has the columns `shelf`, `term` and `id`.
const COLUMNS: usize = 3;

/// With this many entries that match as well as any can, a search looks no further.
const ENOUGH: usize = 10;
/// How many older entries are put to the filter at once.
const BATCH: usize = 50;

pub(crate) const MEMORIES: Index = Index {
    table: "memory_terms",
    most_terms: memory_terms::MOST_TERMS,
};
pub(crate) const CARDS: Index = Index {
    table: "card_terms",
    most_terms: scoring::MAX_TERMS,
};

/// One of the two indexes.
#[derive(Clone, Copy)]
pub(crate) struct Index {
    table: &'static str,
    /// The most terms that one search looks up.
    most_terms: usize,
}

/// Which entries of its shelves a search may find.
pub(crate) struct Filter {
    /// A statement without text, which holds the arguments of the condition.
    pub args: Sql,
    /// A condition in which `entry.id` is the id of an entry.
    pub condition: String,
    /// Only entries with a higher id pass.
    pub after: i64,
}

impl Filter {
    /// Lets every entry pass.
    pub(crate) fn all() -> Self {
        Self {
            args: Sql::default(),
            condition: "TRUE".into(),
            after: 0,
        }
    }
}

row! {
    struct HitRow {
        term: i64,
        id: i64,
    }
}

row! {
    struct EntryRow {
        term: String,
        id: i64,
    }
}

impl Index {
    /// Indexes an entry on a shelf, in place of however it was indexed before.
    pub(crate) async fn put(
        self,
        db: &mut Db,
        id: i64,
        shelf: &str,
        terms: &BTreeSet<String>,
    ) -> Result<()> {
        sql(format!("DELETE FROM {} WHERE id = $1", self.table))
            .bind(id)
            .run(db)
            .await?;
        let mut rows = Vec::with_capacity(terms.len() * COLUMNS);
        for term in terms {
            rows.extend([shelf.into(), scoring::indexed_form(term).into(), id.into()]);
        }
        insert_all(db, self.table, COLUMNS, rows).await
    }

    /// The entries on these shelves that have any of the terms, best first.
    ///
    /// The filter applies before the newest are taken, so what it rules out crowds nothing out.
    pub(crate) async fn search(
        self,
        db: &mut Db,
        shelves: Vec<String>,
        terms: &[String],
        filter: Filter,
    ) -> Result<Vec<Scored>> {
        Ok(scoring::score(self.hits(db, shelves, terms, filter).await?))
    }

    /// The same as [`Self::search`], but says which entry has which term, each pair once.
    pub(crate) async fn hits(
        self,
        db: &mut Db,
        shelves: Vec<String>,
        terms: &[String],
        filter: Filter,
    ) -> Result<Vec<Hit>> {
        let search = Search {
            table: self.table,
            shelves,
            terms: scoring::search_terms(terms, self.most_terms),
            filter,
        };
        let mut hits = search.hits(db).await?;
        hits.sort_unstable();
        hits.dedup();
        Ok(hits)
    }
}

/// One search of an index. A term is known by its position in `terms`.
struct Search {
    table: &'static str,
    shelves: Vec<String>,
    terms: Vec<String>,
    filter: Filter,
}

impl Search {
    async fn hits(&self, db: &mut Db) -> Result<Vec<Hit>> {
        let mut hits = self.newest(db).await?;
        let common = scoring::common_terms(&hits);
        if common.is_empty() {
            return Ok(hits);
        }
        let mut by_common = Vec::new();
        let mut by_rare = Vec::new();
        for hit in &hits {
            if common.contains(&hit.term) {
                by_common.push(hit.id);
            } else {
                by_rare.push(hit.id);
            }
        }
        // An old entry that a rare term has found may have common ones too.
        if !by_rare.is_empty() {
            hits.extend(self.among(db, &by_rare, &common).await?);
        }
        // No entry that is still unseen can beat a newer one that has every common term.
        if scoring::recurring(by_common, common.len()).len() < ENOUGH {
            hits.extend(self.with_several(db, &common).await?);
        }
        Ok(hits)
    }

    /// The hits of the entries that have the most of these terms, and at least two.
    async fn with_several(&self, db: &mut Db, terms: &BTreeSet<i64>) -> Result<Vec<Hit>> {
        // A row costs many times what its id does, so the ids come as one text, and unfiltered.
        let find = format!(
            "SELECT coalesce(string_agg(CAST(id AS TEXT), ' '), '') FROM (
                 SELECT id FROM {} WHERE shelf = $1 AND term = $2 AND id > $4
                 ORDER BY id DESC LIMIT $3
             ) newest",
            self.table
        );
        let mut ids = Vec::new();
        for shelf in &self.shelves {
            for term in terms {
                let listed: Option<String> = sql(find.clone())
                    .bind(shelf.as_str())
                    .bind(self.terms[*term as usize].as_str())
                    .bind(COMPARED_PER_TERM)
                    .bind(self.filter.after)
                    .value(db)
                    .await?;
                for id in listed.unwrap_or_default().split(' ') {
                    ids.extend(id.parse::<i64>().ok());
                }
            }
        }

        let mut hits = Vec::new();
        let mut found = BTreeSet::new();
        for batch in scoring::recurring(ids, 2).chunks(BATCH) {
            let passed = self.among(db, batch, terms).await?;
            found.extend(passed.iter().map(|hit| hit.id));
            hits.extend(passed);
            if found.len() >= ENOUGH {
                break;
            }
        }
        Ok(hits)
    }

    /// The hits of these terms in those of these entries that pass the filter.
    async fn among(&self, db: &mut Db, ids: &[i64], terms: &BTreeSet<i64>) -> Result<Vec<Hit>> {
        let wanted = terms.iter().map(|term| self.terms[*term as usize].clone());
        let mut query = self.filter.args.clone();
        let shelves = query.placeholder(self.shelves.clone());
        let wanted = query.placeholder(Vec::from_iter(wanted));
        let ids = query.placeholder(ids.to_vec());
        let find = format!(
            "SELECT entry.term AS term, entry.id AS id FROM {} entry
             WHERE entry.shelf = ANY({shelves}) AND entry.term = ANY({wanted})
                 AND entry.id = ANY({ids}) AND {}",
            self.table, self.filter.condition
        );
        let mut hits = Vec::new();
        for EntryRow { term, id } in query.push(&find).all(db).await? {
            if let Some(position) = self.terms.iter().position(|known| *known == term) {
                let term = position as i64;
                hits.push(Hit { term, id });
            }
        }
        Ok(hits)
    }

    /// The newest hits of each term.
    async fn newest(&self, db: &mut Db) -> Result<Vec<Hit>> {
        let table = self.table;
        let condition = &self.filter.condition;
        let mut query = self.filter.args.clone();
        let shelves = query.placeholder(self.shelves.clone());
        let terms = query.placeholder(self.terms.clone());
        let most = query.placeholder(ENTRIES_PER_TERM);
        let after = query.placeholder(self.filter.after);

        let has_term =
            format!("entry.shelf = shelves.value AND entry.term = terms.value AND {condition}");
        let newest_first = format!(
            "SELECT entry.id FROM {table} entry
             WHERE {has_term} AND entry.id > {after} ORDER BY entry.id DESC"
        );
        let find = if db.is_sqlite() {
            // SQLite has no lateral join, so it looks up the oldest id that is still to be found.
            // That must be the only lower bound, or SQLite may walk the index from the other.
            format!(
                "SELECT terms.key AS term, entry.id AS id
                 FROM json_each({shelves}) shelves
                 CROSS JOIN json_each({terms}) terms
                 CROSS JOIN {table} entry
                 WHERE {has_term}
                   AND entry.id >= coalesce(({newest_first} LIMIT 1 OFFSET {most} - 1), {after} + 1)"
            )
        } else {
            format!(
                "SELECT terms.key - 1 AS term, found.id
                 FROM unnest({shelves}) shelves (value),
                      unnest({terms}) WITH ORDINALITY terms (value, key),
                      LATERAL ({newest_first} LIMIT {most}) found"
            )
        };
        let rows: Vec<HitRow> = query.push(&find).all(db).await?;
        let hits = rows.into_iter().map(|HitRow { term, id }| Hit { term, id });
        Ok(hits.collect())
    }
}
