//! All MCP servers of a topology, as the rest of the crate sees them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{Listed, McpTool, Topology};

use super::server::Server;
use super::tool::ServerTool;
use crate::tool::backend::ToolBackend;
use crate::tool::web::Web;

/// The servers under `[mcp]`. None is started until it is asked for something.
pub(crate) struct Servers {
    by_name: HashMap<String, Arc<Server>>,
    /// A server that fails may quote the secrets that it was started with.
    redactor: Redactor,
}

impl Servers {
    pub(crate) fn new(topology: &Topology, web: &Web) -> Self {
        let mut by_name = HashMap::new();
        for (name, settings) in &topology.file.mcp {
            let server = Server::new(settings, &topology.folder, web);
            by_name.insert(name.clone(), Arc::new(server));
        }
        Self {
            by_name,
            redactor: topology.redactor.clone(),
        }
    }

    /// Asks the server `name` for its tools, and starts it first if need be.
    pub(crate) async fn list(&self, name: &str) -> Result<Vec<Listed>, String> {
        self.by_name[name].list().await.map_err(|mut cause| {
            self.redactor.text(&mut cause);
            format!("the MCP server `{name}` does not work: {cause}; check [mcp.{name}]")
        })
    }

    /// Returns the backend for one of a server's tools. It fails only in a build without MCP.
    pub(in crate::tool) fn tool(
        &self,
        settings: &McpTool,
        timeout: Duration,
    ) -> Result<Box<dyn ToolBackend>, String> {
        let server = self.by_name[&settings.server].clone();
        Ok(Box::new(ServerTool::new(server, settings, timeout)))
    }

    /// Ends every server's session and process.
    pub(crate) async fn close(&self) {
        join_all(self.by_name.values().map(|server| server.close())).await;
    }
}
