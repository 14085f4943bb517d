//! Becoming the one owner of a stored run.

use reach_shared::id::RunId;
use reach_shared::journal::state::RunState;
use reach_store::{Claim, Lease, Needs};

use crate::error::Error;
use crate::records::POLL;
use crate::run::Resources;

/// What to do about a run that another process is carrying on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfBusy {
    /// Wait until it settles there, or take it over if that process dies.
    Wait,
    /// Give up with [`Error::Busy`].
    Leave,
}

/// A run that this runtime owns.
pub(super) struct Claimed {
    pub lease: Lease,
    pub run: RunState,
}

/// Takes a run and reads it from the journal. It is `None` if the run has nothing to do.
pub(super) async fn claim(
    resources: &Resources,
    id: &RunId,
    if_busy: IfBusy,
) -> Result<Option<Box<Claimed>>, Error> {
    let store = &resources.store;
    let serves = |needs: &str| resources.serves(needs);
    // A node whose topology can serve the run takes it well within one lease.
    let mut patience = resources.topology.file.store.lease.0;

    while !resources.draining.is_cancelled() {
        match store
            .claims()
            .claim(id, &resources.owner, store.now(), &serves)
            .await?
        {
            Claim::Won(lease) => {
                let run = store.events().load(id).await?;
                return Ok(run.map(|run| Box::new(Claimed { lease, run })));
            }
            Claim::Idle => return Ok(None),
            Claim::Busy => {
                if if_busy == IfBusy::Leave {
                    return Err(Error::Busy(format!("another process is carrying {id} on")));
                }
            }
            Claim::Foreign(needs) => {
                let needs = Needs(&needs);
                let other_topology = needs.other_topology(&resources.topology.file);
                if let Some(name) = other_topology
                    && !store.is_shared()
                {
                    return Err(Error::of_another_topology(id, name));
                }
                if if_busy == IfBusy::Leave || patience.is_zero() {
                    let names: Vec<&str> = needs.names().collect();
                    let named = other_topology
                        .map(|name| format!(" `{name}`"))
                        .unwrap_or_default();
                    return Err(Error::Busy(format!(
                        "{id} goes on once a node whose topology{named} has all of `{}` is running; \
                         start one, or cancel the run",
                        names.join(" ")
                    )));
                }
                patience = patience.saturating_sub(POLL);
            }
        }
        tokio::time::sleep(POLL).await;
    }
    Err(Error::ShuttingDown)
}
