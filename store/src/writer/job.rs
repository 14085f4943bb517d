//! An append on its way through the writer.

use tokio::sync::oneshot;

use crate::append::Append;
use crate::error::{Result, StoreError};
use crate::lease::Lease;
use crate::request_keys::RequestKey;

/// What became of a job: the lease under which it was written, or `None` if it was refused.
pub(super) type Outcome = Result<Option<Lease>>;

/// An append, with the run that it is for.
#[derive(Debug)]
pub(super) struct Job {
    pub target: Target,
    pub append: Append,
    /// Where the outcome goes, if anybody waits for it.
    pub done: Option<oneshot::Sender<Outcome>>,
}

/// The run that a job appends to.
#[derive(Debug)]
pub(super) enum Target {
    /// It has no row yet. The box keeps the far commoner other jobs small.
    New(Box<NewRun>),
    /// Its owner holds this lease.
    Owned(Lease),
}

/// What the row of a new run needs besides its first append.
#[derive(Debug)]
pub(super) struct NewRun {
    pub id: String,
    pub conversation: Option<String>,
    pub client: Option<String>,
    pub owner: String,
    pub key: Option<RequestKey>,
}

impl Job {
    /// Tells the run's owner what became of the job.
    pub(super) fn finish(self, outcome: Outcome) {
        let lost_by = match &outcome {
            Ok(Some(_)) => None,
            // A settling is refused when a signal has come, and its owner then carries on.
            Ok(None) if self.append.settles() => None,
            Ok(None) => Some(StoreError::Fenced),
            Err(error) => Some(error.clone()),
        };
        if let Some(error) = lost_by
            && let Some(loss) = &self.append.loss
        {
            // Only the first loss is kept, because the later ones follow from it.
            let _ = loss.set(error);
        }
        if let Some(done) = self.done {
            // The owner may have stopped waiting.
            let _ = done.send(outcome);
        }
    }
}
