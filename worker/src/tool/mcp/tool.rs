//! One attempt at a call of an MCP server's tool, and what its result or its error means.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use reach_shared::topology::McpTool;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, ErrorCode};
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde_json::{Value, json};
use tokio::time::timeout_at;

use super::server::Server;
use crate::backoff;
use crate::tool::attempt::{Attempt, Fault};
use crate::tool::backend::{ToolBackend, early_deadline};
use crate::tool::invocation::Invocation;

/// With these codes a server says that it did not act on a request.
const REFUSALS: [ErrorCode; 3] = [
    ErrorCode::INVALID_PARAMS,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::INVALID_REQUEST,
];

/// The backend that calls one tool of one server.
pub(super) struct ServerTool {
    server: Arc<Server>,
    settings: McpTool,
    timeout: Duration,
}

impl ServerTool {
    pub(super) fn new(server: Arc<Server>, settings: &McpTool, timeout: Duration) -> Self {
        Self {
            server,
            settings: settings.clone(),
            timeout,
        }
    }

    async fn attempt(&self, args: &Value) -> Attempt {
        let session_deadline = early_deadline(self.timeout);
        let session = match timeout_at(session_deadline, self.server.session()).await {
            Ok(Ok(session)) => session,
            Ok(Err(cause)) => return Attempt::not_sent(&cause),
            Err(_) => return Attempt::not_sent("the server is still starting"),
        };

        // This is still before the tool's timeout, so there is time to retire a silent session.
        let reply_deadline = session_deadline + self.timeout / 20;
        let call = CallToolRequestParams::new(self.settings.name.clone())
            .with_arguments(args.as_object().cloned().unwrap_or_default());
        match timeout_at(reply_deadline, session.client.call_tool(call)).await {
            Ok(Ok(result)) => self.read_result(&json!(result)),
            // A server that is well enough to send an error keeps its session.
            Ok(Err(error @ ServiceError::McpError(_))) => {
                Attempt::failed(fault(&error), error.to_string())
            }
            Ok(Err(error)) => {
                let failed = Attempt::failed(fault(&error), self.server.describe(&error));
                // A new session would only add to the requests of which there are too many.
                if let Some(StreamableHttpError::HttpStatus(refusal)) = http_error(&error)
                    && refusal.status == 429
                {
                    let wait = refusal.retry_after.as_deref();
                    return failed.throttled(wait.and_then(backoff::parse_retry_after));
                }
                self.server.retire(&session);
                failed
            }
            Err(_) => {
                self.server.retire(&session);
                Attempt::timed_out(self.timeout)
            }
        }
    }

    /// Reads a result: its structured content if it succeeded and has any, and else its text.
    fn read_result(&self, result: &Value) -> Attempt {
        if result["isError"] == true {
            return read_content(result).with_fault(Fault::Erred);
        }
        let Some(structured) = result.get("structuredContent") else {
            return read_content(result);
        };
        if let Some(schema) = &self.settings.output
            && let Err(cause) = schema.check(structured)
        {
            let cause = format!("the result does not fit the tool's own schema: {cause}");
            return Attempt::failed(Fault::Uncertain, cause);
        }
        Attempt::of_bytes(structured.to_string().as_bytes())
    }
}

impl ToolBackend for ServerTool {
    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(self.attempt(&invocation.marked_args))
    }
}

/// Reads the blocks of a result as one text, with a line break between two.
fn read_content(result: &Value) -> Attempt {
    let texts: Vec<String> = match result["content"].as_array() {
        Some(blocks) => blocks.iter().map(block_text).collect(),
        None => Vec::new(),
    };
    Attempt::of_bytes(texts.join("\n").as_bytes())
}

/// Returns a block's text. Workers' models read only text, so any other block is merely named.
fn block_text(block: &Value) -> String {
    let content = block.get("resource").unwrap_or(block);
    if let Some(text) = content["text"].as_str() {
        return text.into();
    }
    let note = json!({
        "not_shown": block["type"],
        "uri": content["uri"],
        "type": content["mimeType"],
    });
    note.to_string()
}

/// Sorts an error. Unless it proves otherwise, the server may have carried the call out.
fn fault(error: &ServiceError) -> Fault {
    match error {
        ServiceError::McpError(error) if REFUSALS.contains(&error.code) => Fault::Rejected,
        _ => http_error(error).map_or(Fault::Uncertain, http_fault),
    }
}

fn http_error(error: &ServiceError) -> Option<&StreamableHttpError<reqwest::Error>> {
    match error {
        ServiceError::TransportSend(transport) => transport.error.downcast_ref(),
        _ => None,
    }
}

fn http_fault(error: &StreamableHttpError<reqwest::Error>) -> Fault {
    match error {
        StreamableHttpError::Client(error) if error.is_connect() => Fault::NotApplied,
        StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_) => {
            Fault::Broken
        }
        _ => Fault::Uncertain,
    }
}
