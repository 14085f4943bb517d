//! `/mcp`: the whole topology as one MCP tool, over Streamable HTTP.
//!
//! Another agent calls the tool `ask` with a request in plain language, and gets the run's answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_reach::{CustomerView, Status, quote_long_numbers};
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::new_run::{NewRun, idempotency_key};
use super::relayed::RelayedRun;
use super::unanswered_asks::{Call, UnansweredAsks, Waiting};
use crate::auth::caller::Caller;
use crate::auth::token;
use crate::error::{Refusal, Result};
use crate::extract::MAX_BODY_BYTES;
use crate::guard::{Access, Guard, check_access};
use crate::state::AppState;

const TOOL: &str = "ask";
/// A model writes a tool's arguments, and context must come from the host. So context travels in
/// this header, as JSON.
const CONTEXT_HEADER: &str = "reach-context";
/// A client that asks for progress hears this often that its call is still being worked on.
const PROGRESS_EVERY: Duration = Duration::from_secs(5);
/// A larger body is not looked at for a cancellation.
const MAX_CANCELLATION_BYTES: usize = 4096;

/// The route, behind its guard. It speaks JSON-RPC, so the OpenAPI document leaves it out.
pub(crate) fn router(state: &AppState) -> Router<AppState> {
    // It keeps no sessions, so any node can take any request. It need not check the `Host` header
    // against DNS rebinding either: every request needs a key, which another site's page lacks.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(MAX_BODY_BYTES);
    let unanswered = UnansweredAsks::default();
    let handler = McpHandler {
        state: state.clone(),
        unanswered: unanswered.clone(),
    };
    let service = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let guard = Guard {
        state: state.clone(),
        access: Access::AnyKey,
    };
    Router::new()
        .route_service("/mcp", service)
        .route_layer(from_fn_with_state(unanswered, note_cancellation))
        .route_layer(from_fn_with_state(guard, check_access))
}

/// Looks out for `notifications/cancelled`, which rmcp drops where it keeps no sessions.
async fn note_cancellation(
    State(unanswered): State<UnansweredAsks>,
    Extension(caller): Extension<Caller>,
    request: Request,
    next: Next,
) -> Response {
    let length = request.body().size_hint().upper();
    if length.is_none_or(|bytes| bytes > MAX_CANCELLATION_BYTES as u64) {
        return next.run(request).await;
    }
    let (parts, body) = request.into_parts();
    let Ok(bytes) = axum::body::to_bytes(body, MAX_CANCELLATION_BYTES).await else {
        return Refusal::invalid("the request's body broke off").into_response();
    };
    if let Ok(message) = serde_json::from_slice::<Value>(&bytes)
        && message["method"] == "notifications/cancelled"
        && let Ok(context) = context_from(&parts.headers)
    {
        unanswered.cancel(&json!([caller, context, message["params"]["requestId"]]));
    }
    next.run(Request::from_parts(parts, bytes.into())).await
}

// These are the tool's arguments. A doc comment here would become part of a model's prompt.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The request, in plain language.
    input: String,
    /// To answer a question or to follow up, the `conversation` of the earlier result. Requests
    /// with the same one share a history.
    conversation: Option<String>,
}

/// Answers the requests of the protocol.
#[derive(Clone)]
struct McpHandler {
    state: AppState,
    unanswered: UnansweredAsks,
}

impl McpHandler {
    /// Runs one call of the tool.
    async fn ask(
        &self,
        arguments: Map<String, Value>,
        call: &RequestContext<RoleServer>,
    ) -> Result<CallToolResult> {
        // The guard has left the caller in the request. Without one, nothing may run.
        let http: &Parts = call.extensions.get().ok_or_else(Refusal::operators_only)?;
        let caller: &Caller = http.extensions.get().ok_or_else(Refusal::operators_only)?;

        let arguments: Arguments = serde_json::from_value(arguments.into())
            .map_err(|error| Refusal::invalid(error.to_string()))?;
        let context = context_from(&http.headers)?;
        let has_conversation = arguments.conversation.is_some();
        let asked = Call {
            request: json!([caller, context, arguments.conversation, arguments.input]),
            id: json!([caller, context, call.id]),
            has_conversation,
        };
        let mut waiting = None;
        let key = match idempotency_key(&http.headers) {
            Some(callers_own) => callers_own,
            None => {
                self.unanswered.let_cancellation_arrive(&asked).await;
                let entered = self.unanswered.enter(&asked, random_key()?, Instant::now());
                waiting.insert(entered).key.clone()
            }
        };

        // A call brings no history, so without a conversation nobody could answer its run's
        // question. It is named after the key, since a redelivery must be the same request.
        let conversation = arguments.conversation.unwrap_or(format!("key-{key}"));
        let new_run = NewRun {
            input: arguments.input,
            conversation: Some(conversation.clone()),
            context,
            ..NewRun::default()
        };
        let request = new_run.into_request(caller, &http.headers)?;
        let run = RelayedRun::submit(&self.state, request.idempotency_key(key)).await?;
        let answered = run.answer().await?;

        // A visitor is known by nothing but the new conversation, so only one call may learn it.
        let is_awaited = waiting.is_none_or(Waiting::finish);
        if !is_awaited && !has_conversation {
            let message = "this call was given up; the same call again is given its answer";
            return Err(Refusal::new(StatusCode::CONFLICT, message));
        }
        Ok(tool_result(&answered.view, &conversation))
    }

