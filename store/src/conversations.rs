//! Who may speak in a conversation: the one run whose turn it is, or a person who has taken it
//! over.

use reach_shared::id::{ConversationId, RunId};

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::lease::Lease;

/// The latest run that must go before the run `$1`: one that has the turn, or has queued for it
/// earlier. A run that has the turn already has none before it. Sorting by a sum keeps the
/// database from walking the whole conversation in order.
const AHEAD: &str = "
    SELECT other.id
    FROM runs me
    JOIN runs other ON other.conversation = me.conversation AND other.n != me.n
    WHERE me.n = $1
        AND me.status != 'running'
        AND other.status IN ('running', 'queued') AND (other.status = 'running' OR other.n < me.n)
    ORDER BY other.n + 0 DESC
    LIMIT 1";

const HOLDER: &str = "SELECT person FROM takeovers WHERE conversation = $1";

/// What came of a run's asking for its conversation's turn.
#[derive(Debug, Clone)]
pub enum Turn {
    /// The run has it.
    Taken,
    /// This other run goes first.
    After(RunId),
}

/// Keeps the runs of each conversation in order, and knows who has taken one over.
#[derive(Debug, Clone)]
pub struct Conversations {
    pub(crate) pool: Pool,
}

impl Conversations {
    /// Gives a run its conversation's turn, unless another has it or has queued for it earlier.
    pub async fn take_turn(&self, lease: Lease, conversation: &ConversationId) -> Result<Turn> {
        // A run that loses its turn with the power has done nothing with it yet.
        let mut db = self.pool.begin_unsynced().await?;
        db.lock(&lock_name(conversation)).await?;
        let ahead: Option<String> = sql(AHEAD).bind(lease.n).value(&mut db).await?;
        let turn = match ahead {
            Some(ahead) => Turn::After(ahead.as_str().into()),
            None => {
                sql("UPDATE runs SET status = 'running' WHERE n = $1 AND epoch = $2")
                    .bind(lease.n)
                    .bind(lease.epoch)
                    .run(&mut db)
                    .await?;
                Turn::Taken
            }
        };
        db.commit().await?;
        Ok(turn)
    }

    /// Gives a conversation to a person, or with `None` back to the workers. The run that has the
    /// turn is signalled, so that it asks its model nothing more.
    ///
    /// If someone has it of whom `yields_it` does not hold, nothing changes, and their name is returned.
    pub async fn take_over(
        &self,
        conversation: &ConversationId,
        person: Option<&str>,
        yields_it: impl Fn(&str) -> bool,
    ) -> Result<Option<String>> {
        let id = conversation.as_str();
        let mut db = self.pool.begin_alone(&lock_name(conversation)).await?;
        let holder: Option<String> = sql(HOLDER).bind(id).value(&mut db).await?;
        if holder.as_deref().is_some_and(|holder| !yields_it(holder)) {
            db.roll_back().await?;
            return Ok(holder);
        }
        sql("DELETE FROM takeovers WHERE conversation = $1")
            .bind(id)
            .run(&mut db)
            .await?;
        if let Some(person) = person {
            sql("INSERT INTO takeovers VALUES ($1, $2)")
                .bind(id)
                .bind(person)
                .run(&mut db)
                .await?;
        }
        let signal = "
            UPDATE runs SET attention = attention + 1
            WHERE conversation = $1 AND status = 'running'";
        sql(signal).bind(id).run(&mut db).await?;
        db.commit().await?;
        Ok(None)
    }

    /// The person who has taken a conversation over, if anyone has.
    pub async fn taken_over_by(&self, conversation: &ConversationId) -> Result<Option<String>> {
        sql(HOLDER)
            .bind(conversation.as_str())
            .value(&mut self.pool.get().await?)
            .await
    }
}

/// The lock of a transaction beside which no other changes who may speak in this conversation.
fn lock_name(conversation: &ConversationId) -> String {
    format!("conversation {}", conversation.as_str())
}
