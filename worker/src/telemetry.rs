//! Spans in the words of OpenTelemetry's GenAI conventions, version 1.41.

use reach_shared::model::message::{Message, ModelReply, ModelRequest};
use reach_shared::topology::{Model, Provider};
use serde_json::{Value, json};
use tracing::field::Empty;
use tracing::{Span, info_span};

/// Prompts, replies, arguments and results are recorded only for a subscriber that asks for this target.
fn wants_content() -> bool {
    tracing::enabled!(target: "gen_ai_content", tracing::Level::TRACE)
}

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

/// The span of one task, under that of its run. `provider` is that of the worker's own model.
pub(crate) fn task(run: &Span, task: u32, worker: &str, provider: Provider) -> Span {
    info_span!(
        parent: run,
        "task",
        id = task,
        otel.name = format!("invoke_agent {worker}"),
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = worker,
        gen_ai.provider.name = provider_name(provider)
    )
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(text) => {
            json!({"role": "user", "parts": [{"type": "text", "content": text}]})
        }
        Message::Assistant(reply) => {
            let text =
                (!reply.text.is_empty()).then(|| json!({"type": "text", "content": reply.text}));
            let calls = reply.calls.iter().map(
                |call| json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}),
            );
            json!({"role": "assistant", "parts": Value::from_iter(text.into_iter().chain(calls))})
        }
        Message::Tool {
            call_id, content, ..
        } => {
            json!({"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": content}]})
        }
        _ => Value::Null,
    }
}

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

pub(crate) fn chat_asked(span: &Span, request: &ModelRequest) {
    span.record("gen_ai.request.max_tokens", i64::from(request.max_tokens));
    if wants_content() {
        span.record(
            "gen_ai.system_instructions",
            json!([{"type": "text", "content": request.instructions}]).to_string(),
        );
        span.record(
            "gen_ai.input.messages",
            Value::from_iter(request.messages.iter().map(message)).to_string(),
        );
    }
}

pub(crate) fn chat_ended(span: Span, reply: Option<&ModelReply>) {
    let Some(reply) = reply else {
        return failed(&span, "model_error");
    };
    let usage = reply.usage;
    span.record(
        "gen_ai.usage.input_tokens",
        usage.input_tokens.cast_signed(),
    );
    span.record(
        "gen_ai.usage.output_tokens",
        usage.output_tokens.cast_signed(),
    );
    span.record(
        "gen_ai.usage.cache_read.input_tokens",
        usage.cache_read_tokens.cast_signed(),
    );
    span.record(
        "gen_ai.usage.cache_creation.input_tokens",
        usage.cache_write_tokens.cast_signed(),
    );
    if wants_content() {
        let mut said = message(&Message::Assistant(reply.clone()));
        said["finish_reason"] = if reply.cut {
            "length"
        } else if reply.calls.is_empty() {
            "stop"
        } else {
            "tool_call"
        }
        .into();
        span.record("gen_ai.output.messages", json!([said]).to_string());
    }
}

pub(crate) fn tool(name: &str, args: &Value) -> Span {
    info_span!(
        "tool",
        otel.name = format!("execute_tool {name}"),
        otel.status_code = Empty,
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = name,
        "error.type" = Empty,
        gen_ai.tool.call.arguments = wants_content().then(|| args.to_string()),
        gen_ai.tool.call.result = Empty
    )
}

pub(crate) fn tool_ended(span: Span, result: &Value, has_failed: bool, status: Option<u16>) {
    if has_failed {
        failed(
            &span,
            &status.map_or("tool_error".into(), |status| status.to_string()),
        );
    }
    if wants_content() {
        span.record(
            "gen_ai.tool.call.result",
            reach_shared::text::head(&reach_shared::json::text(result), 16_000),
        );
    }
}

fn failed(span: &Span, kind: &str) {
    span.record("otel.status_code", "ERROR")
        .record("error.type", kind);
}
