//! Takes personal data out of a text or a result for good.

use serde_json::Value;

use super::find::{Found, find};
use super::kind::Kind;

/// Replaces each value of these kinds by a note such as `[card removed]`, so that a reader still
/// knows that one was given.
pub fn remove(text: &mut String, kinds: &[Kind]) {
    let all = find(text, kinds);
    if !all.is_empty() {
        *text = without(text, &all, 0);
    }
}

/// The same for every text and number of a result.
pub fn remove_from_value(value: &mut Value, kinds: &[Kind]) {
    if !kinds.is_empty() {
        remove_under("", value, kinds);
    }
}

fn remove_under(key: &str, value: &mut Value, kinds: &[Kind]) {
    match value {
        Value::Array(items) => {
            for item in items {
                remove_under(key, item, kinds);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                remove_under(key, field, kinds);
            }
        }
        Value::String(_) | Value::Number(_) => {
            // A key such as `order_id` says what its value is, as a label in a sentence does.
            let label = format!("\"{key}\":\"");
            let labelled = label.clone() + &crate::json::text(value);
            let mut all = find(&labelled, kinds);
            all.retain(|found| found.place.start >= label.len());
            if !all.is_empty() {
                *value = without(&labelled, &all, label.len()).into();
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}

/// A text from the byte `from` on, with a note in place of each of these values.
fn without(text: &str, values: &[Found], mut from: usize) -> String {
    let mut kept = String::with_capacity(text.len());
    for found in values {
        kept += &text[from..found.place.start];
        kept.extend(["[", found.kind.label(), " removed]"]);
        from = found.place.end;
    }
    kept + &text[from..]
}
