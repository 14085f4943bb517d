//! Agent-Reach's HTTP API and operator console, as an axum router.
//!
//! ```
//! # agent_reach::example::run("", async |runtime| {
//! # runtime.shutdown().await;
//! let server = reach_server::Server::new(runtime);
//! let app = axum::Router::new().nest_service("/reach", server.router());
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! tokio::select! {
//!     served = axum::serve(listener, app) => served?,
//!     () = server.keep_up() => {}
//! }
//! # Ok(()) });
//! ```
//!
//! Callers send a key from the topology's `[server]` table. For a topology that has none, see
//! [`Server::open_locally`], and for an application's own sign-in, [`SignedIn`].
//!
//! In the examples, `runtime` is the small shop that [`agent_reach`] describes.

mod api;
mod auth;
mod channel;
mod connections;
mod console;
mod demo;
mod error;
mod event_stream;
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
pub use auth::signed_in::SignedIn;
pub use channel::probe_channels;
pub use server::Server;

/// Has the programs of the manual's page on embedding run as tests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;
