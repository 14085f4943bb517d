//! Small operations on JSON values: reading them without losing digits, and comparing them.
//!
//! There are two kinds of sameness. [`same`] and [`canonical`] ignore only spelling, such as the
//! order of keys. [`same_ids`] and [`ids_as_text`] also take `42` and `"42"` for one value, because
//! hosts, models and services disagree on whether an id is a number or a text.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

/// A JSON object. It keeps its keys in the order in which they were added.
pub type Object = serde_json::Map<String, Value>;

/// The most levels that a stored value may have.
///
/// serde_json reads 128 levels, and a stored value sits a few levels inside its event.
pub const MAX_DEPTH: usize = 64;

/// Below this size a float holds every whole number exactly.
const EXACT_FLOATS_BELOW: f64 = 9e15;

/// How many bytes of the SHA-256 a [`digest`] keeps.
const DIGEST_BYTES: usize = 12;

/// Whether a value has more than [`MAX_DEPTH`] levels.
pub fn too_deep(value: &Value) -> bool {
    is_deeper_than(value, MAX_DEPTH)
}

fn is_deeper_than(value: &Value, levels: usize) -> bool {
    let is_too_deep = |inner| is_deeper_than(inner, levels - 1);
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(is_too_deep),
        Value::Object(fields) => levels == 0 || fields.values().any(is_too_deep),
        _ => false,
    }
}

/// Reads JSON from outside.
///
/// A whole number of over 64 bits is an id, and becomes a string so that it keeps its digits.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    let value = text.parse()?;
    // Such numbers are rare, so only a text that has one is read again in the slow way.
    if has_huge_float(&value) {
        parse_keeping_digits(serde_json::from_str(text)?)
    } else {
        Ok(value)
    }
}

/// Whether a value has a float so large that it may be a whole number that serde_json rounded.
fn has_huge_float(value: &Value) -> bool {
    let is_huge = |float: f64| float.abs() >= i64::MAX as f64;
    match value {
        Value::Array(items) => items.iter().any(has_huge_float),
        Value::Object(fields) => fields.values().any(has_huge_float),
        _ => value.is_f64() && value.as_f64().is_some_and(is_huge),
    }
}

fn parse_keeping_digits(raw: &RawValue) -> serde_json::Result<Value> {
    let text = raw.get();
    if text.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text)?;
        return items.into_iter().map(parse_keeping_digits).collect();
    }
    if text.starts_with('{') {
        let fields: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
        return fields
            .into_iter()
            .map(|(key, field)| Ok((key, parse_keeping_digits(field)?)))
            .collect();
    }
    let leaf = text.parse()?;
    let is_written_whole = !text.contains(['.', 'e', 'E']);
    if is_written_whole && has_huge_float(&leaf) {
        Ok(text.into())
    } else {
        Ok(leaf)
    }
}

/// Whether a value of a context is null or an empty text, as one is that comes from a variable which
/// the host had not set.
pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

/// A string as it is, and anything else as JSON.
pub fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => Cow::Borrowed(text),
        other => Cow::Owned(other.to_string()),
    }
}

/// An object with each value as its [`text`], which is how a command line names it.
pub fn as_texts(fields: &Object) -> Object {
    fields
        .iter()
        .map(|(key, value)| (key.clone(), text(value).into()))
        .collect()
}

/// Every string, number and boolean in a value.
pub fn leaves(value: &Value) -> Box<dyn Iterator<Item = &Value> + '_> {
    match value {
        Value::Null => Box::new(std::iter::empty()),
        Value::Array(items) => Box::new(items.iter().flat_map(leaves)),
        Value::Object(fields) => Box::new(fields.values().flat_map(leaves)),
        leaf => Box::new(std::iter::once(leaf)),
    }
}

/// The whole number that a float stands for, if it has no fraction and cannot have been rounded.
pub(crate) fn whole_number(float: f64) -> Option<i64> {
    if float.fract() == 0.0 && float.abs() < EXACT_FLOATS_BELOW {
        Some(float as i64)
    } else {
        None
    }
}

/// The one spelling that equal values share: keys are sorted, and `5.0` is `5`.
pub fn canonical(value: &Value) -> Value {
    respell(value, canonical_leaf)
}

