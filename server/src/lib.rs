//! Agent-Reach's HTTP API and operator console, as an axum router.
//!
//! ```no_run
//! use agent_reach::{Runtime, Topology};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let runtime = Runtime::builder(Topology::load("agents.toml")?).start().await?;
//! let server = reach_server::Server::new(runtime);
//! let app = axum::Router::new().nest_service("/reach", server.router());
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:8000").await?;
//! tokio::select! {
//!     served = axum::serve(listener, app) => served?,
//!     () = server.keep_up() => {}
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Callers send a key from the topology's `[server]` table. For a topology that has none, see
//! [`Server::open_locally`].

mod api;
mod auth;
mod channel;
mod connections;
mod console;
mod demo;
mod error;
mod extract;
mod guard;
mod multipart;
mod paging;
mod query_keys;
mod rooms;
mod router;
mod routes;
mod server;
mod state;
mod widget;

pub use auth::own_key::OwnKey;
pub use channel::probe_channels;
pub use server::Server;
