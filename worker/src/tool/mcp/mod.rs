//! Tools of MCP servers.

mod server;
mod session;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{Listed, McpTool, Topology};
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, ErrorCode};
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde_json::{Value, json};

use self::server::Server;
use super::attempt::{Attempt, Fault};
use super::backend::{ToolBackend, early};
use super::web::Web;
use crate::tool::invocation::Invocation;

/// No server is started until it is asked for something.
pub(crate) struct Servers {
    by_name: HashMap<String, Arc<Server>>,
    redactor: Redactor,
}

impl Servers {
    pub(crate) fn new(topology: &Topology, web: &Web) -> Self {
        let server = |(name, settings): (&String, _)| {
            (
                name.clone(),
                Server::new(settings, &topology.folder, web).into(),
            )
        };
        Self {
            by_name: topology.file.mcp.iter().map(server).collect(),
            redactor: topology.redactor.clone(),
        }
    }

    pub(crate) async fn list(&self, name: &str) -> Result<Vec<Listed>, String> {
        self.by_name[name].list().await.map_err(|mut cause| {
            self.redactor.text(&mut cause);
            format!("the MCP server `{name}` does not work: {cause}; check [mcp.{name}]")
        })
    }

    pub(super) fn tool(
        &self,
        tool: &McpTool,
        timeout: Duration,
    ) -> Result<Box<dyn ToolBackend>, String> {
        Ok(Box::new(Remote {
            server: self.by_name[&tool.server].clone(),
            tool: tool.clone(),
            timeout,
        }))
    }

    pub(crate) async fn close(&self) {
        futures::future::join_all(self.by_name.values().map(|server| server.close())).await;
    }
}

struct Remote {
    server: Arc<Server>,
    tool: McpTool,
    timeout: Duration,
}

fn fault(error: &ServiceError) -> Fault {
    const REFUSALS: [ErrorCode; 3] = [
        ErrorCode::INVALID_PARAMS,
        ErrorCode::METHOD_NOT_FOUND,
        ErrorCode::INVALID_REQUEST,
    ];
    match error {
        ServiceError::McpError(error) if REFUSALS.contains(&error.code) => Fault::Rejected,
        ServiceError::TransportSend(error) => match error
            .error
            .downcast_ref::<StreamableHttpError<reqwest::Error>>()
        {
            Some(StreamableHttpError::Client(error)) if error.is_connect() => Fault::NotApplied,
            Some(StreamableHttpError::HttpStatus(error)) if error.status == 429 => {
                Fault::NotApplied
            }
            Some(
                StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_),
            ) => Fault::Broken,
            _ => Fault::Uncertain,
        },
        _ => Fault::Uncertain,
    }
}

/// Models here read text, so any other block is only named.
fn block_text(block: &Value) -> String {
    let inner = block.get("resource").unwrap_or(block);
    inner["text"].as_str().map_or_else(
        || {
            json!({"not_shown": block["type"], "uri": inner["uri"], "type": inner["mimeType"]})
                .to_string()
        },
        Into::into,
    )
}

impl Remote {
    fn read(&self, result: &Value) -> Attempt {
        let blocks = Vec::from_iter(
            result["content"]
                .as_array()
                .into_iter()
                .flatten()
                .map(block_text),
        );
        let structured = result
            .get("structuredContent")
            .filter(|_| result["isError"] != true);
        let attempt = Attempt::of_bytes(
            structured
                .map_or_else(|| blocks.join("\n"), Value::to_string)
                .as_bytes(),
        );
        match self
            .tool
            .output
            .as_ref()
            .zip(structured)
            .and_then(|(schema, value)| schema.check(value).err())
        {
            Some(cause) => Attempt::failed(
                Fault::Uncertain,
                format!("the result does not fit the tool's own schema: {cause}"),
            ),
            None => Attempt {
                fault: (result["isError"] == true).then_some(Fault::Rejected),
                ..attempt
            },
        }
    }

    async fn attempt(&self, args: &Value) -> Attempt {
        let deadline = early(self.timeout);
        let session = match tokio::time::timeout_at(deadline, self.server.session()).await {
            Ok(Ok(session)) => session,
            Ok(Err(cause)) => return Attempt::failed(Fault::NotApplied, cause),
            Err(_) => return Attempt::failed(Fault::NotApplied, "the server is still starting"),
        };
        let call = CallToolRequestParams::new(self.tool.name.clone())
            .with_arguments(args.as_object().cloned().unwrap_or_default());
        let (fault, cause) = match tokio::time::timeout_at(
            deadline + self.timeout / 20,
            session.client.call_tool(call),
        )
        .await
        {
            Ok(Ok(result)) => return self.read(&json!(result)),
            // The server is well enough to say so.
            Ok(Err(error @ ServiceError::McpError(_))) => {
                return Attempt::failed(fault(&error), error.to_string());
            }
            Ok(Err(error)) => (fault(&error), self.server.describe(&error)),
            Err(_) => (
                Fault::Uncertain,
                format!("no reply within {:?}", self.timeout),
            ),
        };
        self.server.retire(&session);
        Attempt::failed(fault, cause)
    }
}

impl ToolBackend for Remote {
    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(self.attempt(&invocation.args))
    }
}
