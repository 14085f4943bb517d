//! The kinds of block that both requests and replies hold.

use serde_json::{Value, json};

/// A block of text, unless the text is blank, which the API refuses.
pub(super) fn text_block(text: &str) -> Option<Value> {
    if text.trim().is_empty() {
        return None;
    }
    Some(json!({"type": "text", "text": text}))
}

pub(super) fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}
