//! Reads the text of a model's reply. Every error here is worded for the model.

use reach_shared::json;
use serde_json::Value;

/// What a model is told when its reply reached the length limit.
pub(crate) const CUT_OFF: &str = "Your reply was cut off at the length limit. Give a shorter one.";

/// Reads JSON that a model may have put in a code fence.
pub(crate) fn parse_json(text: &str) -> Result<Value, String> {
    let value = json::parse(without_fence(text)).map_err(|error| error.to_string())?;
    if json::too_deep(&value) {
        return Err("it nests too deeply".into());
    }
    Ok(value)
}

fn without_fence(text: &str) -> &str {
    let text = text.trim();
    if let Some(rest) = text.strip_prefix("```")
        && let Some(inner) = rest.strip_suffix("```")
    {
        return inner.trim_start_matches("json");
    }
    text
}

/// Returns what the judge's reply says is missing, or `None` if it accepts the answer. Anything
/// but a clear yes counts as no.
pub(crate) fn judged_missing(reply: &str) -> Option<String> {
    let verdict = parse_json(reply).unwrap_or_default();
    if verdict["done"] == true {
        return None;
    }
    match verdict["missing"].as_str() {
        Some(missing) if !missing.is_empty() => Some(missing.to_owned()),
        _ => Some("the results do not bear the answer out".to_owned()),
    }
}
