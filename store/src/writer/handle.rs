//! Queues appends for the writer's task, and lets their senders wait for the commit.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use reach_shared::journal::state::RunState;
use tokio::sync::{Notify, mpsc, oneshot, watch};

use super::job::{Job, NewRun, Outcome, Target};
use super::task::WriterTask;
use crate::append::Append;
use crate::db::Pool;
use crate::error::{Result, StoreError};
use crate::lease::Lease;
use crate::owners::Owner;
use crate::request_keys::RequestKey;

/// Appends to the journal. It commits the appends of all runs in batches.
#[derive(Debug, Clone)]
pub struct Writer {
    jobs: mpsc::UnboundedSender<Job>,
    /// Tells the task that somebody waits for one of the jobs.
    awaited: Arc<Notify>,
    commits: watch::Receiver<()>,
}

impl Writer {
    /// Starts the task that writes. It ends when the last handle is dropped.
    pub(crate) fn start(pool: Pool) -> Self {
        let (jobs, queue) = mpsc::unbounded_channel();
        let (committed, commits) = watch::channel(());
        let awaited = Arc::new(Notify::new());
        let task = WriterTask {
            pool,
            queue,
            awaited: awaited.clone(),
            committed,
        };
        tokio::spawn(task.run());
        Self {
            jobs,
            awaited,
            commits,
        }
    }

    /// A receiver that sees a change after each further commit by this process.
    pub fn commits(&self) -> watch::Receiver<()> {
        let mut commits = self.commits.clone();
        commits.mark_unchanged();
        commits
    }

    /// Stores a new run with its first events, owned by `owner`. It is refused if its key is taken.
    ///
    /// `needs` names the workers and tools that a topology must have to carry the run on.
    pub fn create(
        &self,
        owner: &Owner,
        mut append: Append,
        state: &RunState,
        needs: &str,
        key: Option<RequestKey>,
    ) -> Commit {
        let run = NewRun {
            id: state.id.to_string(),
            conversation: state.arrival.conversation.clone().map(String::from),
            client: state.arrival.client.clone(),
            owner: owner.id().into(),
            key,
        };
        append.needs = Some(crate::needs::text(state, [needs]));
        self.queue_awaited(Target::New(Box::new(run)), append)
    }

    /// Queues an append.
    ///
    /// It is refused if the lease is stale or an earlier append was lost, so a journal has no gaps.
    pub fn append(&self, lease: Lease, append: Append) -> Commit {
        self.queue_awaited(Target::Owned(lease), append)
    }

    /// Queues an append that nobody waits for.
    pub fn append_later(&self, lease: Lease, append: Append) {
        self.queue(Job {
            target: Target::Owned(lease),
            append,
            done: None,
        });
    }

    fn queue_awaited(&self, target: Target, append: Append) -> Commit {
        let (done, outcome) = oneshot::channel();
        self.queue(Job {
            target,
            append,
            done: Some(done),
        });
        self.awaited.notify_one();
        Commit(outcome)
    }

    fn queue(&self, job: Job) {
        // If the task is gone, the job is dropped, and its `Commit` says so.
        let _ = self.jobs.send(job);
    }
}

/// Resolves once an append is on disk, or to `None` if it was refused and nothing was written.
#[derive(Debug)]
pub struct Commit(oneshot::Receiver<Outcome>);

impl Commit {
    /// Waits, and takes a refusal to mean that the run has been lost.
    ///
    /// That is what it means to any owner but one that is settling its run.
    pub async fn owned(self) -> Result<Lease> {
        self.await?.ok_or(StoreError::Fenced)
    }
}

impl Future for Commit {
    type Output = Result<Option<Lease>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|sent| match sent {
            Ok(outcome) => outcome,
            Err(_) => Err(StoreError::Failed("its writer has stopped".into())),
        })
    }
}
