//! A JSON value kept as its text. As a tree, a tool's result takes ten times the memory, and is written out again for
//! every later step's prompt.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Compact {
    Text(String),
    /// Anything but a string.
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
                a.get() == b.get()
                    || (a.get().len() == b.get().len() && self.to_value() == other.to_value())
            }
            _ => false,
        }
    }
}

impl<'de> Deserialize<'de> for Compact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        match json.get().starts_with('"') {
            true => serde_json::from_str(json.get())
                .map(Self::Text)
                .map_err(serde::de::Error::custom),
            false => Ok(Self::Json(json)),
        }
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
