//! All that a worker is given for one task.
//!
//! The run and the store stand behind traits here. The coordinator and the store implement them,
//! and this crate depends on neither, so a worker has no path to anything that they do not offer.

use std::sync::Arc;

use futures::future::BoxFuture;
use reach_shared::clock::Clock;
use reach_shared::journal::state::TaskView;
use reach_shared::photo::Photo;
use reach_shared::time::Millis;
use tokio::sync::oneshot;
use tracing::Span;

use super::proposal::{Proposal, Receipt};
use crate::agent::Agent;
use crate::learning::shelves::Shelves;
use crate::step::Effect;

/// A worker's line to the run. It is tied to one task, so no method names a task.
pub trait RunLink: Send + Sync {
    /// Calls `read` once, with the task as it stands now. The run cannot move on meanwhile.
    fn read(&self, read: &mut dyn FnMut(TaskView<'_>));

    /// What the task calls for now.
    fn next_effects(&self) -> Vec<Effect>;

    /// The answer of the last step, if a model has yet to judge it.
    fn answer_to_judge(&self) -> Option<String>;

    /// Hands a proposal to the coordinator, which drops `receipt` if it does not take it.
    fn propose(&self, proposal: Proposal, receipt: oneshot::Sender<Receipt>);
}

/// What a worker knows of its node's hold on the run.
pub trait Ownership: Send + Sync {
    /// Whether other nodes may take this one for dead while it still runs.
    fn is_leased(&self) -> bool;

    /// Resolves once no other node can have taken this one for dead.
    fn until_held(&self) -> BoxFuture<'_, ()>;
}

/// One task, with its worker's only ways to anything beyond itself.
pub struct Assignment {
    /// The worker's own instructions, model and tools.
    pub agent: Arc<Agent>,
    /// The line to the run.
    pub run: Box<dyn RunLink>,
    /// The worker's own memories and cards, for this run's customer.
    pub shelves: Box<dyn Shelves>,
    /// The customer's latest photos, if any model of the topology can see them.
    pub photos: Vec<Photo>,
    /// The hold under which a write leaves.
    pub ownership: Arc<dyn Ownership>,
    /// The clock that the run's events go by.
    pub clock: Clock,
    /// The task's span, which is the parent of the spans of its phases.
    pub span: Span,
}

impl Assignment {
    /// Works something out from the task as it stands now.
    pub(super) fn read<T>(&self, read: impl FnOnce(TaskView<'_>) -> T) -> T {
        // A trait object cannot take a generic closure, so it goes in and out through options.
        let mut read = Some(read);
        let mut result = None;
        self.run.read(&mut |view| {
            result = read.take().map(|read| read(view));
        });
        result.expect("a link calls its reader once")
    }

    /// Waits until the run's clock shows this moment.
    pub(super) async fn sleep_until(&self, moment: Millis) {
        while let Some(sleep) = self.clock.next_sleep(moment) {
            tokio::time::sleep(sleep).await;
        }
    }

    /// Makes a proposal and waits for its receipt. There is none if it no longer applied.
    pub(super) async fn propose(&self, proposal: Proposal) -> Option<Receipt> {
        let (sender, receipt) = oneshot::channel();
        self.run.propose(proposal, sender);
        receipt.await.ok()
    }
}
