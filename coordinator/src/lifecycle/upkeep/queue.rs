//! Works a queue of the store off, several jobs at a time, so that a slow one holds no other up.

use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use reach_store::Store;
use tokio::sync::{Notify, mpsc};

use crate::error::Error;
use crate::records::POLL;

/// How many jobs of one queue are under way at once.
const WIDTH: usize = 16;
/// The least time between two looks that commits cause. A busy store commits all the time.
const PACE: Duration = Duration::from_millis(25);

/// A queue whose jobs are in the store.
pub(crate) trait Queue: Sync {
    type Job: Send;

    /// The jobs that are due.
    fn find(&self) -> BoxFuture<'_, Result<Vec<Self::Job>, Error>>;

    /// Does one. If that fails, a later look finds it again.
    fn work(&self, job: Self::Job) -> BoxFuture<'_, Result<(), Error>>;
}

/// Does a queue's jobs for ever. `name` says in the log what has failed.
pub(crate) async fn work_off<Q: Queue>(name: &str, store: &Store, queue: &Q) {
    let (found, mut jobs) = mpsc::channel(1);
    let has_finished_one = Notify::new();
    let find = async {
        let mut log = OutageLog::default();
        loop {
            let mut commits = store.writer().commits();
            for job in log.note(name, queue.find().await).unwrap_or_default() {
                let _ = found.send(job).await;
            }
            // Another node's commits are not announced, and neither is the time.
            tokio::select! {
                () = has_finished_one.notified() => {}
                _ = async { tokio::join!(commits.changed(), tokio::time::sleep(PACE)) } => {}
                () = tokio::time::sleep(POLL) => {}
            }
        }
    };
    // Jobs go on while the next are looked for, since they may hold the connections that this needs.
    let work = async {
        let mut log = OutageLog::default();
        let mut under_way = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(job) = jobs.recv(), if under_way.len() < WIDTH => under_way.push(queue.work(job)),
                Some(result) = under_way.next() => {
                    if log.note(name, result).is_some() {
                        has_finished_one.notify_one();
                    }
                }
                else => return,
            }
        }
    };
    tokio::select! {
        () = find => {}
        () = work => {}
    }
}

/// Logs an outage once, and not at every try.
#[derive(Default)]
pub(crate) struct OutageLog {
    is_failing: bool,
}

impl OutageLog {
    pub(crate) fn note<T>(&mut self, name: &str, result: Result<T, Error>) -> Option<T> {
        if let Err(error) = &result
            && !self.is_failing
        {
            tracing::warn!(%error, "{name} has failed, and is tried again until it works");
        }
        self.is_failing = result.is_err();
        result.ok()
    }
}
