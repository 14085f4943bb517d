//! What the runs of one runtime share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use dashmap::DashMap;
use ractor::{Actor, ActorRef};
use reach_shared::id::RunId;
use reach_store::{Owner, Store};
use reach_worker::{Agents, OnProgress, Services};
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::lifecycle::activation::Activation;
use crate::lifecycle::supervisor::Supervisor;
use crate::{Error, Journal, Topology};

/// How soon news from another process is noticed.
pub(crate) const POLL: Duration = Duration::from_millis(100);

pub(crate) struct Engine {
    pub topology: Topology,
    pub agents: Agents,
    pub store: Store,
    pub owner: Arc<Owner>,
    pub services: Arc<Services>,
    /// A run may still be this runtime's in the store, though it is no longer under way.
    pub stranded: AtomicBool,
    pub supervisor: ActorRef<()>,
    /// The runs that are queued or under way here. A waiting run is not among them.
    pub active: DashMap<RunId, Arc<Activation>>,
    pub slots: Arc<Semaphore>,
    pub tasks: TaskTracker,
    pub draining: CancellationToken,
    progress: OnProgress,
    prepared: OnceCell<()>,
}

impl Engine {
    pub(crate) async fn start(
        topology: Topology,
        services: Arc<Services>,
        agents: Agents,
        store: Store,
        progress: OnProgress,
    ) -> Result<Arc<Self>, Error> {
        let owner = store
            .owners()
            .new_owner(unique(), topology.0.file.store.lease.0)
            .await?;
        let (supervisor, _) = Actor::spawn(None, Supervisor, ())
            .await
            .map_err(|error| Error::Internal(error.to_string()))?;
        // A tracker's `wait` needs it closed, which does not stop it from taking more tasks.
        let tasks = TaskTracker::new();
        tasks.close();
        let engine = Arc::new(Self {
            slots: Semaphore::new(topology.0.file.limits.max_active_runs.get() as usize).into(),
            topology,
            agents,
            store,
            owner,
            services,
            stranded: false.into(),
            supervisor,
            active: DashMap::new(),
            tasks,
            draining: CancellationToken::new(),
            progress,
            prepared: OnceCell::new(),
        });
        tokio::spawn(relay_signals(Arc::downgrade(&engine)));
        Ok(engine)
    }

    pub(crate) async fn prepare_models(&self) -> Result<(), Error> {
        let prepare = self
            .prepared
            .get_or_try_init(|| self.agents.prepare(&self.progress));
        self.draining
            .run_until_cancelled(prepare)
            .await
            .ok_or(Error::ShuttingDown)??;
        Ok(())
    }

    /// How many more runs it may take on.
    pub(crate) fn room(&self) -> usize {
        let limits = &self.topology.0.file.limits;
        (limits.max_active_runs.get() as usize + limits.max_queued_runs as usize)
            .saturating_sub(self.active.len())
    }

    /// On a store of one machine there is no other topology that could carry a run on.
    pub(crate) fn serves(&self, needs: &str) -> bool {
        !self.store.is_shared() || self.topology.0.file.serves(needs)
    }

    pub(crate) fn journal(&self) -> Journal {
        Journal {
            store: self.store.clone(),
            topology: self.topology.clone(),
        }
    }

    pub(crate) async fn idle(&self) {
        self.tasks.wait().await;
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // ractor keeps an actor alive however few references remain.
        self.supervisor.stop(None);
    }
}

/// Bits for an id. They come from the system's randomness, which a host cannot reseed as it can `fastrand`.
pub(crate) fn unique() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}

/// Tells active runs of the decisions and cancels that other processes have stored for them.
async fn relay_signals(engine: std::sync::Weak<Engine>) {
    loop {
        tokio::time::sleep(POLL).await;
        let Some(engine) = engine.upgrade() else {
            return;
        };
        if engine.active.is_empty() {
            continue;
        }
        // A missed signal is found at the latest by the transaction that settles its run.
        for run in engine
            .store
            .signals()
            .signalled(&engine.owner)
            .await
            .unwrap_or_default()
        {
            if let Some(activation) = engine.active.get(&run) {
                activation.attention.notify_one();
            }
        }
    }
}
