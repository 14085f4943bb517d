//! What reaches a run from outside: decisions, cancels, takeovers and other runs' writes. Each is a compare-and-set
//! row and raises the run's `attention`, which the transaction that settles the run checks.

use crate::db::sql;
use crate::{Lease, Owner, RequestKey, Result, Store, StoreError, writer};
use reach_shared::id::{CallId, CallRef, ItemId, RunId, Seq, TaskId};
use reach_shared::journal::event::{Choice, Event, Payload, Ruling};
use reach_shared::journal::state::RunState;
use reach_shared::time::Millis;

#[derive(Debug, Default)]
pub struct Signals {
    pub attention: i64,
    pub cancel: bool,
    /// The person who has taken its conversation over.
    pub taken_over_by: Option<String>,
    pub rulings: Vec<(Seq, Ruling)>,
}

fn ids(runs: Vec<String>) -> Vec<RunId> {
    runs.iter().map(|id| id.as_str().into()).collect()
}

impl Store {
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

    /// Asks for a run to be cancelled, unless it has ended.
    pub async fn cancel(&self, run: &RunId) -> Result<()> {
        let cancel = "UPDATE runs SET cancel = TRUE, attention = attention + 1 WHERE id = $1 AND status IN ('queued', 'running', 'waiting', 'escalated')";
        sql(cancel)
            .bind(run.as_str())
            .run(&mut self.db().await?)
            .await
            .map(drop)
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
            .value(&mut self.db().await?)
            .await
    }

    /// Gives a run something to do, so that it can be claimed.
    pub async fn wake(&self, run: &RunId) -> Result<()> {
        let wake =
            sql("UPDATE runs SET attention = attention + 1 WHERE id = $1 AND status != 'erased'");
        wake.bind(run.as_str())
            .run(&mut self.db().await?)
            .await
            .map(drop)
    }

    pub async fn signals(&self, lease: Lease) -> Result<Signals> {
        let find = "SELECT attention, cancel, person, inbox.seq, ruling FROM runs
            LEFT JOIN inbox ON run = n AND ruling IS NOT NULL LEFT JOIN takeovers USING (conversation) WHERE n = $1 AND epoch = $2";
        type Row = (i64, bool, Option<String>, Option<i64>, Option<String>);
        let rows: Vec<Row> = sql(find)
            .bind(lease.n)
            .bind(lease.epoch)
            .all(&mut self.db().await?)
            .await?;
        let (attention, cancel, taken_over_by, ..) =
            rows.first().cloned().ok_or(StoreError::Fenced)?;
        let rulings = rows
            .into_iter()
            .filter_map(|(.., seq, ruling)| seq.zip(ruling));
        let rulings = rulings
            .map(|(seq, ruling)| Ok((seq as Seq, serde_json::from_str(&ruling)?)))
            .collect::<Result<_>>()?;
        Ok(Signals {
            attention,
            cancel,
            taken_over_by,
            rulings,
        })
    }

    /// A run as it will stand once its owner has journaled the decisions made so far.
    pub async fn load_decided(&self, run: &RunId, now: Millis) -> Result<Option<RunState>> {
        // First, since journaling a decision deletes its row.
        let find = sql(
            "SELECT inbox.seq, ruling FROM runs JOIN inbox ON run = n WHERE id = $1 AND ruling IS NOT NULL",
        );
        let rulings: Vec<(i64, String)> =
            find.bind(run.as_str()).all(&mut self.db().await?).await?;
        let Some(mut state) = self.load(run).await? else {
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

    /// The runs of `owner` that have been signalled.
    pub async fn signalled(&self, owner: &Owner) -> Result<Vec<RunId>> {
        sql("SELECT id FROM runs WHERE owner = $1 AND attention > 0")
            .bind(owner.id())
            .column(&mut self.db().await?)
            .await
            .map(ids)
    }

    /// Has `follower` signalled whenever a write of `first` moves on.
    pub async fn follow(&self, follower: Lease, first: &RunId) -> Result<()> {
        // The lock waits out a commit of `first` that would not see this row.
        let follow = sql(
            "INSERT INTO joins SELECT n, $1 FROM (SELECT n FROM runs WHERE id = $2 FOR UPDATE) locked WHERE TRUE ON CONFLICT DO NOTHING",
        );
        follow
            .bind(follower.n)
            .bind(first.as_str())
            .run(&mut self.db().await?)
            .await
            .map(drop)
    }

    /// The waiting runs that `run` may have signalled: its followers, and those of its conversation.
    pub async fn signalled_by(&self, run: &RunId) -> Result<Vec<RunId>> {
        let find = "SELECT other.id FROM runs me, runs other WHERE me.id = $1 AND other.attention > 0 AND other.owner IS NULL AND other.n != me.n
            AND (other.conversation = me.conversation OR other.n IN (SELECT follower FROM joins WHERE first = me.n)) ORDER BY other.n";
        sql(find)
            .bind(run.as_str())
            .column(&mut self.db().await?)
            .await
            .map(ids)
    }

    /// Gives a `once` key to `call` if it is free or still held by `replacing`. Returns the call that holds it now.
    pub async fn hold_once(
        &self,
        key: &str,
        within_ms: Millis,
        call: &CallRef,
        replacing: Option<&CallRef>,
    ) -> Result<CallRef> {
        let mut db = self.pool.begin_alone(&format!("once {key}")).await?;
        let holder: Option<(String, i64, i64)> =
            sql("SELECT id, task, call FROM once JOIN runs ON n = run WHERE key = $1")
                .bind(key)
                .one(&mut db)
                .await?;
        let holder = holder.map(|(run, task, call)| CallRef {
            run: run.as_str().into(),
            task: task as TaskId,
            call: call as CallId,
        });
        let holder = holder.filter(|holder| Some(holder) != replacing);
        // An approver's edit can change a call's key.
        let free = sql(
            "DELETE FROM once WHERE run = (SELECT n FROM runs WHERE id = $1) AND task = $2 AND call = $3 AND key != $4",
        );
        free.bind(call.run.as_str())
            .bind(call.task)
            .bind(call.call)
            .bind(key)
            .run(&mut db)
            .await?;
        if holder.is_none() {
            sql("DELETE FROM once WHERE key = $1")
                .bind(key)
                .run(&mut db)
                .await?;
            let take = sql("INSERT INTO once SELECT $1, n, $2, $3, $4 FROM runs WHERE id = $5");
            take.bind(key)
                .bind(call.task)
                .bind(call.call)
                .bind(within_ms)
                .bind(call.run.as_str())
                .run(&mut db)
                .await?;
        }
        db.commit().await?;
        Ok(holder.unwrap_or_else(|| call.clone()))
    }
}
