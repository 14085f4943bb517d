//! The form in which a run keeps the results of its calls.
//!
//! As a tree of values, a tool's result takes ten times the memory of its text, and would be
//! written out again for the prompt of every later step. So it is kept as text, and parsed only
//! when something looks inside it.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// A JSON value kept as its text. It is serialised as the value that it stands for.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Compact {
    /// A string, without quotes or escapes.
    Text(String),
    /// Anything but a string, as JSON.
    Json(Box<RawValue>),
}

impl Compact {
    /// A string as it is, anything else as JSON.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Json(json) => json.get(),
        }
    }

    /// Parses the text into a tree.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::Json(json) => json
                .get()
                .parse()
                .expect("it was written from a value within the limit of nesting"),
        }
    }
}

impl From<Value> for Compact {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self::Text(text),
            other => Self::Json(to_raw_value(&other).expect("every value can be written")),
        }
    }
}

impl Default for Compact {
    fn default() -> Self {
        Value::Null.into()
    }
}

/// The order of keys does not count.
impl PartialEq for Compact {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Json(a), Self::Json(b)) => {
                if a.get() == b.get() {
                    return true;
                }
                // Reordering keys keeps the length, so most unequal values need no parsing.
                a.get().len() == b.get().len() && self.to_value() == other.to_value()
            }
            _ => false,
        }
    }
}

impl<'de> Deserialize<'de> for Compact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        if !json.get().starts_with('"') {
            return Ok(Self::Json(json));
        }
        let text = serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?;
        Ok(Self::Text(text))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_is_stored_as_the_value_that_it_stands_for() {
        for value in [
            json!("a \"b\""),
            json!("5"),
            json!(5),
            json!(null),
            json!({"b": [1.5], "a": "已"}),
        ] {
            let stored = serde_json::to_string(&Compact::from(value.clone())).unwrap();
            assert_eq!(stored, value.to_string());
            assert_eq!(
                serde_json::from_str::<Compact>(&stored).unwrap().to_value(),
                value
            );
        }
        assert_eq!(
            Compact::from(json!({"a": 1, "b": 2})),
            json!({"b": 2, "a": 1}).into()
        );
        assert_ne!(Compact::from(json!("5")), json!(5).into());
    }
}
