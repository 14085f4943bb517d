//! The open items of all runs, and the decisions on them.

use reach_shared::id::{ItemId, RunId, Seq};
use reach_shared::journal::event::{Choice, Event, Payload, Ruling};
use reach_shared::journal::state::RunState;
use reach_shared::time::Millis;

use crate::append::RequestKey;
use crate::db::{Pool, sql};
use crate::error::Result;
use crate::events::Events;
use crate::writer;

/// The open items of all runs, and the decisions on them.
#[derive(Debug, Clone)]
pub struct Inbox {
    pub(crate) pool: Pool,
    pub(crate) events: Events,
}

impl Inbox {
    /// Records a decision. It is false if the item is not open, has lapsed, or was decided first by someone else.
    /// Without `now`, an item's expiry does not matter. `key` is that of a request which is this decision.
    pub async fn rule(
        &self,
        item: &ItemId,
        ruling: &Ruling,
        now: Option<Millis>,
        key: Option<&RequestKey>,
    ) -> Result<bool> {
        let mut db = self.pool.begin().await?;
        if let Some(key) = key
            && !writer::take_key(&mut db, key, item.run.as_str()).await?
        {
            return db.roll_back().await.map(|()| false);
        }
        // The run's row first, as the writer has it, so that the two cannot deadlock.
        let signal = sql(
            "UPDATE runs SET attention = attention + 1 WHERE id = $1 AND NOT (cancel AND $2) RETURNING n",
        );
        let approves = matches!(ruling.choice, Choice::Approved { .. });
        let run: Option<i64> = signal
            .bind(item.run.as_str())
            .bind(approves)
            .value(&mut db)
            .await?;
        let decide = sql(
            "UPDATE inbox SET ruling = $1 WHERE run = $2 AND seq = $3 AND ruling IS NULL AND coalesce(expires_at > $4, TRUE)",
        );
        match decide
            .bind(serde_json::to_string(ruling)?)
            .bind(run)
            .bind(item.seq)
            .bind(now)
            .run(&mut db)
            .await?
        {
            0 => db.roll_back().await.map(|()| false),
            _ => db.commit().await.map(|()| true),
        }
    }

    /// The undecided inbox items, in order of their runs' arrival.
    pub async fn undecided(
        &self,
        conversation: Option<&str>,
        after: Option<&ItemId>,
        limit: u32,
    ) -> Result<Vec<ItemId>> {
        let find =
            sql("SELECT id, inbox.seq FROM inbox CROSS JOIN runs WHERE n = run AND ruling IS NULL")
                .and(
                    " AND run IN (SELECT n FROM runs WHERE conversation = ?)",
                    conversation,
                )
                .and(
                    " AND (run, inbox.seq) > ((SELECT n FROM runs WHERE id = ?)",
                    after.map(|item| item.run.as_str()),
                )
                .and(", ?)", after.map(|item| item.seq))
                .and(" ORDER BY run, inbox.seq LIMIT ?", Some(limit));
        let items: Vec<(String, i64)> = find.all(&mut self.pool.get().await?).await?;
        Ok(items
            .iter()
            .map(|(run, seq)| ItemId {
                run: run.as_str().into(),
                seq: *seq as Seq,
            })
            .collect())
    }

    /// A run as it will stand once its owner has journaled the decisions made so far.
    pub async fn load_decided(&self, run: &RunId, now: Millis) -> Result<Option<RunState>> {
        // First, since journaling a decision deletes its row.
        let find = sql(
            "SELECT inbox.seq, ruling FROM runs JOIN inbox ON run = n WHERE id = $1 AND ruling IS NOT NULL",
        );
        let rulings: Vec<(i64, String)> = find
            .bind(run.as_str())
            .all(&mut self.pool.get().await?)
            .await?;
        let Some(mut state) = self.events.load(run).await? else {
            return Ok(None);
        };
        for (item, ruling) in rulings {
            let task = state.task_of_item(item as Seq);
            let payload = Payload::ItemDecided {
                item: item as Seq,
                ruling: serde_json::from_str(&ruling)?,
            };
            if task.is_some() {
                state.apply(&Event {
                    seq: state.seq + 1,
                    at: now,
                    task,
                    payload,
                });
            }
        }
        Ok(Some(state))
    }
}
