//! Keeps rules and templates from reading a result that was cut.
//!
//! A count, a sum or a search over the start of a result would be wrong without showing it. So a
//! call whose result was cut has `cut` in place of `result`, and whatever reads the result fails.
//! The rest of the call, and all other calls, can be read as ever.

use cel::ExecutionError;
use minijinja::value::Serde;
use minijinja::{Error, ErrorKind};
use serde_json::Value;

use crate::json::Object;

/// Why a rule or template that reads such a result fails.
pub(super) const CAUSE: &str = "the result was cut at `max_rows`, 8 MiB or 500,000 values, \
    so it is not whole; have the tool count, sum or limit it, or raise `max_rows`";

/// Says whether a rule failed for want of a cut result. `variables` are the values that it read.
pub(super) fn explains(error: &ExecutionError, mut variables: impl Iterator<Item = Value>) -> bool {
    match error {
        // Where a rule may name `result`, only a cut one is missing.
        ExecutionError::UndeclaredReference(name) => name.as_str() == "result",
        ExecutionError::NoSuchKey(name) if name.as_str() == "result" => {
            variables.any(|value| has_cut_call(&value))
        }
        _ => false,
    }
}

/// Converts a variable for a template, with an error as the result of each call that was cut.
///
/// A result that was merely missing would pass for an empty one in `{% if call.result %}`.
pub(super) fn for_template(value: &Value) -> minijinja::Value {
    match value {
        Value::Array(items) if has_cut_call(value) => items.iter().map(for_template).collect(),
        Value::Object(fields) if has_cut_call(value) => {
            let mut pairs = Vec::new();
            for (name, field) in fields {
                pairs.push((name.as_str(), for_template(field)));
            }
            if is_cut_call(fields) {
                pairs.push((
                    "result",
                    Error::new(ErrorKind::InvalidOperation, CAUSE).into(),
                ));
            }
            minijinja::Value::from_pairs(pairs)
        }
        whole => Serde(whole).into(),
    }
}

/// A name under `[define]` may hold a call at any depth.
fn has_cut_call(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_cut_call),
        Value::Object(fields) => is_cut_call(fields) || fields.values().any(has_cut_call),
        _ => false,
    }
}

fn is_cut_call(fields: &Object) -> bool {
    fields.contains_key("cut") && fields.contains_key("tool") && !fields.contains_key("result")
}
