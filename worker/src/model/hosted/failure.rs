//! Sorts a provider's errors into those worth another attempt and those that someone must mend.
//!
//! Providers agree on little but the HTTP status, so an error is also searched for the words that
//! they are known to use. Where the fix is known, the message ends with it.

use std::fmt;
use std::time::Duration;

use reach_shared::{json, text};
use reqwest::StatusCode;
use serde_json::Value;

use super::quirks::{Quirk, Quirks};
use crate::backoff;
use crate::model::error::{ErrorKind, ModelError};

/// Signs of an empty balance. It often comes as a 429, which would otherwise be retried.
const OUT_OF_MONEY: &[&str] = &[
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
    "free allocated quota",
    "freetieronly",
];

/// OpenAI means an empty balance by this code, and Alibaba a limit on tokens per minute.
const INSUFFICIENT_QUOTA: &[&str] = &["insufficient_quota"];

/// Signs that an error is Alibaba's, also where a gateway passes it on.
const FROM_ALIBABA: &[&str] = &["model-studio", "allocated quota"];

/// Providers share no code for a prompt that is too long. Their words for it name one of these
/// things, and say that there is [too much](TOO_MUCH) of it.
const PROMPT: &[&str] = &[
    "prompt",
    "context length",
    "context_length",
    "context window",
    "context_window",
    "context size",
    "context_size",
    "context limit",
    "input length",
    "input token",
    "input is",
    "model token limit",
    "length of the messages",
    "max_seq_len",
    "上下文",
    "输入长度",
];

const TOO_MUCH: &[&str] = &[
    "exceed",
    "too long",
    "too large",
    "maximum",
    "longer than",
    "greater than",
    "less than",
    "range of",
    "reduce",
    "超",
    "过长",
];

/// Signs of an error that folding mends, although it names no length.
const FOLDABLE: &[&str] = &["request_too_large", "repetitive tool calls"];

/// GLM's code for a prompt that is too long. Its wording differs by region.
const GLM_OVERFLOW: &str = "1261";

/// Signs of OpenAI's 400 for a reply that used up its `max_tokens` before it had said anything.
const OUTPUT_LIMIT_REACHED: &[&str] = &["output limit was reached"];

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
    quirks: Quirks,
) -> ModelError {
    let mut error = ProviderError::parse(Some(status.as_u16()), body);
    error.quota_means_rate |= quirks.has(Quirk::QuotaMeansRate);
    error.classify(should_retry)
}

/// Whether an error only says that the reply was cut off.
pub(super) fn is_cut_reply(body: &Value) -> bool {
    ProviderError::parse(None, body).says(OUTPUT_LIMIT_REACHED)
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
    /// The provider's own code for it.
    code: String,
    /// Whether the provider means throttling by [`INSUFFICIENT_QUOTA`].
    quota_means_rate: bool,
    retry_after: Option<Duration>,
}

impl ProviderError {
    fn parse(status: Option<u16>, body: &Value) -> Self {
        // Gemini wraps its error in a list.
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").unwrap_or(body);
        let message = json::text(error.get("message").unwrap_or(error));
        let searchable = error.to_string().to_lowercase();
        Self {
            status: status.or(status_in_code(error)),
            message: text::head(message.trim(), MAX_MESSAGE_CHARS).into(),
            code: json::text(&error["code"]).into(),
            quota_means_rate: FROM_ALIBABA.iter().any(|sign| searchable.contains(sign)),
            retry_after: backoff::retry_after_in(error),
            searchable,
        }
    }

    fn kind(&self, should_retry: Option<bool>) -> ErrorKind {
        // The first three would recur, whatever the status and the provider say.
        if self.is_out_of_money() {
            ErrorKind::Exhausted
        } else if self.is_overflow() {
            ErrorKind::Overflow
        } else if self.says(NO_TOOLS) || !(self.seems_transient() || should_retry == Some(true)) {
            ErrorKind::Fatal
        } else if should_retry == Some(false) {
            ErrorKind::Exhausted
        } else if self.is_throttled() {
            ErrorKind::Throttled
        } else {
            ErrorKind::Outage
        }
    }

    fn classify(&self, should_retry: Option<bool>) -> ModelError {
        let mut message = match self.status {
            Some(status) => format!("HTTP {status}: {}", self.message),
            None => self.message.clone(),
        };
        if let Some(fix) = self.fix() {
            message += &format!("; {fix}");
        }
        ModelError {
            retry_after: self.retry_after,
            ..ModelError::new(self.kind(should_retry), message)
        }
    }

    /// What the user should do about it, if that is known.
    fn fix(&self) -> Option<String> {
        if self.is_out_of_money() {
            return Some("top up the account".into());
        }
        if self.is_overflow() {
            return None;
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
        if self.quota_means_rate && self.says(INSUFFICIENT_QUOTA) {
            return true;
        }
        match self.status {
            Some(status) => status == 429,
            None => self.says(&["rate_limit"]),
        }
    }

    fn is_overflow(&self) -> bool {
        // A limit on tokens per minute, or a gateway's timeout, can be worded like an overflow.
        if self.is_throttled() || matches!(self.status, Some(401 | 403 | 408 | 502..)) {
            return false;
        }
        self.status == Some(413)
            || self.code == GLM_OVERFLOW
            || self.says(FOLDABLE)
            || (self.says(PROMPT) && self.says(TOO_MUCH))
    }

    fn is_out_of_money(&self) -> bool {
        self.status == Some(402)
            || self.says(OUT_OF_MONEY)
            || (self.says(INSUFFICIENT_QUOTA) && !self.quota_means_rate)
    }

    fn seems_transient(&self) -> bool {
        if self.is_throttled() {
            return true;
        }
        match self.status {
            Some(status) => matches!(status, 408 | 409 | 500..),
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
