//! The coordinator's end of a worker's line to the run.
//!
//! The link holds the whole ledger, but the worker knows it only as a [`RunLink`], and is shown
//! nothing but a [`TaskView`] of the one task that the link was made for.

use std::sync::Arc;

use ractor::ActorRef;
use reach_shared::clock::Clock;
use reach_shared::journal::state::{Ledger, TaskState, TaskView};
use reach_worker::{Agent, Effect, Proposal, Receipt, RunLink};
use tokio::sync::{oneshot, watch};

use super::message::{Message, WorkerId};

/// The line of one worker actor.
pub(super) struct TaskLink {
    pub worker: WorkerId,
    pub agent: Arc<Agent>,
    pub ledger: watch::Receiver<Ledger>,
    pub coordinator: ActorRef<Message>,
    pub clock: Clock,
}

impl TaskLink {
    fn task<'a>(&self, ledger: &'a Ledger) -> &'a TaskState {
        ledger
            .run
            .task(self.worker.task)
            .expect("a worker is only started for a task of the plan")
    }
}

impl RunLink for TaskLink {
    fn read(&self, read: &mut dyn FnMut(TaskView<'_>)) {
        let ledger = self.ledger.borrow();
        read(TaskView::new(&ledger, self.task(&ledger)));
    }

    fn next_effects(&self) -> Vec<Effect> {
        let ledger = self.ledger.borrow();
        self.agent
            .steps()
            .next_effects(&ledger, self.task(&ledger), self.clock.millis())
    }

    fn answer_to_judge(&self) -> Option<String> {
        let ledger = self.ledger.borrow();
        self.agent
            .steps()
            .unjudged(&ledger, self.task(&ledger), self.clock.millis())
    }

    fn propose(&self, proposal: Proposal, receipt: oneshot::Sender<Receipt>) {
        let message = Message::Proposal {
            from: self.worker,
            proposal,
            receipt,
        };
        // If the coordinator has stopped, the receipt is dropped, and that tells the worker.
        let _ = self.coordinator.cast(message);
    }
}
