//! A runtime for the length of one command, which Ctrl-C and SIGTERM shut down cleanly.

use agent_reach::{Request, Runtime, Topology};
use tokio::sync::watch;

use crate::args::Sender;
use crate::exit::{self, Result};
use crate::signals::Signals;
use crate::{live, output};

pub(crate) struct Session {
    pub runtime: Runtime,
    pub json: bool,
    stopping: watch::Receiver<bool>,
}

impl Session {
    pub(crate) async fn with(
        topology: Topology,
        json: bool,
        work: impl AsyncFnOnce(&Self) -> Result,
    ) -> Result {
        let runtime = Runtime::builder(topology)
            .on_progress(live::progress_bars())
            .start()
            .await?;
        let (mut signals, (stop, stopping)) = (Signals::stops()?, watch::channel(false));
        let session = Self {
            runtime,
            json,
            stopping,
        };
        let work = async {
            let code = work(&session).await;
            session.runtime.idle().await;
            session.runtime.shutdown().await;
            code
        };
        let interrupt = async {
            signals.next().await;
            output::note(
                "Stopping once the writes that have left are settled; `reach resume` carries on. Ctrl-C again quits at once.",
            );
            stop.send_replace(true);
            // `work` ends by itself after the shutdown, and prints how far it got. Only a second signal cuts it short.
            let shut_down = async {
                session.runtime.shutdown().await;
                std::future::pending().await
            };
            tokio::select! {
                () = shut_down => {}
                () = signals.next() => {}
            }
        };
        tokio::select! {
            code = work => code,
            () = interrupt => Ok(exit::INTERRUPTED),
        }
    }

    /// Resolves once the user has asked to stop.
    pub(crate) async fn stopping(&self) {
        let _ = self.stopping.clone().wait_for(|stopping| *stopping).await;
    }
}

impl Sender {
    pub(crate) fn request(&self, text: &str) -> Request {
        let mut request = self
            .context
            .iter()
            .fold(Request::new(text), |request, (key, value)| {
                request.context(key, value.as_str())
            });
        request = self
            .conversation
            .iter()
            .fold(request, Request::conversation);
        request = self.worker.iter().fold(request, Request::worker);
        request = self.depth.into_iter().fold(request, Request::depth);
        if self.untrusted {
            request.untrusted()
        } else {
            request
        }
    }
}
