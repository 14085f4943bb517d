//! The keyword index of memories and of cards. A search reads a bounded part of it, however large it grows.

use std::collections::{BTreeSet, HashMap};

use sqlx::{AssertSqlSafe, SqliteConnection};

use super::Result;

const MAX_TERMS: usize = 64;
/// For a term that more entries have, the newest are found.
const ENTRIES_PER_TERM: u32 = 50;

/// The name of an index's table.
#[derive(Clone, Copy)]
pub(super) struct Index(&'static str);

pub(super) const MEMORIES: Index = Index("memory_terms");
pub(super) const CARDS: Index = Index("card_terms");

impl Index {
    pub(super) async fn put(
        self,
        db: &mut SqliteConnection,
        id: i64,
        shelf: &str,
        terms: &BTreeSet<String>,
    ) -> Result<()> {
        let put =
            format!("DELETE FROM {0} WHERE id = ?1; INSERT INTO {0} SELECT ?2, value, ?1 FROM json_each(?3)", self.0);
        sqlx::query(AssertSqlSafe(put)).bind(id).bind(shelf).bind(serde_json::to_string(terms)?).execute(db).await?;
        Ok(())
    }

    /// The entries that have any of the terms, best first. A rare term counts for more than a common one.
    pub(super) async fn search(
        self,
        db: &mut SqliteConnection,
        shelves: &[String],
        terms: &[String],
    ) -> Result<Vec<(i64, f64)>> {
        let mut seen = BTreeSet::new();
        let terms: Vec<_> = terms.iter().filter(|term| seen.insert(*term)).take(MAX_TERMS).collect();
        let find = format!(
            "SELECT terms.key, found.id FROM json_each(?1) shelves CROSS JOIN json_each(?2) terms CROSS JOIN {0} found
             WHERE found.shelf = shelves.value AND found.term = terms.value AND found.id >= coalesce((
                 SELECT id FROM {0} WHERE shelf = shelves.value AND term = terms.value ORDER BY id DESC LIMIT 1 OFFSET ?3), 0)",
            self.0
        );
        let find = sqlx::query_as(AssertSqlSafe(find))
            .bind(serde_json::to_string(shelves)?)
            .bind(serde_json::to_string(&terms)?);
        let mut hits: Vec<(u32, i64)> = find.bind(ENTRIES_PER_TERM - 1).fetch_all(db).await?;
        hits.sort_unstable();
        let mut scores = HashMap::<i64, f64>::new();
        for of_one_term in hits.chunk_by(|a, b| a.0 == b.0) {
            let weight = 1.0 / (1.0 + (of_one_term.len() as f64).ln() / 4.0);
            of_one_term.iter().for_each(|(_, id)| *scores.entry(*id).or_default() += weight);
        }
        Ok(best_first(scores))
    }
}

/// Of equally good entries the newer comes first.
pub(super) fn best_first(scores: impl IntoIterator<Item = (i64, f64)>) -> Vec<(i64, f64)> {
    let mut scores = Vec::from_iter(scores);
    scores.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
    scores
}
