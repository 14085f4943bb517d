//! A runtime for the length of one command, which Ctrl-C and SIGTERM shut down cleanly.
//!
//! The first signal lets the writes that have left settle. A second one quits at once.

use agent_reach::{Outcome, Runtime, Topology};
use tokio_util::sync::CancellationToken;

use crate::exit::{self, Result};
use crate::signals::Signals;
use crate::{live, output};

/// What a command that starts or carries on runs works with.
pub(crate) struct Session {
    pub runtime: Runtime,
    /// Whether results are printed as JSON.
    pub as_json: bool,
    stop_requested: CancellationToken,
}

impl Session {
    /// Starts a runtime, does `work` with it, and shuts it down.
    pub(crate) async fn run(
        topology: Topology,
        as_json: bool,
        work: impl AsyncFnOnce(&Self) -> Result,
    ) -> Result {
        let session = Self {
            runtime: live::runtime_builder(topology).start().await?,
            as_json,
            stop_requested: CancellationToken::new(),
        };
        let signals = Signals::stops()?;
        let work_and_shut_down = async {
            let code = work(&session).await;
            // Memories and cards are saved after the answer is printed.
            session.runtime.idle().await;
            // Without a server, nothing else would ever delete what is older than `keep`.
            if let Err(error) = session.runtime.journal().apply_keep().await {
                output::note(format!(
                    "What is older than `keep` was not deleted: {error}"
                ));
            }
            session.runtime.shutdown().await;
            code
        };
        tokio::select! {
            code = work_and_shut_down => code,
            () = session.obey(signals) => Ok(exit::INTERRUPTED),
        }
    }

    /// Resolves once the user has asked to stop.
    pub(crate) async fn stop_requested(&self) {
        self.stop_requested.cancelled().await;
    }

    /// Prints an outcome, and returns the exit code that goes with it.
    pub(crate) fn report(&self, outcome: &Outcome) -> Result {
        output::json_or(self.as_json, outcome, output::outcome)?;
        Ok(exit::code(outcome))
    }

    /// Shuts the runtime down at the first signal, and returns only at the second. In between, the
    /// command's work ends by itself and prints how far it got.
    async fn obey(&self, mut signals: Signals) {
        signals.next().await;
        output::note(
            "Stopping once the writes that have left are settled; `reach resume` carries on. \
             Ctrl-C again quits at once.",
        );
        self.stop_requested.cancel();
        tokio::select! {
            () = self.runtime.shutdown() => signals.next().await,
            () = signals.next() => {}
        }
    }
}
