//! Small operations on JSON values: reading them without losing digits, and comparing them.
//!
//! There are two kinds of sameness. [`same`] and [`canonical`] ignore only spelling, such as the
//! order of keys. [`same_ids`] and [`ids_as_text`] also take `42` and `"42"` for one value, because
//! hosts, models and services disagree on whether an id is a number or a text.

use std::borrow::Cow;

use serde::de::Error;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::long_number;

/// A JSON object. It keeps its keys in the order in which they were added.
pub type Object = serde_json::Map<String, Value>;

/// The most levels that a stored value may have.
///
/// serde_json reads 128 levels, and a stored value sits a few levels inside its event.
pub const MAX_DEPTH: usize = 64;

/// The most values that are read from one text.
///
/// A value takes up to 200 bytes in memory and may take two as text, so a limit on bytes is none.
pub const MAX_VALUES: usize = 500_000;

/// What is said of a text that has more.
pub const TOO_MANY_VALUES: &str = "it has more than 500,000 JSON values";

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

/// Reads JSON from outside. A [long number](long_number) becomes the string of its digits.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    if end_of_allowed_values(text).is_some() {
        return Err(serde_json::Error::custom(TOO_MANY_VALUES));
    }
    long_number::quote_all(text).parse()
}

/// If a JSON text has more than [`MAX_VALUES`] values, the byte at which those end.
///
/// Every value but the outermost follows a comma or an opening bracket, so those are counted.
pub fn end_of_allowed_values(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    if bytes.len() < MAX_VALUES {
        return None;
    }
    let mut values = 1;
    let mut at = 0;
    while at < bytes.len() {
        match bytes[at] {
            b'"' => {
                at = long_number::end_of_string(bytes, at + 1);
                continue;
            }
            b'[' | b'{' if matches!(bytes.get(at + 1), Some(b']' | b'}')) => {}
            b',' | b'[' | b'{' if values == MAX_VALUES => return Some(at),
            b',' | b'[' | b'{' => values += 1,
            _ => {}
        }
        at += 1;
    }
    None
}

/// Reads a tool's result as [`parse`] does, even if it has half a surrogate pair.
pub fn parse_result(text: &str) -> serde_json::Result<Value> {
    parse(text).or_else(|_| parse(&mend_surrogates(text.into())))
}

/// Replaces each half of a surrogate pair that stands alone in a JSON text by U+FFFD.
///
/// A service leaves one behind when it cuts a text in the middle of an emoji.
pub fn mend_surrogates(mut json: String) -> String {
    const ESCAPE_BYTES: usize = r"\ud83d".len();
    let mut next = 0;
    while let Some(found) = json[next..].find('\\') {
        let start = next + found;
        let end = start + ESCAPE_BYTES;
        next = match (escaped_unit(&json, start), escaped_unit(&json, end)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => end + ESCAPE_BYTES,
            (Some(0xd800..=0xdfff), _) => {
                json.replace_range(start..end, r"\ufffd");
                end
            }
            _ if json[start..].starts_with(r"\\") => start + 2,
            _ => start + 1,
        };
    }
    json
}

/// The UTF-16 unit of the `\uXXXX` that starts at this byte, if one does.
fn escaped_unit(json: &str, start: usize) -> Option<u16> {
    let hex = json.get(start..)?.strip_prefix(r"\u")?.get(..4)?;
    u16::from_str_radix(hex, 16).ok()
}

/// Writes a value as JSON, with each [marked](long_number::marked) long number as a number.
pub fn write(value: &Value) -> String {
    long_number::unquote_marked(value.to_string())
}

/// A string as it is, and anything else as [JSON](write()).
pub fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => Cow::Borrowed(long_number::marked(text).unwrap_or(text)),
        other => Cow::Owned(write(other)),
    }
}

/// Whether a value is null or an empty text, as one is that comes from a variable which is not set.
pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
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
    hex::encode(&hash[..DIGEST_BYTES])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_result_with_half_a_surrogate_pair_is_read() {
        let result = parse_result(r#"["a\ud83d", "\ude00\ud83d\ude00", "\\ud83d"]"#);
        assert_eq!(
            result.unwrap(),
            json!(["a\u{fffd}", "\u{fffd}😀", r"\ud83d"])
        );
    }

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
