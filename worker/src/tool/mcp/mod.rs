//! The backend for tools of MCP servers.
//!
//! [`Servers`] holds one `Server` for each `[mcp.NAME]`. A server has at most one current
//! `Session`, which its tools share, and which is opened anew after it fails. A build without the
//! `mcp` feature has `absent.rs` in place of this module.

mod http_client;
mod server;
mod servers;
mod session;
mod tool;
mod wire;

pub(crate) use servers::Servers;
