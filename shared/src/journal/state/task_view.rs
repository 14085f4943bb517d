//! What a worker may know of a run.
//!
//! A [`Ledger`] holds the transcripts of every task. A worker is never given one. It gets a
//! [`TaskView`], whose fields are private, so the methods here are the whole list of what one
//! worker can learn of another's work.

use super::{Ledger, TaskState};

/// One task, and as much of its run and conversation as its worker needs.
#[derive(Debug, Clone, Copy)]
pub struct TaskView<'a> {
    ledger: &'a Ledger,
    task: &'a TaskState,
}

impl<'a> TaskView<'a> {
    /// The view of one of the tasks of the ledger's run.
    pub fn new(ledger: &'a Ledger, task: &'a TaskState) -> Self {
        Self { ledger, task }
    }

    /// The task itself, with its steps and calls.
    pub fn task(&self) -> &'a TaskState {
        self.task
    }

    /// The tokens that all tasks of the run have used, since they share one budget.
    pub fn run_tokens(&self) -> u64 {
        self.ledger.run.usage.tokens()
    }
}
