//! Stands in for the MCP client in a build without it.

use std::time::Duration;

use reach_shared::topology::{Listed, McpTool, Topology};

use super::backend::ToolBackend;
use super::connections::needs_feature;
use super::web::Web;

pub(crate) struct Servers;

impl Servers {
    pub(crate) fn new(_: &Topology, _: &Web) -> Self {
        Self
    }

    pub(crate) async fn list(&self, name: &str) -> Result<Vec<Listed>, String> {
        Err(format!(
            "for the MCP server `{name}`, {}",
            needs_feature("mcp")
        ))
    }

    pub(super) fn tool(&self, _: &McpTool, _: Duration) -> Result<Box<dyn ToolBackend>, String> {
        Err(needs_feature("mcp"))
    }

    pub(crate) async fn close(&self) {}
}
