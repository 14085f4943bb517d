//! Small operations on JSON values.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

pub type Object = serde_json::Map<String, Value>;

/// serde_json reads 128 levels, and a stored value sits a few levels inside its event.
pub const MAX_DEPTH: usize = 64;

pub fn too_deep(value: &Value) -> bool {
    fn deeper(value: &Value, room: usize) -> bool {
        match value {
            Value::Array(items) => room == 0 || items.iter().any(|item| deeper(item, room - 1)),
            Value::Object(fields) => {
                room == 0 || fields.values().any(|field| deeper(field, room - 1))
            }
            _ => false,
        }
    }
    deeper(value, MAX_DEPTH)
}

/// Reads JSON from outside. A whole number of over 64 bits is an id, and becomes a string so that it keeps its digits.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    let value = text.parse()?;
    fn is_rounded(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(is_rounded),
            Value::Object(fields) => fields.values().any(is_rounded),
            _ => {
                value.is_f64()
                    && value
                        .as_f64()
                        .is_some_and(|float| float.abs() >= i64::MAX as f64)
            }
        }
    }
    fn exact(raw: &RawValue) -> serde_json::Result<Value> {
        match raw.get().as_bytes() {
            [b'[', ..] => serde_json::from_str::<Vec<_>>(raw.get())?
                .into_iter()
                .map(exact)
                .collect(),
            [b'{', ..] => serde_json::from_str::<IndexMap<String, _>>(raw.get())?
                .into_iter()
                .map(|(key, raw)| Ok((key, exact(raw)?)))
                .collect(),
            _ => raw.get().parse().map(|leaf| {
                if is_rounded(&leaf) && !raw.get().contains(['.', 'e', 'E']) {
                    raw.get().into()
                } else {
                    leaf
                }
            }),
        }
    }
    if is_rounded(&value) {
        exact(serde_json::from_str(text)?)
    } else {
        Ok(value)
    }
}

/// A string as it is, anything else as JSON.
pub fn text(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

/// An object with each value as its text, which is how a command line names it.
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

/// The one spelling that equal values share: keys are sorted, and `5.0` is `5`.
pub fn canonical(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(fields) => {
            let mut fields: Object = fields
                .iter()
                .map(|(key, field)| (key.clone(), canonical(field)))
                .collect();
            fields.sort_keys();
            fields.into()
        }
        Value::Number(number) if number.is_f64() => match number.as_f64() {
            Some(float) if float.fract() == 0.0 && float.abs() < 9e15 => (float as i64).into(),
            _ => value.clone(),
        },
        _ => value.clone(),
    }
}

/// Whether two values have the same [`canonical`] spelling.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        (Value::Number(_), Value::Number(_)) => canonical(a) == canonical(b),
        _ => a == b,
    }
}

/// A short, stable name for a value that does not reveal it.
pub fn digest(value: &Value) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(canonical(value).to_string())[..12]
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
}
