//! What a support team looks up across runs: all that is open, the moments at which something was
//! said, and a customer's writes.
//!
//! These statements only say where to look. None folds a journal.

use reach_shared::customer::Customer;
use reach_shared::id::{ConversationId, ItemId, RunId, Seq};
use reach_shared::journal::event::{Payload, Verdict};
use reach_shared::time::Millis;
use reach_shared::topology::Approver;

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::marks::mark;
use crate::payload;
use crate::row::row;
use crate::runs::run_ids;

/// An inbox item that nobody has decided.
#[derive(Debug, Clone)]
pub struct Undecided {
    /// The item.
    pub item: ItemId,
    /// The run that it is about.
    pub run: RunId,
    /// Its run's conversation.
    pub conversation: Option<String>,
    /// When it was opened.
    pub opened_at: Millis,
    /// Whom it waits for.
    pub approver: Approver,
}

/// A conversation that a person has.
#[derive(Debug, Clone)]
pub struct TakeOver {
    /// The conversation.
    pub conversation: String,
    /// Who has it.
    pub person: String,
}

/// Whose messages to read.
#[derive(Debug, Clone, Copy)]
pub enum Scope<'a> {
    /// Those of all turns of the conversation with this id.
    Conversation(&'a str),
    /// Those of the run with this id.
    Run(&'a str),
}

row! {
    struct UndecidedRow {
        id: String,
        seq: i64,
        conversation: Option<String>,
        at: Millis,
        /// The gate's verdict, if the item is a draft.
        verdict: Option<String>,
    }
}

row! {
    struct TakeOverRow {
        conversation: String,
        person: String,
    }
}

row! {
    struct MomentRow {
        id: String,
        seq: i64,
    }
}

/// Finds what a support team works on.
#[derive(Debug, Clone)]
pub struct Desk {
    pub(crate) pool: Pool,
}

impl Desk {
    /// Every item that is undecided and has not expired by `now`, oldest first.
    pub async fn undecided(&self, now: Millis) -> Result<Vec<Undecided>> {
        // The `CROSS JOIN`s make SQLite begin with the inbox, which is by far the smallest table.
        let find = "
            SELECT id, inbox.seq AS seq, conversation, at,
                CASE WHEN type = 'call_checked' THEN payload END AS verdict
            FROM inbox CROSS JOIN runs CROSS JOIN events
            WHERE n = inbox.run AND events.run = inbox.run AND events.seq = inbox.seq
                AND ruling IS NULL AND coalesce(expires_at > $1, TRUE)
            ORDER BY at, n, inbox.seq";
        let rows: Vec<UndecidedRow> = sql(find).bind(now).all(&mut self.pool.get().await?).await?;
        rows.into_iter().map(UndecidedRow::into_item).collect()
    }

    /// Every conversation that a person has. One whose runs have all been pruned is left out.
    pub async fn take_overs(&self) -> Result<Vec<TakeOver>> {
        let find = "
            SELECT conversation, person FROM takeovers
            WHERE EXISTS (SELECT 1 FROM runs WHERE runs.conversation = takeovers.conversation)
            ORDER BY conversation";
        let rows: Vec<TakeOverRow> = sql(find).all(&mut self.pool.get().await?).await?;
        let take_overs = rows.into_iter().map(|row| TakeOver {
            conversation: row.conversation,
            person: row.person,
        });
        Ok(take_overs.collect())
    }

    /// The events at which something may have been said or decided, newest first. Each is named as
    /// an inbox item is, by its run and its number.
    pub async fn moments(
        &self,
        scope: Scope<'_>,
        before: Option<&ItemId>,
        limit: u32,
    ) -> Result<Vec<ItemId>> {
        let find = sql("
            SELECT id, events.seq AS seq FROM runs JOIN events ON run = n
            WHERE type IN ('run_accepted', 'run_settled', 'item_decided')");
        let mut find = match scope {
            Scope::Conversation(id) => find.and(" AND conversation = ?", Some(id)),
            Scope::Run(id) => find.and(" AND id = ?", Some(id)),
        };
        if let Some(before) = before {
            let run = find.placeholder(before.run.as_str());
            let seq = find.placeholder(before.seq);
            find = find.push(&format!(
                " AND (at, run, events.seq) < (
                    SELECT last.at, last.run, last.seq FROM events last
                    WHERE last.run = (SELECT n FROM runs WHERE id = {run}) AND last.seq = {seq}
                )"
            ));
        }
        let order = " ORDER BY at DESC, run DESC, events.seq DESC LIMIT ?";
        let rows: Vec<MomentRow> = find
            .and(order, Some(limit))
            .all(&mut self.pool.get().await?)
            .await?;
        let moments = rows.iter().map(|row| ItemId {
            run: row.id.as_str().into(),
            seq: row.seq as Seq,
        });
        Ok(moments.collect())
    }

    /// A customer's latest runs that sent or drafted a write, newest first. A visitor cannot be
    /// recognised elsewhere, so for one it is all such runs of the conversation.
    pub async fn runs_with_writes(
        &self,
        customer: &Customer,
        conversation: Option<&ConversationId>,
        limit: u32,
    ) -> Result<Vec<RunId>> {
        let mut find = sql("SELECT id FROM runs WHERE has_writes");
        if customer.is_known() {
            for (key, id) in customer.ids() {
                let is_marked = " AND n IN (SELECT run FROM marks WHERE mark = ?)";
                find = find.and(is_marked, Some(mark(key, Some(id))));
            }
        } else if let Some(conversation) = conversation {
            find = find.and(" AND conversation = ?", Some(conversation.as_str()));
        } else {
            return Ok(Vec::new());
        }
        let find = find.and(" ORDER BY n DESC LIMIT ?", Some(limit));
        Ok(run_ids(find.column(&mut self.pool.get().await?).await?))
    }
}

impl UndecidedRow {
    fn into_item(self) -> Result<Undecided> {
        let mut approver = Approver::Operator;
        if let Some(content) = &self.verdict
            && let Payload::CallChecked { verdict, .. } = payload::join("call_checked", content)?
            && let Verdict::Held { hold, .. } = verdict
        {
            approver = hold.approver;
        }
        Ok(Undecided {
            item: ItemId {
                run: self.id.as_str().into(),
                seq: self.seq as Seq,
            },
            run: self.id.as_str().into(),
            conversation: self.conversation,
            opened_at: self.at,
            approver,
        })
    }
}
