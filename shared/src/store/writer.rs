//! The one writer. Whatever queues up during a commit goes into the next, so a busy store syncs rarely.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use sqlx::{Connection, SqliteConnection};
use tokio::sync::{mpsc, oneshot, watch};

use super::{Lease, Owner, Result, Store, StoreError, record};
use crate::event::{self, Event, Payload};
use crate::id::Seq;
use crate::json::{self, Object};
use crate::outcome::Status;
use crate::state::{CallStage, RunState};
use crate::time::Millis;

const MAX_BATCH: usize = 1024;

/// Events of one run, and what they change in the indexes.
#[derive(Debug)]
pub struct Append {
    events: Vec<Event>,
    last_seq: Seq,
    status: Status,
    /// Every open item, if they may have changed.
    items: Option<Vec<(Seq, Option<Millis>)>>,
    context: Object,
    has_writes: bool,
    /// Runs that joined one of this run's writes should look again.
    wakes_followers: bool,
    stops_following: bool,
    release: Option<Release>,
    loss: Loss,
}

/// Why the first of an owner's appends to be lost was lost. Later ones are only refused, and most are not awaited.
pub type Loss = Arc<OnceLock<StoreError>>;

/// How an owner gives a run up with its last append.
#[derive(Debug, Clone, Copy)]
pub enum Release {
    /// It ends or waits. This fails if signals have come since the owner saw `attention`.
    Settled {
        attention: i64,
        /// The owner has yet to learn from it.
        unlearned: bool,
    },
    /// It is left for the next owner to carry on.
    Interrupted,
}

impl Append {
    /// `state` is the run after `events`.
    pub fn new(events: Vec<Event>, state: &RunState) -> Self {
        let any = |test: &dyn Fn(&Event) -> bool| events.iter().any(test);
        let is_write = |event: &Event, call| {
            event.task.and_then(|task| state.call(task, call)).is_some_and(|call| call.is_write())
        };
        let items_change = any(&|event| match &event.payload {
            Payload::CallChecked { verdict, .. } => matches!(verdict, event::Verdict::Held { .. }),
            Payload::TaskFinished(ending) => {
                ending.status != Status::Done || state.tasks.iter().any(|task| task.ended_as(Status::Escalated))
            }
            Payload::CallUnknown { .. } | Payload::ItemDecided { .. } | Payload::RunStopping(_) => true,
            _ => false,
        });
        let context_changes = any(&|event| match &event.payload {
            Payload::RunAccepted(_) => true,
            Payload::RunStarted { inherited } => !inherited.sets.is_empty(),
            Payload::CallFinished { result, .. } => !result.sets.is_empty(),
            _ => false,
        });
        let has_writes = any(
            &|event| matches!(event.payload, Payload::CallChecked { call, .. } | Payload::CallFinished { call, .. } if is_write(event, call)),
        );
        Self {
            last_seq: state.seq,
            status: state.status(),
            items: items_change.then(|| state.open_items().iter().map(|item| (item.seq, item.expires_at)).collect()),
            context: if context_changes { state.context() } else { Object::new() },
            has_writes,
            wakes_followers: has_writes || items_change,
            stops_following: state.settled.is_some()
                && state.calls().any(|(_, call)| call.joined.is_some())
                && state.calls().all(|(_, call)| call.stage != CallStage::Joined),
            release: None,
            loss: Loss::default(),
            events,
        }
    }

    #[must_use]
    pub fn releasing(self, release: Release) -> Self {
        Self { release: Some(release), ..self }
    }

    #[must_use]
    pub fn reporting_to(self, loss: &Loss) -> Self {
        Self { loss: loss.clone(), ..self }
    }
}

#[derive(Debug)]
pub(super) struct Job {
    target: Target,
    append: Append,
    done: oneshot::Sender<Result<Option<Lease>>>,
}

#[derive(Debug)]
enum Target {
    New { id: String, conversation: Option<String>, owner: String },
    Owned(Lease),
}

/// Resolves once an append is on disk: to `None` if it was refused, and nothing was written.
#[derive(Debug)]
pub struct Commit(oneshot::Receiver<Result<Option<Lease>>>);

impl Future for Commit {
    type Output = Result<Option<Lease>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0)
            .poll(context)
            .map(|sent| sent.unwrap_or(Err(StoreError::Failed("its writer has stopped".into()))))
    }
}

impl Commit {
    /// Takes a refusal for what it means to anyone but a settling owner: the run has been lost.
    pub async fn owned(self) -> Result<Lease> {
        self.await?.ok_or(StoreError::Fenced)
    }
}

impl Store {
    /// Stores a new run with its first events, owned by `owner`.
    pub fn create(&self, owner: &Owner, events: Vec<Event>, state: &RunState) -> Commit {
        let target = Target::New {
            id: state.id.to_string(),
            conversation: state.arrival.conversation.clone(),
            owner: owner.id().into(),
        };
        self.queue(target, Append::new(events, state))
    }

    /// Queues an append. It is refused if the lease is stale or an earlier append was lost, so a journal has no gaps.
    pub fn append(&self, lease: Lease, append: Append) -> Commit {
        self.queue(Target::Owned(lease), append)
    }

    fn queue(&self, target: Target, append: Append) -> Commit {
        let (done, commit) = oneshot::channel();
        // If the writer is gone, the job is dropped and the commit says so.
        let _ = self.jobs.send(Job { target, append, done });
        Commit(commit)
    }
}

