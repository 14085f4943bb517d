//! What a run waits for before it starts: its models, its conversation's turn, and a free slot.

use std::sync::Arc;
use std::time::Duration;

use reach_shared::id::{ConversationId, RunId};
use reach_store::{Lease, Turn};
use reach_worker::OnProgress;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use super::activation::Activation;
use super::claim::Claimed;
use crate::error::Error;
use crate::run::Resources;

/// How long a run waits for the one ahead of it before it asks for its turn again. On another node
/// that run may have waited and been decided meanwhile, and now queue behind this one.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// Why a run no longer has to wait.
pub(super) enum Admitted {
    /// It may run for as long as it keeps this slot.
    WithSlot { _slot: OwnedSemaphorePermit },
    /// It was cancelled. All that it will do is end, so it needs neither a turn nor a slot.
    Cancelled,
}

/// Keeps a runtime's runs within `max_active_runs`, and each conversation's in order.
pub(super) struct Admission {
    resources: Arc<Resources>,
    slots: Arc<Semaphore>,
    models_ready: OnceCell<()>,
    progress: OnProgress,
}

impl Admission {
    pub(super) fn new(resources: Arc<Resources>, progress: OnProgress) -> Self {
        let slots = resources.topology.file.limits.max_active_runs.get() as usize;
        Self {
            resources,
            slots: Arc::new(Semaphore::new(slots)),
            models_ready: OnceCell::new(),
            progress,
        }
    }

    /// Downloads and loads the local models, once. It happens before any run starts, so that a
    /// download does not use up a run's deadline.
    pub(super) async fn prepare_models(&self) -> Result<(), Error> {
        let prepare = || self.resources.agents.prepare(&self.progress);
        let prepared = self.models_ready.get_or_try_init(prepare);
        match self.resources.draining.run_until_cancelled(prepared).await {
            Some(Ok(())) => Ok(()),
            Some(Err(error)) => Err(error.into()),
            None => Err(Error::ShuttingDown),
        }
    }

    /// Waits until a run may start. `activate` sets another run going, and gives its activation.
    pub(super) async fn admit(
        &self,
        activation: &Activation,
        claimed: &Claimed,
        activate: impl Fn(&RunId) -> Arc<Activation>,
    ) -> Result<Admitted, Error> {
        let its_turn = async {
            self.prepare_models().await?;
            if let Some(conversation) = &claimed.run.arrival.conversation {
                self.wait_for_turn(claimed.lease, conversation, activate)
                    .await?;
            }
            match self.slots.clone().acquire_owned().await {
                Ok(slot) => Ok(Admitted::WithSlot { _slot: slot }),
                Err(_) => Err(Error::ShuttingDown),
            }
        };
        tokio::select! {
            biased;
            () = self.resources.draining.cancelled() => Err(Error::ShuttingDown),
            admitted = self.wait_for_cancel(activation, claimed) => admitted,
            admitted = its_turn => admitted,
        }
    }

    async fn wait_for_cancel(
        &self,
        activation: &Activation,
        claimed: &Claimed,
    ) -> Result<Admitted, Error> {
        // A run that has only just arrived cannot have been cancelled yet.
        if claimed.run.seq == 1 {
            activation.signalled.notified().await;
        }
        let store = &self.resources.store;
        while !store.signals().pending(claimed.lease).await?.cancel {
            activation.signalled.notified().await;
        }
        Ok(Admitted::Cancelled)
    }

    async fn wait_for_turn(
        &self,
        lease: Lease,
        conversation: &ConversationId,
        activate: impl Fn(&RunId) -> Arc<Activation>,
    ) -> Result<(), Error> {
        let conversations = self.resources.store.conversations();
        while let Turn::After(ahead) = conversations.take_turn(lease, conversation).await? {
            // If that run was interrupted, this carries it on, which keeps the conversation in
            // order.
            let ahead = activate(&ahead);
            let outcome = tokio::time::timeout(ASK_AGAIN_AFTER, ahead.outcome()).await;
            if let Ok(Err(error)) = outcome
                && !matches!(error, Error::Busy(_))
            {
                return Err(error);
            }
        }
        Ok(())
    }
}