    /// Tells the calling model what it can ask for, in the words of the workers' descriptions.
    fn tool_description(&self) -> String {
        let mut description =
            String::from("Has a team of agents carry out a request, and returns their answer.");
        for worker in self.state.topology().workers() {
            description.push(' ');
            description.push_str(&worker.description);
        }
        description.trim_end().to_owned()
    }
}

impl ServerHandler for McpHandler {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().build();
        let implementation = Implementation::new("agent-reach", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(capabilities).with_server_info(implementation)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<ListToolsResult, ErrorData> {
        let schema = schemars::schema_for!(Arguments);
        let schema = schema.as_object().cloned().unwrap_or_default();
        let tool = Tool::new(TOOL, self.tool_description(), schema);
        Ok(ListToolsResult::with_all_items(vec![tool]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        if call.name != TOOL {
            let message = format!("the only tool is `{TOOL}`");
            return Err(ErrorData::invalid_params(message, None));
        }
        let arguments = call.arguments.unwrap_or_default();
        let result = tokio::select! {
            result = self.ask(arguments, &context) => result,
            // The run goes on, and a repeat of the call is given its answer.
            () = report_progress_until_closed(&context) => {
                return Err(ErrorData::internal_error("the client has gone", None));
            }
        };
        let result = match result {
            Ok(result) => result,
            Err(refusal) => CallToolResult::error(vec![ContentBlock::text(refusal.message)]),
        };
        Ok(result.into())
    }
}

/// Keeps a client from giving up on a slow run, and ends when it has closed its connection.
async fn report_progress_until_closed(context: &RequestContext<RoleServer>) {
    let mut waited = Duration::ZERO;
    let is_closed = || tokio::time::timeout(PROGRESS_EVERY, context.ct.cancelled());
    loop {
        if let Some(token) = context.meta.get_progress_token() {
            let progress = ProgressNotificationParam::new(token, waited.as_secs_f64());
            // A client that cannot be told has gone, which the wait below notices.
            let _ = context.peer.notify_progress(progress).await;
        }
        if is_closed().await.is_ok() {
            return;
        }
        waited += PROGRESS_EVERY;
    }
}

fn context_from(headers: &HeaderMap) -> Result<Option<Map<String, Value>>> {
    let Some(header) = headers.get(CONTEXT_HEADER) else {
        return Ok(None);
    };
    let not_an_object = || Refusal::invalid("the header `Reach-Context` must be a JSON object");
    let json = str::from_utf8(header.as_bytes()).map_err(|_| not_an_object())?;
    serde_json::from_str(&quote_long_numbers(json))
        .map(Some)
        .map_err(|_| not_an_object())
}

/// A key that nobody can guess, since it may come to name a visitor's conversation.
fn random_key() -> Result<String> {
    token::random().map_err(|error| {
        tracing::error!(%error, "no random id could be made");
        Refusal::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "give an `Idempotency-Key`",
        )
    })
}

/// The answer as text, with the run's id, its status and its conversation as structured content.
fn tool_result(view: &CustomerView, conversation: &str) -> CallToolResult {
    let mut content = vec![ContentBlock::text(view.answer.clone().unwrap_or_default())];
    // Many hosts show their model only the text.
    if matches!(view.status, Status::Waiting | Status::NeedsInput) {
        content.push(ContentBlock::text(format!(
            "To pass on the customer's reply, call `{TOOL}` with their own words as `input`, and \
             `{conversation}` as `conversation`."
        )));
    }
    let mut structured = json!(view);
    structured["conversation"] = conversation.into();

    let mut result = CallToolResult::success(content);
    result.is_error = Some(view.status == Status::Failed);
    result.structured_content = Some(structured);
    result
}