/// The [`canonical`] spelling, with every whole number as its text: `42` and `42.0` are `"42"`.
///
/// It is for comparing and for keys. What is sent or shown stays as it came.
pub fn ids_as_text(value: &Value) -> Value {
    respell(value, leaf_as_id)
}

/// Copies a value with its keys sorted, and with each leaf in the spelling that `spell` gives it.
fn respell(value: &Value, spell: fn(&Value) -> Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| respell(item, spell)).collect(),
        Value::Object(fields) => {
            let mut fields: Object = fields
                .iter()
                .map(|(key, field)| (key.clone(), respell(field, spell)))
                .collect();
            fields.sort_keys();
            fields.into()
        }
        leaf => spell(leaf),
    }
}

fn canonical_leaf(leaf: &Value) -> Value {
    if leaf.is_f64()
        && let Some(whole) = leaf.as_f64().and_then(whole_number)
    {
        return whole.into();
    }
    leaf.clone()
}

fn leaf_as_id(leaf: &Value) -> Value {
    match canonical_leaf(leaf) {
        Value::Number(number) if !number.is_f64() => number.to_string().into(),
        other => other,
    }
}

/// Whether two values have the same [`canonical`] spelling.
pub fn same(a: &Value, b: &Value) -> bool {
    same_by(a, b, same_leaves)
}

/// Like [`same`], but a whole number also equals the text that spells exactly it.
///
/// So `42` is `"42"`, and is neither `"042"` nor `"42.0"`.
pub fn same_ids(a: &Value, b: &Value) -> bool {
    same_by(a, b, |a, b| match (a, b) {
        (Value::Number(_), Value::String(_)) => leaf_as_id(a) == *b,
        (Value::String(_), Value::Number(_)) => *a == leaf_as_id(b),
        _ => same_leaves(a, b),
    })
}

/// Compares two values without copying them, and leaves it to `same_leaf` which leaves are equal.
fn same_by(a: &Value, b: &Value, same_leaf: fn(&Value, &Value) -> bool) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_by(a, b, same_leaf))
        }
        (Value::Object(a), Value::Object(b)) => {
            let is_in_b = |(key, a)| b.get(key).is_some_and(|b| same_by(a, b, same_leaf));
            a.len() == b.len() && a.iter().all(is_in_b)
        }
        _ => same_leaf(a, b),
    }
}

fn same_leaves(a: &Value, b: &Value) -> bool {
    if a.is_number() && b.is_number() {
        canonical_leaf(a) == canonical_leaf(b)
    } else {
        a == b
    }
}

/// A short, stable name for a value that does not reveal it.
pub fn digest(value: &Value) -> String {
    let hash = Sha256::digest(canonical(value).to_string());
    hash[..DIGEST_BYTES]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn key_order_and_number_spelling_do_not_make_values_differ() {
        assert!(same(
            &json!({"a": 5, "b": [1.0]}),
            &json!({"b": [1], "a": 5.0})
        ));
        assert!(!same(&json!({"a": 5}), &json!({"a": "5"})));
        assert!(!same(
            &json!(9007199254740993_u64),
            &json!(9007199254740992_u64)
        ));
    }

    #[test]
    fn as_ids_a_whole_number_equals_only_the_text_that_spells_it() {
        for (a, b, expected) in [
            (json!(42), json!("42"), true),
            (json!(42.0), json!("42"), true),
            (json!(42.0), json!(42), true),
            (json!(-7), json!("-7"), true),
            (json!(u64::MAX), json!("18446744073709551615"), true),
            (
                json!({"a": [1], "b": 2}),
                json!({"b": "2", "a": ["1"]}),
                true,
            ),
            (json!(42), json!("042"), false),
            (json!(42), json!("42.0"), false),
            (json!(4.5), json!("4.5"), false),
            (json!(true), json!("true"), false),
        ] {
            assert_eq!(same_ids(&a, &b), expected, "{a} and {b}");
            assert_eq!(same_ids(&b, &a), expected, "{b} and {a}");
            let same_text = digest(&ids_as_text(&a)) == digest(&ids_as_text(&b));
            assert_eq!(same_text, expected, "{a} and {b}");
        }
    }
}
