//! Tools: what a worker holds, and the backends behind them.

mod attempt;
mod backend;
mod builtin;
mod chat;
mod command;
mod connections;
mod declared;
#[cfg(feature = "email")]
mod email;
mod export;
mod http;
mod inline;
mod invocation;
#[cfg_attr(not(feature = "mcp"), path = "mcp/absent.rs")]
mod mcp;
mod message;
mod native;
mod openapi;
mod process;
mod sql;
mod toolbox;
mod web;

pub use attempt::Attempt;
pub(crate) use attempt::Fault;
pub(crate) use builtin::Builtin;
pub(crate) use chat::{ChatTool, sign};
pub(crate) use connections::Connections;
pub(crate) use declared::Declared;
pub(crate) use http::exchange;
pub(crate) use invocation::Invocation;
pub(crate) use mcp::Servers;
pub use native::{Tool, ToolContext, ToolError};
pub use openapi::read_openapi;
pub(crate) use toolbox::{Entry, Kind, Toolbox};
pub(crate) use web::{Web, describe, header_map, read_up_to};
