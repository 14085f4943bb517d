//! What a run's coordinator is told.

use ractor::ActorId;
use reach_shared::id::TaskId;
use reach_worker::{Proposal, Receipt};
use tokio::sync::oneshot;

/// Names one worker actor of a run. A task gets another after a wait or a panic.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct WorkerId {
    pub task: TaskId,
    /// It tells the task's present worker from an earlier one, whose proposals no longer count.
    pub number: u64,
}

/// A message to the coordinator actor.
pub(super) enum Message {
    /// The run has its turn. This is always the first message.
    Begin {
        /// It is false for a run that nobody else can know of yet, which spares it a query.
        may_have_signals: bool,
    },
    /// A worker reports on its task.
    Proposal {
        from: WorkerId,
        proposal: Proposal,
        receipt: oneshot::Sender<Receipt>,
    },
    /// A worker actor has stopped, because it had nothing left to do or because it panicked.
    WorkerGone {
        actor: ActorId,
        panic: Option<String>,
    },
    /// The store may hold a signal for the run, such as a decision or a cancel.
    Signalled,
    /// The run has been active for as long as its `deadline` allows.
    Deadline,
    /// The runtime is shutting down.
    Drain,
}
