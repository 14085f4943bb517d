//! What customers have said of answers: one rating for each run, of which the latest stands.
//!
//! A rating comes when its run has no owner, and changes nothing of the run. So it is a row beside
//! the journal, which goes when the run is erased or pruned.

use std::collections::HashMap;
use std::time::SystemTime;

use reach_shared::id::RunId;
use reach_shared::time::{self, Millis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::row::row;

/// Whether an answer helped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rating {
    /// It did.
    Up,
    /// It did not.
    Down,
}

impl Rating {
    pub(crate) fn of_column(is_up: bool) -> Self {
        if is_up { Self::Up } else { Self::Down }
    }
}

/// A customer's rating of a run's answer.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Feedback {
    /// Their thumb.
    pub rating: Rating,
    /// What they wrote with it.
    pub comment: Option<String>,
    /// When they gave it.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub at: SystemTime,
}

row! {
    struct FeedbackRow {
        id: String,
        is_up: bool,
        comment: Option<String>,
        at: Millis,
    }
}

/// The ratings of all runs.
#[derive(Debug, Clone)]
pub struct Ratings {
    pub(crate) pool: Pool,
}

impl Ratings {
    /// Rates a run, unless it has been erased or pruned.
    pub async fn rate(
        &self,
        run: &RunId,
        rating: Rating,
        comment: Option<String>,
        now: Millis,
    ) -> Result<Option<Feedback>> {
        // The lock waits out a `forget`, which would not see this row. Without a `WHERE`, SQLite
        // would take the `ON` for that of a join.
        let rate = "
            INSERT INTO feedback (run, is_up, comment, at)
            SELECT n, $2, $3, $4
            FROM (SELECT n FROM runs WHERE id = $1 AND status != 'erased' FOR UPDATE) locked
            WHERE TRUE
            ON CONFLICT (run) DO UPDATE
            SET is_up = excluded.is_up, comment = excluded.comment, at = excluded.at";
        let rated = sql(rate)
            .bind(run.as_str())
            .bind(rating == Rating::Up)
            .bind(comment.as_deref())
            .bind(now)
            .run(&mut self.pool.get().await?)
            .await?;
        Ok((rated > 0).then(|| Feedback {
            rating,
            comment,
            at: time::to_system(now),
        }))
    }

    /// The ratings that these runs have, by the ids of the runs.
    pub async fn of_runs(&self, runs: Vec<String>) -> Result<HashMap<String, Feedback>> {
        let find =
            "SELECT id, is_up, comment, at FROM runs JOIN feedback ON run = n WHERE id = ANY($1)";
        let rows: Vec<FeedbackRow> = sql(find)
            .bind(runs)
            .all(&mut self.pool.get().await?)
            .await?;
        let ratings = rows.into_iter().map(|row| {
            let feedback = Feedback {
                rating: Rating::of_column(row.is_up),
                comment: row.comment,
                at: time::to_system(row.at),
            };
            (row.id, feedback)
        });
        Ok(ratings.collect())
    }
}
