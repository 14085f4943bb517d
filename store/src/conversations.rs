//! The runs of one conversation: whose turn it is, what was said, and who has taken it over.

use reach_shared::id::RunId;
use reach_shared::journal::state::RunState;
use reach_shared::time::Millis;

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::events::Events;
use crate::lease::Lease;

#[derive(Debug, Clone)]
pub enum Turn {
    Taken,
    /// This run of the conversation goes first.
    After(RunId),
}

/// The turns of conversations, and who has taken them over.
#[derive(Debug, Clone)]
pub struct Conversations {
    pub(crate) pool: Pool,
    pub(crate) events: Events,
}

impl Conversations {
    /// Takes the conversation's turn, unless another run has it or queued for it earlier.
    pub async fn take_turn(&self, lease: Lease, conversation: &str) -> Result<Turn> {
        let mut db = self
            .pool
            .begin_alone(&format!("conversation {conversation}"))
            .await?;
        let ahead = "SELECT other.id FROM runs me JOIN runs other ON other.conversation = me.conversation AND other.n != me.n
            WHERE me.n = $1 AND me.status != 'running' AND (other.status = 'running' OR (other.status = 'queued' AND other.n < me.n))
            ORDER BY other.n DESC LIMIT 1";
        let ahead: Option<String> = sql(ahead).bind(lease.n).value(&mut db).await?;
        if ahead.is_none() {
            sql("UPDATE runs SET status = 'running' WHERE n = $1 AND epoch = $2")
                .bind(lease.n)
                .bind(lease.epoch)
                .run(&mut db)
                .await?;
        }
        db.commit().await?;
        Ok(ahead.map_or(Turn::Taken, |ahead| Turn::After(ahead.as_str().into())))
    }

    /// Gives a conversation to a person, or with `None` back to the workers.
    pub async fn take_over(&self, conversation: &str, person: Option<&str>) -> Result<()> {
        let mut db = self
            .pool
            .begin_alone(&format!("conversation {conversation}"))
            .await?;
        sql("DELETE FROM takeovers WHERE conversation = $1")
            .bind(conversation)
            .run(&mut db)
            .await?;
        sql("INSERT INTO takeovers SELECT $1, $2 WHERE $2 IS NOT NULL")
            .bind(conversation)
            .bind(person)
            .run(&mut db)
            .await?;
        let signal = sql(
            "UPDATE runs SET attention = attention + 1 WHERE conversation = $1 AND status = 'running'",
        );
        signal.bind(conversation).run(&mut db).await?;
        db.commit().await
    }

    pub async fn taken_over_by(&self, conversation: &str) -> Result<Option<String>> {
        sql("SELECT person FROM takeovers WHERE conversation = $1")
            .bind(conversation)
            .value(&mut self.pool.get().await?)
            .await
    }

    async fn around(
        &self,
        runs: Vec<(String, bool)>,
        at: Millis,
    ) -> Result<(Vec<RunState>, Vec<RunState>)> {
        let (mut earlier, mut later) = (Vec::new(), Vec::new());
        for (id, is_earlier) in runs.into_iter().rev() {
            let state = self
                .events
                .load_while(&id.as_str().into(), |event| event.at <= at)
                .await?;
            if is_earlier {
                earlier.extend(state)
            } else {
                later.extend(state)
            }
        }
        Ok((earlier, later))
    }

    /// The latest `most` other runs of a conversation as they stood at a past moment, before and after `run`.
    pub async fn conversation_as_of(
        &self,
        run: &RunId,
        most: u32,
        at: Millis,
    ) -> Result<(Vec<RunState>, Vec<RunState>)> {
        let find =
            "SELECT other.id, other.n < me.n FROM runs me JOIN runs other ON other.conversation = me.conversation
            JOIN events turn ON turn.run = other.n AND turn.seq = 2
            WHERE me.id = $1 AND other.n != me.n AND (turn.at < $2 OR other.n < me.n) ORDER BY other.n DESC LIMIT $3";
        let runs = sql(find)
            .bind(run.as_str())
            .bind(at)
            .bind(most)
            .all(&mut self.pool.get().await?)
            .await?;
        self.around(runs, at).await
    }

    /// The other runs of a conversation that have had a turn, before and after `run`: the latest `most`, the one
    /// just before it, and any that wait.
    pub async fn conversation(
        &self,
        run: &RunId,
        most: u32,
    ) -> Result<(Vec<RunState>, Vec<RunState>)> {
        let find = "WITH others AS (
                SELECT other.id, other.n, other.n < me.n AS earlier, other.status IN ('waiting', 'queued') OR other.attention > 0 AS waits
                FROM runs me JOIN runs other ON other.conversation = me.conversation
                WHERE me.id = $1 AND other.n != me.n AND other.seq > 1)
            SELECT id, earlier FROM others
            WHERE waits OR n IN (SELECT n FROM others ORDER BY n DESC LIMIT $2) OR n = (SELECT max(n) FROM others WHERE earlier)
            ORDER BY n DESC";
        let runs = sql(find)
            .bind(run.as_str())
            .bind(most)
            .all(&mut self.pool.get().await?)
            .await?;
        self.around(runs, Millis::MAX).await
    }
}
