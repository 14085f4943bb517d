//! Builds each tool's backend from its table in the topology.
//!
//! This is the one place that names every backend's type. It also hands out what several tools
//! must share: a database's pool, an OAuth token and a service's circuit breaker.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reach_shared::topology::{self, Backend, Oauth, Permission, Topology};
use url::Url;

use super::backend::ToolBackend;
use super::chat::ChatTool;
use super::command::CommandTool;
#[cfg(feature = "email")]
use super::email::EmailTool;
use super::export::ExportTool;
use super::http::{HttpTool, Tokens};
use super::knowledge::KnowledgeTool;
use super::mcp::Servers;
use super::native::{NativeTool, Tool};
use super::sandbox::Sandbox;
use super::sql::Databases;
use super::web::Web;
use crate::breaker::Breaker;
use crate::knowledge::Libraries;

/// Builds the backends of one topology's tools. It is needed only until the workers are built.
pub(crate) struct Connections<'a> {
    topology: &'a Topology,
    /// The tools that the embedding program supplies, by name.
    rust_tools: &'a HashMap<String, Arc<Tool>>,
    servers: &'a Servers,
    libraries: &'a Libraries,
    web: &'a Web,
    /// What stands in for the real world, if the tools are those of an evaluation's trial.
    sandbox: Option<Sandbox<'a>>,
    databases: Databases,
    /// Tools with the same credentials share one token.
    tokens: HashMap<Oauth, Arc<Tokens>>,
    /// Each service has one breaker, however many tools call it.
    breakers: HashMap<String, Arc<Breaker>>,
}

impl<'a> Connections<'a> {
    pub(crate) fn new(
        topology: &'a Topology,
        rust_tools: &'a HashMap<String, Arc<Tool>>,
        servers: &'a Servers,
        libraries: &'a Libraries,
        web: &'a Web,
        sandbox: Option<Sandbox<'a>>,
    ) -> Self {
        Self {
            topology,
            rust_tools,
            servers,
            libraries,
            web,
            sandbox,
            databases: Databases::new(topology, sandbox.map(|sandbox| sandbox.folder)),
            tokens: HashMap::new(),
            breakers: HashMap::new(),
        }
    }

    pub(super) fn topology(&self) -> &'a Topology {
        self.topology
    }

    /// Returns the tool that the embedding program supplies under this name.
    pub(super) fn rust_tool(&self, name: &str) -> Option<&'a Tool> {
        self.rust_tools.get(name).map(Arc::as_ref)
    }

    /// Builds the backend of the tool `name`, which either the topology or the program must give.
    pub(super) fn backend(
        &mut self,
        name: &str,
        policy: &topology::Tool,
        timeout: Duration,
    ) -> Result<Box<dyn ToolBackend>, String> {
        let is_declared = !matches!(policy.backend(), Backend::Rust);
        let is_supplied = self.rust_tools.contains_key(name);
        if !is_declared && !is_supplied {
            return Err(format!(
                "the tool `{name}` has no backend; give it one such as `http` or `sql`, \
                 or supply it from Rust with `.tool(Tool::new(\"{name}\", …))`"
            ));
        }
        if is_declared && is_supplied {
            return Err(format!(
                "the program supplies the tool `{name}`, which has a backend already; \
                 remove its `{}`",
                policy.backend().key()
            ));
        }
        let backend = self
            .build(name, policy, timeout)
            .map_err(|cause| format!("the tool `{name}` cannot be set up: {cause}"))?;
        match self.sandbox {
            Some(sandbox) => Ok(sandbox.enclose(name, policy, self.topology, timeout, backend)),
            None => Ok(backend),
        }
    }

    fn build(
        &mut self,
        name: &str,
        policy: &topology::Tool,
        timeout: Duration,
    ) -> Result<Box<dyn ToolBackend>, String> {
        let folder = &self.topology.folder;
        Ok(match policy.backend() {
            Backend::Http(http) => {
                let is_write = policy.permission > Permission::Read;
                let tokens = http.oauth.as_ref().map(|oauth| self.tokens(oauth));
                Box::new(HttpTool::new(http, is_write, tokens, self.web.clone()))
            }
            Backend::Sql(sql) => self.databases.tool(sql, policy, timeout)?,
            Backend::Command(words) => Box::new(CommandTool::new(words, policy, folder)),
            Backend::Export(export) => {
                let destination = match self.sandbox {
                    Some(sandbox) => sandbox.folder.join("exports"),
                    None => folder.join(&export.folder),
                };
                Box::new(ExportTool::new(destination))
            }
            #[cfg(feature = "email")]
            Backend::Email(email) => Box::new(EmailTool::new(email, timeout)?),
            #[cfg(not(feature = "email"))]
            Backend::Email(_) => return Err(super::feature::needs_feature("email")),
            Backend::Chat(chat) => Box::new(ChatTool::new(chat.clone(), self.web.clone())),
            Backend::Knowledge(_) => {
                Box::new(KnowledgeTool::new(self.libraries.of_tool(name)?, timeout))
            }
            Backend::Mcp(tool) => self.servers.tool(tool, timeout)?,
            Backend::Rust => {
                let bound = policy.bind.keys().cloned().collect();
                Box::new(NativeTool::new(self.rust_tools[name].clone(), bound))
            }
        })
    }

    fn tokens(&mut self, oauth: &Oauth) -> Arc<Tokens> {
        self.tokens
            .entry(oauth.clone())
            .or_insert_with(|| Arc::new(Tokens::new(oauth)))
            .clone()
    }

    /// Returns the circuit breaker of the service that the tool `name` calls.
    pub(super) fn breaker(&mut self, name: &str, backend: Backend<'_>) -> Arc<Breaker> {
        self.breakers
            .entry(service_name(name, backend))
            .or_insert_with(|| Arc::new(Breaker::new(&self.topology.file.limits)))
            .clone()
    }
}

/// Names the service behind a tool. A tool that works on this machine counts as one of its own.
fn service_name(tool_name: &str, backend: Backend<'_>) -> String {
    match backend {
        Backend::Http(http) => origin(http.url.expose()),
        Backend::Sql(sql) => format!("sql {}", sql.url.place()),
        Backend::Email(email) => email.url.expose().into(),
        Backend::Chat(chat) => origin(chat.url.expose()),
        Backend::Mcp(tool) => format!("mcp {}", tool.server),
        Backend::Command(_) | Backend::Export(_) | Backend::Knowledge(_) | Backend::Rust => {
            tool_name.into()
        }
    }
}

/// Returns the scheme, host and port of a URL.
fn origin(url: &str) -> String {
    match Url::parse(url) {
        Ok(url) => url.origin().ascii_serialization(),
        Err(_) => String::new(),
    }
}
