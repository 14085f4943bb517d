//! What every handler shares: the current runtime, and the means to tell who is calling.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agent_reach::{Journal, Runtime, Topology};
use tokio::sync::watch;

use crate::auth::authenticator::Authenticator;
use crate::rooms::Rooms;

/// How often a long response looks whether its runtime still takes requests.
const READINESS_POLL: Duration = Duration::from_millis(250);

/// The router's state. Clones share it.
#[derive(Clone)]
pub(crate) struct AppState {
    /// A reload replaces the runtime, so a handler asks for it each time and does not keep it.
    runtime: watch::Sender<Runtime>,
    /// It outlives a reload, and so do the operator's session and what each key has used up.
    authenticator: Arc<Authenticator>,
    /// The code of the demonstration shop's link. There is none until a link has been asked for.
    demo_code: Arc<OnceLock<String>>,
    rooms: Arc<Rooms>,
}

impl AppState {
    pub(crate) fn new(runtime: Runtime) -> Self {
        Self {
            runtime: watch::Sender::new(runtime),
            authenticator: Arc::default(),
            demo_code: Arc::default(),
            rooms: Arc::new(Rooms::new()),
        }
    }

    /// Installs another runtime, and returns the one before.
    pub(crate) fn replace_runtime(&self, runtime: Runtime) -> Runtime {
        self.runtime.send_replace(runtime)
    }

    /// Resolves once the present runtime has been replaced, or no longer takes requests.
    pub(crate) fn until_runtime_is_retired(&self) -> impl Future<Output = ()> + use<> {
        let mut runtime = self.runtime.subscribe();
        async move {
            while runtime.borrow().is_ready() {
                let replaced = tokio::time::timeout(READINESS_POLL, runtime.changed());
                if replaced.await.is_ok() {
                    return;
                }
            }
        }
    }

    pub(crate) fn runtime(&self) -> Runtime {
        self.runtime.borrow().clone()
    }

    pub(crate) fn journal(&self) -> Journal {
        self.runtime.borrow().journal()
    }

    pub(crate) fn topology(&self) -> Topology {
        self.runtime.borrow().topology().clone()
    }

    pub(crate) fn demo_code(&self) -> &OnceLock<String> {
        &self.demo_code
    }

    pub(crate) fn rooms(&self) -> &Rooms {
        &self.rooms
    }

    pub(crate) fn authenticator(&self) -> &Authenticator {
        &self.authenticator
    }
}
