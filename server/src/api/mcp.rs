//! The topology as one MCP tool, over Streamable HTTP.

use std::sync::Arc;

use axum::Router;
use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::runs::NewRun;
use crate::Server;
use crate::auth::{Access, Caller, guard};
use crate::error::{Refusal, Result};
use crate::extract::MAX_BODY_BYTES;

const TOOL: &str = "ask";
/// A model writes a tool's arguments, and context must come from the host. So it travels in this header, as JSON.
const CONTEXT_HEADER: &str = "reach-context";

pub(super) fn router(server: &Server) -> Router<Server> {
    // It keeps no sessions, so any node can take any request. Hosts and origins are the guard's to check.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(MAX_BODY_BYTES);
    let handler = Handler(server.clone());
    let service = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Router::new()
        .route_service("/mcp", service)
        .route_layer(axum::middleware::from_fn_with_state(
            (server.clone(), Access::AnyKey),
            guard,
        ))
}

#[derive(Clone)]
struct Handler(Server);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The request, in plain language.
    input: String,
    /// Any id. Requests with the same one share a history.
    conversation: Option<String>,
}

impl Handler {
    async fn ask(
        &self,
        arguments: Map<String, Value>,
        parts: Option<&Parts>,
    ) -> Result<agent_reach::Outcome> {
        let (parts, caller) = parts
            .and_then(|parts| Some((parts, parts.extensions.get::<Caller>()?)))
            .ok_or_else(crate::auth::operators_only)?;
        let Arguments {
            input,
            conversation,
        } = serde_json::from_value(arguments.into())
            .map_err(|error| Refusal::invalid(error.to_string()))?;
        let context = parts
            .headers
            .get(CONTEXT_HEADER)
            .map(|header| serde_json::from_slice(header.as_bytes()))
            .transpose();
        let context = context
            .map_err(|_| Refusal::invalid("the header `Reach-Context` must be a JSON object"))?;
        let request = NewRun {
            input,
            conversation,
            context,
            ..NewRun::default()
        }
        .request(caller, &parts.headers)?;
        super::openai::answered(&self.0.runtime().submit(request).await?, caller).await
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build()).with_server_info(
            Implementation::new("agent-reach", env!("CARGO_PKG_VERSION")),
        )
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<ListToolsResult, ErrorData> {
        let skills = self
            .0
            .runtime()
            .topology()
            .workers()
            .into_iter()
            .map(|worker| format!(" {}", worker.description));
        let description = format!(
            "Has a team of agents carry out a request, and returns their answer.{}",
            String::from_iter(skills)
        );
        let schema = schemars::schema_for!(Arguments)
            .as_object()
            .cloned()
            .unwrap_or_default();
        Ok(ListToolsResult::with_all_items(vec![Tool::new(
            TOOL,
            description.trim_end().to_owned(),
            schema,
        )]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        if call.name != TOOL {
            return Err(ErrorData::invalid_params(
                format!("the only tool is `{TOOL}`"),
                None,
            ));
        }
        let result = match self
            .ask(call.arguments.unwrap_or_default(), context.extensions.get())
            .await
        {
            Ok(outcome) => {
                let mut result = CallToolResult::success(vec![ContentBlock::text(
                    outcome.answer.clone().unwrap_or_default(),
                )]);
                (result.is_error, result.structured_content) = (
                    Some(outcome.status == agent_reach::Status::Failed),
                    Some(json!(outcome)),
                );
                result
            }
            Err(refusal) => CallToolResult::error(vec![ContentBlock::text(refusal.message)]),
        };
        Ok(result.into())
    }
}
