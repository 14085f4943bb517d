//! The keyword index of memories and of cards. A search reads a bounded part of it, however large it grows.

use std::collections::{BTreeSet, HashMap};

use crate::db::{Db, insert_all, sql};
use crate::error::Result;
use reach_shared::text::head;

const MAX_TERMS: usize = 64;
const TERM_CHARS: usize = 64;
/// For a term that more entries have, the newest are found.
const ENTRIES_PER_TERM: u32 = 50;

/// The name of an index's table.
#[derive(Clone, Copy)]
pub(crate) struct Index(&'static str);

pub(crate) const MEMORIES: Index = Index("memory_terms");
pub(crate) const CARDS: Index = Index("card_terms");

impl Index {
    pub(crate) async fn put(
        self,
        db: &mut Db,
        id: i64,
        shelf: &str,
        terms: &BTreeSet<String>,
    ) -> Result<()> {
        sql(format!("DELETE FROM {} WHERE id = $1", self.0))
            .bind(id)
            .run(db)
            .await?;
        let rows = terms
            .iter()
            .flat_map(|term| [shelf.into(), head(term, TERM_CHARS).into(), id.into()])
            .collect();
        insert_all(db, self.0, 3, rows).await
    }

    /// The entries that have any of the terms, best first. A rare term counts for more than a common one.
    pub(crate) async fn search(
        self,
        db: &mut Db,
        shelves: &[String],
        terms: &[String],
    ) -> Result<Vec<(i64, f64)>> {
        let mut seen = BTreeSet::new();
        let terms = terms
            .iter()
            .filter(|term| seen.insert(*term))
            .take(MAX_TERMS)
            .map(|term| head(term, TERM_CHARS).to_owned());
        let (terms, table) = (Vec::from_iter(terms), self.0);
        let newest = format!(
            "SELECT id FROM {table} WHERE shelf = shelves.value AND term = terms.value ORDER BY id DESC"
        );
        let find = match db.is_sqlite() {
            true => format!(
                "SELECT terms.key, found.id FROM json_each($1) shelves CROSS JOIN json_each($2) terms CROSS JOIN {table} found
                WHERE found.shelf = shelves.value AND found.term = terms.value AND found.id >= coalesce(({newest} LIMIT 1 OFFSET $3 - 1), 0)"
            ),
            false => format!(
                "SELECT terms.key, found.id FROM unnest($1) shelves (value), unnest($2) WITH ORDINALITY terms (value, key), LATERAL ({newest} LIMIT $3) found"
            ),
        };
        let mut hits: Vec<(i64, i64)> = sql(find)
            .bind(shelves.to_vec())
            .bind(terms)
            .bind(ENTRIES_PER_TERM)
            .all(db)
            .await?;
        hits.sort_unstable();
        let mut scores = HashMap::<i64, f64>::new();
        for of_one_term in hits.chunk_by(|a, b| a.0 == b.0) {
            let weight = 1.0 / (1.0 + (of_one_term.len() as f64).ln() / 4.0);
            of_one_term
                .iter()
                .for_each(|(_, id)| *scores.entry(*id).or_default() += weight);
        }
        Ok(best_first(scores))
    }
}

/// Of equally good entries the newer comes first.
pub(crate) fn best_first(scores: impl IntoIterator<Item = (i64, f64)>) -> Vec<(i64, f64)> {
    let mut scores = Vec::from_iter(scores);
    scores.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
    scores
}
