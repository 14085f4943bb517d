//! Sorts a provider's errors into those worth another attempt and those that someone must mend.
//!
//! Providers agree on little but the HTTP status, so an error is also searched for the words that
//! they are known to use. Where the fix is known, the message ends with it.

use std::fmt;

use reach_shared::{json, text};
use reqwest::StatusCode;
use serde_json::Value;

use crate::model::error::ModelError;

/// Signs of an empty balance. It often comes as a 429, which would otherwise be retried.
const OUT_OF_MONEY: &[&str] = &[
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

/// Signs of a prompt that is too long, for which providers share no code.
const OVERFLOW: &[&str] = &[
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
    // Qwen refuses a prompt with repeated calls, which folding mends too.
    "repetitive tool calls",
];

/// Signs of a server that takes no tools. llama.cpp says so with a 500, so the status is no guide.
const NO_TOOLS: &[&str] = &[
    "--jinja",
    "--enable-auto-tool-choice",
    "does not support tools",
    "support tool use",
];

/// Signs of a model that OpenAI serves fully only through its Responses protocol.
const NEEDS_RESPONSES: &[&str] = &["reasoning_effort", "/responses"];

/// Signs that a 403 is about the prompt's content, and not about the key.
const MODERATED: &[&str] = &["moderation", "flagged"];

/// Signs that an error without a status is the request's fault, so that it would only recur.
const CLIENT_FAULT: &[&str] = &[
    "invalid_request",
    "invalid_prompt",
    "authentication_error",
    "permission_error",
];

/// The characters of the provider's own message that are kept.
const MAX_MESSAGE_CHARS: usize = 500;

/// Stands for the topology's table in a fix, until [`name_table`] fills it in. This spares the
/// protocols' readers from knowing the table.
const TABLE: &str = "[the model's table]";

/// The error that a response reports. `should_retry` is the provider's own word on it.
pub(super) fn of_response(
    status: StatusCode,
    body: &Value,
    should_retry: Option<bool>,
) -> ModelError {
    ProviderError::parse(Some(status.as_u16()), body).classify(should_retry)
}

/// The error that is reported inside a response whose status was 200.
pub(super) fn inside_reply(body: &Value) -> ModelError {
    ProviderError::parse(None, body).classify(None)
}

/// The reply is JSON, but lacks the field `missing`, so the server speaks another protocol.
pub(super) fn wrong_protocol(missing: &str) -> ModelError {
    ModelError::retryable(format!(
        "the reply has no `{missing}`; check `provider` and `base_url` in {TABLE}"
    ))
}

/// The reply began, but was not completed.
pub(super) fn broken_off(cause: impl fmt::Display) -> ModelError {
    ModelError::retryable(format!("the reply broke off: {cause}"))
}

/// A stream stopped before the server had marked its end.
pub(super) fn ended_early() -> ModelError {
    broken_off("the stream ended early")
}

/// The provider would not let the model finish because of what it was saying.
pub(super) fn content_filtered() -> ModelError {
    ModelError::fatal("the provider's content filter stopped the reply")
}

/// The prompt fitted the model's context, but left too little of it for the reply.
pub(super) fn context_filled() -> ModelError {
    ModelError::overflow("the reply filled the model's context")
}

/// Fills in the table that an error's fix refers to, such as `models.default`.
pub(super) fn name_table(mut error: ModelError, table: &str) -> ModelError {
    error.message = error.message.replace(TABLE, &format!("[{table}]"));
    error
}

/// An error as a provider reported it.
struct ProviderError {
    /// The response's status, or else the one that the error gives as its `code`.
    status: Option<u16>,
    /// The start of the provider's own message.
    message: String,
    /// The whole error as JSON in lower case, in which signs are looked for.
    searchable: String,
}

impl ProviderError {
    fn parse(status: Option<u16>, body: &Value) -> Self {
        // Gemini wraps its error in a list.
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").unwrap_or(body);
        let message = json::text(error.get("message").unwrap_or(error));
        Self {
            status: status.or(status_in_code(error)),
            message: text::head(message.trim(), MAX_MESSAGE_CHARS).into(),
            searchable: error.to_string().to_lowercase(),
        }
    }

    fn classify(&self, should_retry: Option<bool>) -> ModelError {
        // An overflow, an empty balance and a lack of tools would all recur, whatever the status
        // and the provider say.
        let would_recur = self.is_overflow() || self.is_out_of_money() || self.says(NO_TOOLS);
        let retryable = !would_recur && should_retry.unwrap_or_else(|| self.seems_transient());

        let mut message = match self.status {
            Some(status) => format!("HTTP {status}: {}", self.message),
            None => self.message.clone(),
        };
        if let Some(fix) = self.fix() {
            message += &format!("; {fix}");
        }
        ModelError {
            message,
            retryable,
            throttled: self.is_throttled(),
            overflowed: self.is_overflow(),
            retry_after: None,
        }
    }

    /// What the user should do about it, if that is known.
    fn fix(&self) -> Option<String> {
        if self.is_overflow() {
            return None;
        }
        if self.is_out_of_money() {
            return Some("top up the account".into());
        }
        if self.says(NO_TOOLS) {
            return Some(format!("or set `tool_calls = \"text\"` in {TABLE}"));
        }
        match self.status? {
            400 if self.says(NEEDS_RESPONSES) => Some(format!(
                "this model may need `provider = \"openai-responses\"` in {TABLE}"
            )),
            403 if self.says(MODERATED) => None,
            401 | 403 => Some(format!(
                "set `api_key` in {TABLE}, or the variable that it names, to a valid key"
            )),
            300..=399 | 404 | 405 => Some(format!("check `base_url` and `model` in {TABLE}")),
            _ => None,
        }
    }

    fn says(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| self.searchable.contains(sign))
    }

    fn is_throttled(&self) -> bool {
        match self.status {
            Some(status) => status == 429,
            None => self.says(&["rate_limit"]),
        }
    }

    /// A limit on tokens per minute can be worded like an overflow, and is not one.
    fn is_overflow(&self) -> bool {
        !self.is_throttled() && self.says(OVERFLOW)
    }

    fn is_out_of_money(&self) -> bool {
        self.status == Some(402) || self.says(OUT_OF_MONEY)
    }

    fn seems_transient(&self) -> bool {
        match self.status {
            Some(status) => matches!(status, 408 | 409 | 429 | 500..),
            None => !self.says(CLIENT_FAULT),
        }
    }
}

/// The error's `code`, if that is the HTTP status of an error.
fn status_in_code(error: &Value) -> Option<u16> {
    match error["code"].as_u64()? {
        code @ 400..600 => Some(code as u16),
        _ => None,
    }
}
