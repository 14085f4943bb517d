//! The `tracing` spans of tasks, model calls and tool calls.
//!
//! Their fields follow OpenTelemetry's GenAI conventions, version 1.41. A span can only record the
//! fields that it was opened with, so those that are known later are declared as [`Empty`].

use reach_shared::id::CallId;
use reach_shared::journal::state::{TaskState, TaskView};
use reach_shared::model::message::{Message, ModelReply, ModelRequest};
use reach_shared::topology::{Model, Provider};
use reach_shared::{json, text};
use serde_json::{Value, json};
use tracing::field::Empty;
use tracing::{Span, info_span};

/// The characters of a tool's result that its span keeps.
const MAX_RESULT_CHARS: usize = 16_000;

/// Opens the span of one task, under that of its run. `provider` is that of the worker's model.
pub(crate) fn task(
    run: &Span,
    task: u32,
    worker: &str,
    provider: Provider,
    conversation: Option<&str>,
) -> Span {
    info_span!(
        parent: run,
        "task",
        id = task,
        otel.name = format!("invoke_agent {worker}"),
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = worker,
        gen_ai.conversation.id = conversation,
        gen_ai.provider.name = provider_name(provider)
    )
}

/// Opens the span of one attempt at a model's reply.
pub(crate) fn chat(settings: &Model) -> Span {
    info_span!(
        "chat",
        otel.name = format!("chat {}", settings.model).trim_end(),
        otel.kind = "client",
        otel.status_code = Empty,
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = provider_name(settings.provider),
        gen_ai.request.model = settings.model,
        gen_ai.request.max_tokens = Empty,
        gen_ai.response.model = Empty,
        gen_ai.conversation.id = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        "error.type" = Empty,
        gen_ai.system_instructions = Empty,
        gen_ai.input.messages = Empty,
        gen_ai.output.messages = Empty
    )
}

/// Records the request on a [`chat`] span.
pub(crate) fn chat_asked(span: &Span, request: &ModelRequest) {
    span.record("gen_ai.request.max_tokens", i64::from(request.max_tokens));
    span.record("gen_ai.conversation.id", request.conversation.as_deref());
    if wants_content() {
        let instructions = json!([text_part(&request.instructions)]);
        let messages: Value = request.messages.iter().map(message_json).collect();
        span.record("gen_ai.system_instructions", instructions.to_string());
        span.record("gen_ai.input.messages", messages.to_string());
    }
}

/// Records on the current [`chat`] span which model a provider says has answered. That may be a
/// version behind an alias, or a router's choice.
pub(crate) fn chat_answered_by(model: &str) {
    Span::current().record("gen_ai.response.model", model);
}

/// Records the reply, or that there was none, and closes a [`chat`] span.
pub(crate) fn chat_ended(span: Span, reply: Option<&ModelReply>) {
    let Some(reply) = reply else {
        record_error(&span, "model_error");
        return;
    };

    // OpenTelemetry's integers are signed.
    let count = |field: &str, tokens: u64| span.record(field, tokens.cast_signed());
    let usage = reply.usage;
    count("gen_ai.usage.input_tokens", usage.input_tokens);
    count("gen_ai.usage.output_tokens", usage.output_tokens);
    count(
        "gen_ai.usage.cache_read.input_tokens",
        usage.cache_read_tokens,
    );
    count(
        "gen_ai.usage.cache_creation.input_tokens",
        usage.cache_write_tokens,
    );

    if wants_content() {
        let mut message = reply_json(reply);
        message["finish_reason"] = finish_reason(reply).into();
        span.record("gen_ai.output.messages", json!([message]).to_string());
    }
}

/// Opens the span of one attempt at a tool call.
pub(crate) fn tool(view: TaskView<'_>, call: CallId, name: &str, args: &Value) -> Span {
    info_span!(
        "tool",
        otel.name = format!("execute_tool {name}"),
        otel.status_code = Empty,
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = name,
        gen_ai.tool.call.id = call_id(view.task(), call),
        gen_ai.conversation.id = view.conversation(),
        "error.type" = Empty,
        gen_ai.tool.call.arguments = wants_content().then(|| args.to_string()),
        gen_ai.tool.call.result = Empty
    )
}

/// The provider's id for a call. One that has none is known by its task and number in the journal.
fn call_id(task: &TaskState, id: CallId) -> String {
    if let Some(step) = task.call(id).and_then(|call| task.step_of(call))
        // Ids count from 1, and a step's range from 0.
        && let Some(written) = step.reply.calls.get(id as usize - 1 - step.calls.start)
        && !written.id.trim().is_empty()
    {
        return written.id.clone();
    }
    format!("{}-{id}", task.node.id)
}

/// Records how the attempt went, and closes a [`tool`] span. `status` is its HTTP status, if any.
pub(crate) fn tool_ended(span: Span, result: &Value, has_failed: bool, status: Option<u16>) {
    if has_failed {
        match status {
            Some(status) => record_error(&span, &status.to_string()),
            None => record_error(&span, "tool_error"),
        }
    }
    if wants_content() {
        let result = json::text(result);
        let start = text::head(&result, MAX_RESULT_CHARS);
        span.record("gen_ai.tool.call.result", start);
    }
}

/// Whether to record prompts, replies, arguments and results. They hold customers' data, so a
/// subscriber has to ask for them by this target.
fn wants_content() -> bool {
    tracing::enabled!(target: "gen_ai_content", tracing::Level::TRACE)
}

fn record_error(span: &Span, kind: &str) {
    span.record("otel.status_code", "ERROR");
    span.record("error.type", kind);
}

/// The conventions' name for a provider, or its usual one where they have none.
fn provider_name(provider: Provider) -> &'static str {
    match provider {
        Provider::Openai | Provider::OpenaiResponses => "openai",
        Provider::Anthropic => "anthropic",
        Provider::Azure => "azure.ai.openai",
        Provider::Gemini => "gcp.gemini",
        Provider::Deepseek => "deepseek",
        Provider::Qwen => "qwen",
        Provider::Kimi => "moonshot_ai",
        Provider::Glm => "glm",
        Provider::Mistral => "mistral_ai",
        Provider::Openrouter => "openrouter",
        Provider::Ollama => "ollama",
        Provider::Vllm => "vllm",
        Provider::LlamaCpp => "llama.cpp",
        Provider::Local => "local",
        Provider::Custom => "custom",
    }
}

fn finish_reason(reply: &ModelReply) -> &'static str {
    if reply.cut {
        "length"
    } else if reply.calls.is_empty() {
        "stop"
    } else {
        "tool_call"
    }
}

/// A message in the conventions' form: a role and a list of parts.
fn message_json(message: &Message) -> Value {
    match message {
        Message::User(text) => json!({"role": "user", "parts": [text_part(text)]}),
        Message::Assistant(reply) => reply_json(reply),
        Message::Tool {
            call_id, content, ..
        } => json!({
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": call_id, "response": content}],
        }),
        _ => Value::Null,
    }
}

fn reply_json(reply: &ModelReply) -> Value {
    let mut parts = Vec::new();
    if !reply.text.is_empty() {
        parts.push(text_part(&reply.text));
    }
    for call in &reply.calls {
        parts.push(json!({
            "type": "tool_call",
            "id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }));
    }
    json!({"role": "assistant", "parts": parts})
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "content": text})
}
