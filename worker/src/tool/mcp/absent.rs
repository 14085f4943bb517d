//! Stands in for the MCP client in a build without the `mcp` feature.
//!
//! A topology that uses no server works as ever. One that does is told which feature it needs.

use std::time::Duration;

use reach_shared::topology::{Listed, McpTool, Topology};

use super::backend::ToolBackend;
use super::feature::needs_feature;
use super::web::Web;

/// This has the same methods as the real `Servers` in `servers.rs`.
pub(crate) struct Servers;

impl Servers {
    pub(crate) fn new(_: &Topology, _: &Web) -> Self {
        Self
    }

    pub(crate) async fn list(&self, name: &str) -> Result<Vec<Listed>, String> {
        let fix = needs_feature("mcp");
        Err(format!("for the MCP server `{name}`, {fix}"))
    }

    pub(super) fn tool(&self, _: &McpTool, _: Duration) -> Result<Box<dyn ToolBackend>, String> {
        Err(needs_feature("mcp"))
    }

    pub(crate) async fn close(&self) {}
}
