//! Gives each tool its backend, and what the tools of one crew share.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use reach_shared::topology::Permission;
use reach_shared::topology::{self, Backend, Oauth, Topology};
use serde_json::{Value, json};

use super::backend::ToolBackend;
use super::chat::ChatTool;
use super::command::CommandTool;
use super::export::ExportTool;
use super::http::{HttpTool, Tokens};
use super::mcp::Servers;
use super::native::NativeTool;
use super::native::Tool;
use super::sql::Databases;
use super::web::Web;
use crate::breaker::Breaker;

pub(crate) struct Connections<'a> {
    topology: &'a Topology,
    rust_tools: &'a HashMap<String, Arc<Tool>>,
    servers: &'a Servers,
    web: &'a Web,
    sandbox: Option<&'a Path>,
    databases: Databases,
    tokens: HashMap<Oauth, Arc<Tokens>>,
    /// One for each service, however many tools call it.
    breakers: HashMap<String, Arc<Breaker>>,
}

#[cfg(not(all(
    feature = "email",
    feature = "mcp",
    feature = "mysql",
    feature = "postgres"
)))]
pub(super) fn needs_feature(feature: &str) -> String {
    format!("turn on the `{feature}` feature of agent-reach")
}

pub(super) struct Connected {
    pub backend: Box<dyn ToolBackend>,
    pub breaker: Arc<Breaker>,
    /// What its calls are aimed at.
    pub target: Value,
}

impl<'a> Connections<'a> {
    pub(crate) fn new(
        topology: &'a Topology,
        rust_tools: &'a HashMap<String, Arc<Tool>>,
        servers: &'a Servers,
        web: &'a Web,
        sandbox: Option<&'a Path>,
    ) -> Self {
        let databases = Databases::new(topology, sandbox);
        Self {
            topology,
            rust_tools,
            servers,
            web,
            sandbox,
            databases,
            tokens: HashMap::new(),
            breakers: HashMap::new(),
        }
    }

    pub(super) fn supplied(&self, name: &str) -> Option<&'a Arc<Tool>> {
        self.rust_tools.get(name)
    }

    pub(super) fn connect(
        &mut self,
        name: &str,
        policy: &topology::Tool,
        timeout: Duration,
    ) -> Result<Connected, String> {
        let (kind, web, folder) = (policy.backend(), self.web, &self.topology.folder);
        let write = policy.permission > Permission::Read;
        let backend: Result<Box<dyn ToolBackend>, String> = match (kind, self.supplied(name)) {
            (Backend::Rust, Some(tool)) => Ok(Box::new(NativeTool {
                tool: tool.clone(),
                bound: policy.bind.keys().cloned().collect(),
            })),
            (Backend::Rust, None) => {
                return Err(format!(
                    "the tool `{name}` has no backend; give it one such as `http` or `sql`, or supply it from Rust with `.tool(Tool::new(\"{name}\", …))`"
                ));
            }
            (_, Some(_)) => {
                return Err(format!(
                    "the program supplies the tool `{name}`, which has a backend already; remove its `{}`",
                    kind.key()
                ));
            }
            (Backend::Http(http), None) => {
                let tokens = |oauth: &Oauth| {
                    self.tokens
                        .entry(oauth.clone())
                        .or_insert_with(|| Tokens::new(oauth).into())
                        .clone()
                };
                Ok(Box::new(HttpTool::new(
                    http,
                    write,
                    http.oauth.as_ref().map(tokens),
                    web.clone(),
                )))
            }
            (Backend::Sql(sql), None) => self.databases.tool(sql, policy, timeout),
            (Backend::Command(words), None) => {
                Ok(Box::new(CommandTool::new(words, &policy.env, folder)))
            }
            (Backend::Export(export), None) => Ok(Box::new(ExportTool(self.sandbox.map_or_else(
                || folder.join(&export.folder),
                |sandbox| sandbox.join("exports"),
            )))),
            (Backend::Chat(chat), None) => Ok(Box::new(ChatTool {
                settings: chat.clone(),
                web: web.clone(),
            })),
            #[cfg(feature = "email")]
            (Backend::Email(email), None) => {
                super::email::EmailTool::new(email, timeout).map(|tool| Box::new(tool) as _)
            }
            #[cfg(not(feature = "email"))]
            (Backend::Email(_), None) => Err(needs_feature("email")),
            (Backend::Mcp(tool), None) => self.servers.tool(tool, timeout),
        };
        let backend =
            backend.map_err(|cause| format!("the tool `{name}` cannot be set up: {cause}"))?;
        let (service, target) = self.aim(name, kind);
        let breaker = self
            .breakers
            .entry(service)
            .or_insert_with(|| Breaker::new(&self.topology.file.limits).into());
        Ok(Connected {
            backend,
            breaker: breaker.clone(),
            target,
        })
    }

    /// The service that a tool calls, and all of its backend that changes what a call does.
    fn aim(&self, name: &str, backend: Backend<'_>) -> (String, Value) {
        let origin = |url: &str| {
            url::Url::parse(url)
                .map(|url| url.origin().ascii_serialization())
                .unwrap_or_default()
        };
        let parts = Value::from_iter(
            backend
                .message_parts()
                .into_iter()
                .map(|(_, template)| template.map(|own| own.source())),
        );
        match backend {
            Backend::Http(http) => {
                let target = json!([
                    format!("{:?}", http.method),
                    http.url.expose(),
                    http.body,
                    http.idempotency_header,
                    http.layout
                ]);
                (origin(http.url.expose()), target)
            }
            Backend::Sql(sql) => (
                format!("sql {}", sql.url.place()),
                json!([sql.url.place(), sql.query]),
            ),
            Backend::Command(words) => (name.into(), json!(words)),
            Backend::Export(export) => (
                name.into(),
                json!([export.folder.to_string_lossy(), export.from]),
            ),
            Backend::Email(email) => (
                email.url.expose().into(),
                json!([email.url.expose(), email.from, parts]),
            ),
            Backend::Chat(chat) => (origin(chat.url.expose()), json!([chat.url.expose(), parts])),
            Backend::Mcp(tool) => {
                let server = &self.topology.file.mcp[&tool.server];
                (
                    format!("mcp {}", tool.server),
                    json!([
                        server.command,
                        server.url.as_ref().map(|url| url.expose()),
                        tool.name
                    ]),
                )
            }
            Backend::Rust => (name.into(), Value::Null),
        }
    }
}
