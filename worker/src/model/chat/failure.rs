//! Sorts a provider's errors into those worth another attempt and those that someone must mend.

use reach_shared::{json, text};
use serde_json::Value;

use crate::model::ModelError;

/// An empty balance often comes as a 429, which would otherwise be retried.
const OUT_OF_MONEY: [&str; 8] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
    "arrearage",
    "insufficient balance",
    "exceeded_current_quota",
    "余额不足",
];

/// Providers share no code for a prompt that is too long.
const OVERFLOW: [&str; 10] = [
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
];

/// `table` is where the topology declares the model. `status` is absent for an error inside a 200.
pub(in crate::model) fn sort(status: Option<u16>, body: &Value, table: &str) -> ModelError {
    let error = body.get("error").unwrap_or(body);
    let said = json::text(error.get("message").unwrap_or(error));
    let status =
        status.or_else(|| u16::try_from(error["code"].as_u64()?).ok().filter(|code| (400..600).contains(code)));
    let everything = error.to_string().to_lowercase();
    let out_of_money = status == Some(402) || OUT_OF_MONEY.iter().any(|sign| everything.contains(sign));
    let overflowed = status != Some(429) && OVERFLOW.iter().any(|sign| everything.contains(sign));
    let (retryable, fix) = match status {
        _ if overflowed => (false, String::new()),
        _ if out_of_money => (false, "; top up the account".into()),
        Some(401 | 403) => {
            (false, format!("; set `api_key` in [{table}], or the variable that it names, to a valid key"))
        }
        Some(300..=399 | 404 | 405) => (false, format!("; check `base_url` and `model` in [{table}]")),
        Some(408 | 409 | 429 | 500..) => (true, String::new()),
        None => (!everything.contains("invalid_request"), String::new()),
        Some(_) => (false, String::new()),
    };
    let heading = status.map(|status| format!("HTTP {status}: ")).unwrap_or_default();
    let message = format!("{heading}{}{fix}", text::head(said.trim(), 500));
    ModelError { message, retryable, throttled: status == Some(429), overflowed, retry_after: None }
}
