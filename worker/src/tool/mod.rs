//! Tools: what a worker may call, and the backends that carry its calls out.
//!
//! A worker's [`Toolbox`] holds the built-in tools and a [`Declared`] for each tool that the
//! topology gives it. A `Declared` joins the tool's policy with a backend, which [`Connections`]
//! builds. Each kind of backend has a module here that implements `ToolBackend`.
//!
//! A call goes one way. The gate allows it and issues a permit, the permit hands an [`Invocation`]
//! to the `Declared`, and the backend makes one [`Attempt`]. A backend never decides whether a call
//! is allowed or is tried again. It only says what happened, and nothing here imports the gate.

// What all tools have in common.
mod attempt;
mod backend;
mod builtin;
pub(crate) mod calculate;
mod canned;
mod connections;
mod declared;
mod definition;
mod inline;
mod invocation;
mod openapi;
mod sandbox;
mod show;
pub(crate) mod tabular;
mod toolbox;

// The backends.
mod chat;
mod command;
#[cfg(feature = "email")]
mod email;
mod export;
mod http;
mod knowledge;
#[cfg_attr(not(feature = "mcp"), path = "mcp/absent.rs")]
mod mcp;
mod native;
mod sql;

// What several backends use.
mod dingtalk;
#[cfg(not(all(
    feature = "email",
    feature = "knowledge",
    feature = "mcp",
    feature = "mysql",
    feature = "postgres"
)))]
mod feature;
mod message;
mod path;
mod process;
mod web;

pub use attempt::Attempt;
pub(crate) use attempt::Fault;
pub(crate) use builtin::Builtin;
pub use canned::{Canned, CannedResults};
pub(crate) use chat::{ChatTool, sign};
pub(crate) use connections::Connections;
pub(crate) use declared::Declared;
#[cfg(not(feature = "knowledge"))]
pub(crate) use feature::needs_feature;
pub(crate) use http::{RequestKind, exchange};
pub(crate) use inline::add_properties_of;
pub(crate) use invocation::Invocation;
pub(crate) use mcp::Servers;
pub use native::{Tool, ToolContext, ToolError};
pub use openapi::read_openapi;
pub use sandbox::Sandbox;
pub(crate) use show::exhibits_before;
pub(crate) use sql::rehearse;
pub(crate) use toolbox::{Entry, Kind, Occasion, Toolbox};
pub(crate) use web::{Web, describe, header_map, read_up_to};
