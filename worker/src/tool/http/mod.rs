//! The `http` backend, which also carries the calls of tools imported from OpenAPI.
//!
//! [`HttpTool`] builds a request from the call's arguments, adds an OAuth token if the tool has
//! credentials, and hands it to [`exchange`], which sends it and says what the reply means.

mod encode;
mod oauth;
mod request;
mod send;
mod tool;

pub(super) use oauth::Tokens;
pub(super) use send::with_status;
pub(crate) use send::{RequestKind, exchange};
pub(super) use tool::HttpTool;
