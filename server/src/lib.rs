//! Agent-Reach's HTTP API and operator console, as an axum router.
//!
//! ```no_run
//! use agent_reach::{Runtime, Topology};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let runtime = Runtime::builder(Topology::load("agents.toml")?).start().await?;
//! let app = axum::Router::new().nest_service("/reach", reach_server::Server::new(runtime.clone()).router());
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:8000").await?;
//! tokio::select! {
//!     served = axum::serve(listener, app) => served?,
//!     () = runtime.keep_up() => {}
//! }
//! # Ok(())
//! # }
//! ```

mod api;
mod auth;
mod console;
mod error;
mod extract;
mod routes;

use std::sync::Arc;

use agent_reach::{Journal, Runtime};
use tokio::sync::watch;

/// Serves a runtime. Clones share it.
///
/// It lets in the keys under `[server]`. With none it lets nobody in, unless [`Server::open_locally`] is called.
#[derive(Clone)]
pub struct Server {
    runtime: watch::Sender<Runtime>,
    door: Arc<auth::Door>,
}

impl Server {
    /// The runtime's own upkeep is not part of it: also run [`Runtime::keep_up`].
    pub fn new(runtime: Runtime) -> Self {
        Self {
            runtime: watch::Sender::new(runtime),
            door: Arc::default(),
        }
    }

    /// Every route, and the console at `/`. It is a router of axum 0.8, and also a `tower` service that any other
    /// server can mount.
    pub fn router(&self) -> axum::Router {
        api::router(self)
    }

    /// Sends all later requests to another runtime, and returns the one before.
    pub fn replace(&self, runtime: Runtime) -> Runtime {
        self.runtime.send_replace(runtime)
    }

    /// For a server that listens on loopback only. While the topology has no keys, programs on this machine are
    /// clients without one, and the first browser to open `/#code=` with the returned code is the operator.
    pub fn open_locally(&self) -> std::io::Result<String> {
        self.door.open()
    }

    fn runtime(&self) -> Runtime {
        self.runtime.borrow().clone()
    }

    fn journal(&self) -> Journal {
        self.runtime.borrow().journal()
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}
