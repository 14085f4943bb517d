//! Sorts a provider's errors into those worth another attempt and those that someone must mend.

use reach_shared::{json, text};
use serde_json::Value;

use crate::model::ModelError;

/// An empty balance often comes as a 429, which would otherwise be retried.
const OUT_OF_MONEY: [&str; 12] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_",
    "usage_limit_exceeded",
    "arrearage",
    "insufficient balance",
    "exceeded_current_quota",
    "余额不足",
    "billing_error",
    "credit balance is too low",
    "api usage limits",
    "insufficient credits",
];

/// Providers share no code for a prompt that is too long. Qwen refuses one with repeated calls, which folding mends too.
const OVERFLOW: [&str; 13] = [
    "context_length_exceeded",
    "exceed_context_size_error",
    "maximum context length",
    "exceeds the context window",
    "prompt is too long",
    "prompt too long",
    "available context size",
    "range of input length",
    "exceeded model token limit",
    "input token count",
    "request_too_large",
    "exceed context limit",
    "repetitive tool calls",
];

/// llama.cpp says so with a 500.
const NO_TOOLS: [&str; 4] = [
    "--jinja",
    "--enable-auto-tool-choice",
    "does not support tools",
    "support tool use",
];

/// Stands for the topology's table in a fix, until `placed` fills it in.
const TABLE: &str = "[the model's table]";

/// `status` is absent for an error inside a 200. `should_retry` is the provider's own word on it.
pub(in crate::model) fn sort(
    status: Option<u16>,
    body: &Value,
    should_retry: Option<bool>,
) -> ModelError {
    // Gemini wraps its error in a list.
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").unwrap_or(body);
    let said = json::text(error.get("message").unwrap_or(error));
    let status = status.or_else(|| {
        u16::try_from(error["code"].as_u64()?)
            .ok()
            .filter(|code| (400..600).contains(code))
    });
    let everything = error.to_string().to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| everything.contains(sign));
    let throttled = status == Some(429) || (status.is_none() && says(&["rate_limit"]));
    let overflowed = !throttled && says(&OVERFLOW);
    let (retryable, fix) = match status {
        _ if overflowed => (Some(false), String::new()),
        _ if status == Some(402) || says(&OUT_OF_MONEY) => {
            (Some(false), "; top up the account".into())
        }
        _ if says(&NO_TOOLS) => (
            Some(false),
            format!("; or set `tool_calls = \"text\"` in {TABLE}"),
        ),
        Some(400) if says(&["reasoning_effort", "/responses"]) => (
            None,
            format!("; this model may need `provider = \"openai-responses\"` in {TABLE}"),
        ),
        Some(403) if says(&["moderation", "flagged"]) => (None, String::new()),
        Some(401 | 403) => (
            None,
            format!("; set `api_key` in {TABLE}, or the variable that it names, to a valid key"),
        ),
        Some(300..=399 | 404 | 405) => (None, format!("; check `base_url` and `model` in {TABLE}")),
        _ => (None, String::new()),
    };
    let by_status = match status {
        Some(408 | 409 | 429 | 500..) => true,
        Some(_) => false,
        None => !says(&[
            "invalid_request",
            "invalid_prompt",
            "authentication_error",
            "permission_error",
        ]),
    };
    let heading = status
        .map(|status| format!("HTTP {status}: "))
        .unwrap_or_default();
    let message = format!("{heading}{}{fix}", text::head(said.trim(), 500));
    ModelError {
        message,
        retryable: retryable.or(should_retry).unwrap_or(by_status),
        throttled,
        overflowed,
        retry_after: None,
    }
}

/// For a reply that is JSON, but not of this protocol.
pub(super) fn foreign(missing: &str) -> ModelError {
    ModelError::retryable(format!(
        "the reply has no `{missing}`; check `provider` and `base_url` in {TABLE}"
    ))
}

pub(in crate::model) fn placed(error: ModelError, table: &str) -> ModelError {
    ModelError {
        message: error.message.replace(TABLE, &format!("[{table}]")),
        ..error
    }
}
