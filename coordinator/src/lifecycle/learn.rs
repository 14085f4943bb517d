//! Learning from a run once its outcome is out, so that no customer waits for it.

use std::sync::Arc;

use reach_shared::id::RunId;
use reach_shared::journal::state::{Ledger, TaskView};
use reach_shared::time;
use reach_worker::Agent;
use tracing::Instrument;

use crate::Error;
use crate::lifecycle::engine::Engine;

impl Engine {
    /// The tasks that have something still to be learnt from them.
    pub(crate) fn unlearned<'a>(
        &'a self,
        ledger: &'a Ledger,
    ) -> impl Iterator<Item = (&'a Arc<Agent>, TaskView<'a>)> {
        let with_agents = ledger.run.tasks.iter().filter_map(|task| {
            Some((
                self.agents.agent(&task.node.worker)?,
                TaskView::new(ledger, task),
            ))
        });
        with_agents.filter(|(agent, view)| agent.learner().has_lessons(*view))
    }

    /// The store notes that this is due, so what a crash or a shutdown cuts off is done at the next resume.
    pub(crate) fn learn_later(self: &Arc<Self>, run: RunId) {
        let (engine, span) = (
            self.clone(),
            tracing::info_span!(parent: None, "learn", run = %run),
        );
        let learn = async move {
            if let Err(error) = engine.learn(&run).await {
                tracing::warn!(%error, "nothing was learnt from this run; `reach resume` tries again");
            }
        };
        self.tasks.spawn(learn.instrument(span));
    }

    async fn learn(&self, run: &RunId) -> Result<(), Error> {
        let Some(state) = self.store.events().load(run).await? else {
            return Ok(());
        };
        let ledger = self.ledger(state).await?;
        let (mut all, mut spent) = (Vec::new(), ledger.run.usage.tokens());
        for (agent, view) in Vec::from_iter(self.unlearned(&ledger)) {
            let learner = agent.learner();
            let reader = learner.reader(&self.topology.0.customer_keys, ledger.run.context());
            let customer = reader.customer.clone();
            let shelves = self.store.shelves(reader, true);
            let lessons = learner.lessons(&shelves, view, &customer, spent);
            let lessons = match learner.reflects_on(view) {
                true => self.draining.run_until_cancelled(lessons).await,
                false => Some(lessons.await),
            };
            let Some(lessons) = lessons.transpose().map_err(Error::lookup)? else {
                return Ok(());
            };
            spent += lessons
                .events
                .iter()
                .map(|event| event.usage().tokens())
                .sum::<u64>();
            all.push(lessons);
        }
        Ok(self
            .store
            .lessons()
            .learn(run, ledger.run.seq, all, time::now())
            .await?)
    }
}
