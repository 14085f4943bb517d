//! The open items of all runs, and the decisions on them.
//!
//! The writer keeps a row for each open item. Whoever decides first sets the row's ruling and
//! signals the run. The run's owner then journals the decision, which deletes the row.

use reach_shared::id::{ItemId, RunId, Seq};
use reach_shared::journal::event::{Choice, Event, Payload, Ruling};
use reach_shared::journal::state::RunState;
use reach_shared::time::Millis;

use crate::db::{Db, Pool, sql};
use crate::error::Result;
use crate::events::Events;
use crate::request_keys::{self, RequestKey};
use crate::row::row;

row! {
    struct ItemRow {
        id: String,
        seq: i64,
    }
}

row! {
    struct RulingRow {
        seq: i64,
        ruling: String,
    }
}

/// The open items of all runs, and the decisions on them.
#[derive(Debug, Clone)]
pub struct Inbox {
    pub(crate) pool: Pool,
    pub(crate) events: Events,
}

impl Inbox {
    /// Records a decision, and says whether it counts.
    ///
    /// It does not if the item is not open, has expired by `now`, or was decided first by someone
    /// else. Without `now`, expiry does not matter. If the decision came as a request, `key` is
    /// that request's, and must be free.
    pub async fn decide(
        &self,
        item: &ItemId,
        ruling: &Ruling,
        now: Option<Millis>,
        key: Option<&RequestKey>,
    ) -> Result<bool> {
        let mut db = self.pool.begin().await?;
        let has_key = match key {
            Some(key) => request_keys::take(&mut db, key, item.run.as_str()).await?,
            None => true,
        };
        let counts = has_key && set_ruling(&mut db, item, ruling, now).await?;
        if counts {
            db.commit().await?;
        } else {
            db.roll_back().await?;
        }
        Ok(counts)
    }

    /// The undecided items that come after `after`, in the order of their runs' arrival.
    pub async fn undecided(
        &self,
        conversation: Option<&str>,
        after: Option<&ItemId>,
        limit: u32,
    ) -> Result<Vec<ItemId>> {
        // The `CROSS JOIN` makes SQLite begin with the inbox, which is by far the smaller table.
        let mut find = sql("
            SELECT id, inbox.seq AS seq FROM inbox CROSS JOIN runs
            WHERE n = run AND ruling IS NULL");
        if let Some(after) = after {
            let run = find.placeholder(after.run.as_str());
            let seq = find.placeholder(after.seq);
            find = find.push(&format!(
                " AND (run, inbox.seq) > ((SELECT n FROM runs WHERE id = {run}), {seq})"
            ));
        }
        let in_conversation = " AND run IN (SELECT n FROM runs WHERE conversation = ?)";
        let rows: Vec<ItemRow> = find
            .and(in_conversation, conversation)
            .and(" ORDER BY run, inbox.seq LIMIT ?", Some(limit))
            .all(&mut self.pool.get().await?)
            .await?;
        let items = rows.iter().map(|row| ItemId {
            run: row.id.as_str().into(),
            seq: row.seq as Seq,
        });
        Ok(items.collect())
    }

    /// A run as it will stand once its owner has journaled the decisions made so far.
    pub async fn load_decided(&self, run: &RunId, now: Millis) -> Result<Option<RunState>> {
        // The rulings are read before the journal, since journaling one deletes its row.
        let find = "SELECT inbox.seq AS seq, ruling FROM runs JOIN inbox ON run = n
                    WHERE id = $1 AND ruling IS NOT NULL";
        let rows: Vec<RulingRow> = sql(find)
            .bind(run.as_str())
            .all(&mut self.pool.get().await?)
            .await?;
        let Some(mut state) = self.events.load(run).await? else {
            return Ok(None);
        };
        for row in rows {
            let item = row.seq as Seq;
            let ruling = serde_json::from_str(&row.ruling)?;
            // An item has no task if its decision was journaled between the two reads.
            if let Some(task) = state.task_of_item(item) {
                state.apply(&Event {
                    seq: state.seq + 1,
                    at: now,
                    task: Some(task),
                    payload: Payload::ItemDecided { item, ruling },
                });
            }
        }
        Ok(Some(state))
    }
}

/// Signals an item's run and sets its ruling. If this is false, the transaction must roll back.
async fn set_ruling(
    db: &mut Db,
    item: &ItemId,
    ruling: &Ruling,
    now: Option<Millis>,
) -> Result<bool> {
    // The run's row is locked first, as the writer does it, so that the two cannot deadlock. A run
    // that is being cancelled takes no approval.
    let signal = "UPDATE runs SET attention = attention + 1
                  WHERE id = $1 AND NOT (cancel AND $2)
                  RETURNING n";
    let approves = matches!(ruling.choice, Choice::Approved { .. });
    let run: Option<i64> = sql(signal)
        .bind(item.run.as_str())
        .bind(approves)
        .value(db)
        .await?;
    let Some(run) = run else {
        return Ok(false);
    };
    let decide = "
        UPDATE inbox SET ruling = $1
        WHERE run = $2 AND seq = $3 AND ruling IS NULL AND coalesce(expires_at > $4, TRUE)";
    let decided = sql(decide)
        .bind(serde_json::to_string(ruling)?)
        .bind(run)
        .bind(item.seq)
        .bind(now)
        .run(db)
        .await?;
    Ok(decided > 0)
}
