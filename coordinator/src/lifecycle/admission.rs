//! What a run waits for before it starts: its models, its conversation's turn, and a free slot.

use std::sync::Arc;

use reach_shared::journal::state::RunState;
use reach_store::{Lease, Turn};
use tokio::sync::OwnedSemaphorePermit;

use crate::Error;
use crate::lifecycle::activation::{Activation, IfBusy};
use crate::lifecycle::engine::{Engine, POLL};

impl Engine {
    /// A cancelled run waits for nothing and gets no slot: all that it will do is end.
    pub(crate) async fn admit(
        self: &Arc<Self>,
        activation: &Activation,
        lease: Lease,
        state: &RunState,
    ) -> Result<Option<OwnedSemaphorePermit>, Error> {
        let cancelled = async {
            // A run that has only just arrived cannot have been cancelled yet.
            let mut look = state.seq > 1;
            while !(look && self.store.signals().signals(lease).await?.cancel) {
                activation.attention.notified().await;
                look = true;
            }
            Ok(None)
        };
        let admitted = async {
            self.prepare_models().await?;
            while let Some(conversation) = &state.arrival.conversation
                && let Turn::After(ahead) = self
                    .store
                    .conversations()
                    .take_turn(lease, conversation.as_str())
                    .await?
            {
                // If that run was interrupted, this carries it on, which keeps the conversation in order.
                let ahead = self.activate(&ahead, IfBusy::Wait).0;
                // On another node that run may have waited and been decided meanwhile, and now queue behind this one.
                match tokio::time::timeout(POLL * 10, ahead.outcome()).await {
                    Ok(Ok(_) | Err(Error::Busy(_))) | Err(_) => {}
                    Ok(Err(error)) => return Err(error),
                }
            }
            Ok(self.slots.clone().acquire_owned().await.ok())
        };
        tokio::select! {
            biased;
            () = self.draining.cancelled() => Err(Error::ShuttingDown),
            slot = cancelled => slot,
            slot = admitted => slot,
        }
    }
}
