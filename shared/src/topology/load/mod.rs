//! The steps of loading that fill in what the file only refers to, and the error if it fails.
//!
//! [`Topology::parse`](crate::topology::Topology::parse) calls them in order.

pub(super) mod code;
pub(super) mod credentials;
pub(super) mod definitions;
pub(super) mod import;
mod inherit;
pub(super) mod instructions;
pub(super) mod interpolate;
pub(super) mod mcp;
pub(super) mod operation;
pub(super) mod own_secrets;
mod recognise;
pub(super) mod report;
pub(super) mod stand_ins;
