//! What every run of one runtime works with.

use std::sync::Arc;

use reach_shared::journal::state::{Ledger, TaskState, TaskView};
use reach_shared::topology::Topology;
use reach_store::{Needs, OwnShelves, Owner, Store};
use reach_worker::{Agent, Agents};
use tokio_util::sync::CancellationToken;

use super::answers::KeptAnswers;

/// The parts of a runtime that do not change while it runs.
pub(crate) struct Resources {
    pub topology: Arc<Topology>,
    pub agents: Agents,
    pub store: Store,
    /// This runtime as the store knows it. On SQLite, dropping it removes its lock file.
    pub owner: Arc<Owner>,
    /// It is cancelled when the runtime begins to shut down.
    pub draining: CancellationToken,
    pub kept_answers: KeptAnswers,
}

impl Resources {
    /// The worker of a task. A resumed run may name one that the topology no longer has.
    pub(crate) fn agent_of(&self, task: &TaskState) -> Option<&Arc<Agent>> {
        self.agents.agent(&task.node.worker)
    }

    /// Opens one worker's memories and cards for the customer of a run.
    pub(crate) fn shelves(
        &self,
        agent: &Agent,
        ledger: &Ledger,
        may_have_cards: bool,
    ) -> OwnShelves {
        let reader = agent
            .learner()
            .reader(&self.topology.customer_keys, ledger.run.context());
        self.store.shelves(reader, may_have_cards)
    }

    /// Whether a task has ended with something still to be learnt from it.
    pub(crate) fn has_lessons(&self, ledger: &Ledger, task: &TaskState) -> bool {
        // A memory of such a run would recall an answer that the customer was never given.
        if ledger.run.was_superseded() {
            return false;
        }
        self.agent_of(task)
            .is_some_and(|agent| agent.learner().has_lessons(TaskView::new(ledger, task)))
    }

    /// Whether this runtime may carry on a stored run with these needs.
    pub(crate) fn serves(&self, needs: &str) -> bool {
        let file = &self.topology.file;
        let needs = Needs(needs);
        if needs.other_topology(file).is_some() {
            return false;
        }
        // On a store of one machine there is no other node that could have what this one lacks.
        !self.store.is_shared() || needs.names().all(|name| file.has(name))
    }
}
