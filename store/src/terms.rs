//! The keyword indexes of memories and of cards.
//!
//! An index has a row for each term of each entry, under the name of the entry's shelf. A search
//! finds only the newest entries for each term, so its cost does not grow with the index.

use std::collections::BTreeSet;

use reach_worker::learning::scoring::{self, ENTRIES_PER_TERM, Hit, Scored};

use crate::bulk::insert_all;
use crate::db::{Db, Sql, sql};
use crate::error::Result;
use crate::row::row;

/// An index has the columns `shelf`, `term` and `id`.
const COLUMNS: usize = 3;

pub(crate) const MEMORIES: Index = Index {
    table: "memory_terms",
};
pub(crate) const CARDS: Index = Index {
    table: "card_terms",
};

/// One of the two indexes.
#[derive(Clone, Copy)]
pub(crate) struct Index {
    table: &'static str,
}

/// Which entries of its shelves a search may find.
pub(crate) struct Filter {
    /// A statement without text, which holds the arguments of the condition.
    pub args: Sql,
    /// A condition in which `entry.id` is the id of an entry.
    pub condition: String,
}

impl Filter {
    /// Lets every entry pass.
    pub(crate) fn all() -> Self {
        Self {
            args: Sql::default(),
            condition: "TRUE".into(),
        }
    }
}

row! {
    struct HitRow {
        term: i64,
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
        let table = self.table;
        let Filter {
            args: mut query,
            condition,
        } = filter;
        let shelves = query.placeholder(shelves);
        let terms = query.placeholder(scoring::search_terms(terms));
        let most = query.placeholder(ENTRIES_PER_TERM);

        let has_term =
            format!("entry.shelf = shelves.value AND entry.term = terms.value AND {condition}");
        let newest_first =
            format!("SELECT entry.id FROM {table} entry WHERE {has_term} ORDER BY entry.id DESC");
        let find = if db.is_sqlite() {
            // SQLite has no lateral join, so it looks up the oldest id that is still to be found.
            format!(
                "SELECT terms.key AS term, entry.id AS id
                 FROM json_each({shelves}) shelves
                 CROSS JOIN json_each({terms}) terms
                 CROSS JOIN {table} entry
                 WHERE {has_term}
                   AND entry.id >= coalesce(({newest_first} LIMIT 1 OFFSET {most} - 1), 0)"
            )
        } else {
            format!(
                "SELECT terms.key AS term, found.id
                 FROM unnest({shelves}) shelves (value),
                      unnest({terms}) WITH ORDINALITY terms (value, key),
                      LATERAL ({newest_first} LIMIT {most}) found"
            )
        };
        let rows: Vec<HitRow> = query.push(&find).all(db).await?;
        let hits = rows.into_iter().map(|HitRow { term, id }| Hit { term, id });
        Ok(scoring::score(hits.collect()))
    }
}