pub(super) async fn write(
    mut connection: SqliteConnection,
    mut queue: mpsc::UnboundedReceiver<Job>,
    committed: watch::Sender<()>,
) {
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, MAX_BATCH).await > 0 {
        let leases = commit(&mut connection, &batch).await;
        for (index, job) in batch.drain(..).enumerate() {
            let lease = leases.as_ref().map(|leases| leases[index]).map_err(Clone::clone);
            match (&lease, job.append.release) {
                (Ok(Some(_)), _) | (Ok(None), Some(Release::Settled { .. })) => {}
                (Ok(None), _) => drop(job.append.loss.set(StoreError::Fenced)),
                (Err(error), _) => drop(job.append.loss.set(error.clone())),
            }
            let _ = job.done.send(lease);
        }
        committed.send_replace(());
    }
    let _ = connection.close().await;
}

async fn commit(connection: &mut SqliteConnection, batch: &[Job]) -> Result<Vec<Option<Lease>>> {
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    let mut leases = Vec::with_capacity(batch.len());
    for job in batch {
        let lease = advance(&mut transaction, &job.target, &job.append).await?;
        if let Some(lease) = lease {
            insert(&mut transaction, lease.n, &job.append).await?;
        }
        leases.push(lease);
    }
    transaction.commit().await?;
    Ok(leases)
}

/// Moves the run's row on, which is where ownership is checked.
async fn advance(db: &mut SqliteConnection, target: &Target, append: &Append) -> Result<Option<Lease>> {
    let at = append.events.last().map(|event| event.at);
    match target {
        Target::New { id, conversation, owner } => {
            let insert = "INSERT INTO runs (id, conversation, status, seq, created_at, updated_at, owner, epoch) VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6, 1)";
            let done = sqlx::query(insert)
                .bind(id)
                .bind(conversation)
                .bind(append.status.as_str())
                .bind(append.last_seq)
                .bind(at)
                .bind(owner);
            Ok(Some(Lease { n: done.execute(db).await?.last_insert_rowid(), epoch: 1 }))
        }
        Target::Owned(lease) => {
            let (seen, unlearned) = match append.release {
                Some(Release::Settled { attention, unlearned }) => (Some(attention), unlearned),
                Some(Release::Interrupted) | None => (None, false),
            };
            // While a run is owned, its row says whether it has its conversation's turn; only settling changes that.
            let update =
                "UPDATE runs SET seq = ?1, updated_at = coalesce(?2, updated_at), has_writes = has_writes OR ?3,
                    owner = iif(?4, NULL, owner), status = iif(?5 IS NULL, iif(?6 = 'running', ?6, status), ?6),
                    attention = iif(?5 IS NULL, attention, 0), learner = iif(?10, owner, NULL)
                WHERE n = ?7 AND epoch = ?8 AND seq = ?9 AND attention = coalesce(?5, attention)";
            let update = sqlx::query(update)
                .bind(append.last_seq)
                .bind(at)
                .bind(append.has_writes)
                .bind(append.release.is_some());
            let update = update.bind(seen).bind(append.status.as_str()).bind(lease.n).bind(lease.epoch);
            let done = update.bind(append.last_seq - append.events.len() as Seq).bind(unlearned).execute(db).await?;
            Ok((done.rows_affected() == 1).then_some(*lease))
        }
    }
}

pub(super) async fn insert_event(db: &mut SqliteConnection, run: i64, event: &Event) -> Result<()> {
    let (kind, payload) = record::encode(&event.payload)?;
    let insert =
        sqlx::query("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)").bind(run).bind(event.seq).bind(event::VERSION);
    insert.bind(event.at).bind(kind).bind(event.task).bind(payload).execute(db).await?;
    Ok(())
}

async fn insert(db: &mut SqliteConnection, run: i64, append: &Append) -> Result<()> {
    for event in &append.events {
        insert_event(db, run, event).await?;
    }
    for (key, value) in &append.context {
        let insert = sqlx::query("INSERT OR IGNORE INTO contexts VALUES (?, ?, ?)");
        insert.bind(run).bind(key).bind(json::text(value)).execute(&mut *db).await?;
    }
    if let Some(items) = &append.items {
        let open = serde_json::to_string(&items.iter().map(|(seq, _)| seq).collect::<Vec<_>>())?;
        let close = sqlx::query("DELETE FROM inbox WHERE run = ? AND seq NOT IN (SELECT value FROM json_each(?))");
        close.bind(run).bind(open).execute(&mut *db).await?;
        for (seq, expires_at) in items {
            let insert = sqlx::query("INSERT OR IGNORE INTO inbox (run, seq, expires_at) VALUES (?, ?, ?)");
            insert.bind(run).bind(seq).bind(expires_at).execute(&mut *db).await?;
        }
    }
    if append.stops_following {
        sqlx::query("DELETE FROM joins WHERE follower = ?").bind(run).execute(&mut *db).await?;
    }
    if append.wakes_followers {
        let wake = sqlx::query(
            "UPDATE runs SET attention = attention + 1 WHERE n IN (SELECT follower FROM joins WHERE first = ?)",
        );
        wake.bind(run).execute(&mut *db).await?;
    }
    Ok(())
}
