//! JSON Schemas, compiled once.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::text;

/// A valid JSON Schema.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "crate::json::Object")]
pub struct Schema {
    source: Arc<Value>,
    validator: Arc<jsonschema::Validator>,
}

impl Schema {
    /// Compiles a schema, or says what is wrong with it.
    pub fn new(source: Value) -> Result<Self, String> {
        let validator = jsonschema::validator_for(&source).map_err(|error| {
            format!(
                "not a valid JSON Schema at `{}`: {error}",
                error.instance_path()
            )
        })?;
        Ok(Self {
            source: source.into(),
            validator: validator.into(),
        })
    }

    /// The schema as written.
    pub fn source(&self) -> &Arc<Value> {
        &self.source
    }

    /// The names under `properties`.
    pub fn properties(&self) -> impl Iterator<Item = &str> {
        self.source["properties"]
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys().map(String::as_str))
    }

    /// This schema as a model must meet it: without the `hidden` properties, and closed unless it says otherwise.
    pub(crate) fn for_arguments(&self, hidden: &[&str]) -> Result<Self, String> {
        let mut schema = self.source.as_object().cloned().unwrap_or_default();
        if schema.entry("type").or_insert("object".into()) != "object" {
            return Err(
                "arguments must be an object: write `type = \"object\"` and list them under `properties`".into()
            );
        }
        if let Value::Object(properties) =
            schema.entry("properties").or_insert(serde_json::json!({}))
        {
            properties.retain(|name, _| !hidden.contains(&name.as_str()));
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| !hidden.iter().any(|hidden| name == hidden));
        }
        if !schema.contains_key("additionalProperties")
            && !schema.contains_key("unevaluatedProperties")
        {
            // `additionalProperties` cannot see the names that a subschema brings in.
            let composed = ["allOf", "anyOf", "oneOf", "$ref", "if"]
                .iter()
                .any(|key| schema.contains_key(*key));
            schema.insert(
                if composed {
                    "unevaluatedProperties"
                } else {
                    "additionalProperties"
                }
                .into(),
                false.into(),
            );
        }
        Self::new(schema.into())
    }

    /// Checks a value. The error names each field at fault.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        if self.validator.is_valid(value) {
            return Ok(());
        }
        let faults = self.validator.iter_errors(value).take(5).map(|error| {
            let (path, fault) = (error.instance_path().to_string(), error.to_string());
            match path.strip_prefix('/') {
                Some(field) => format!("`{field}`: {}", text::head(&fault, 300)),
                None => text::head(&fault, 300).to_owned(),
            }
        });
        Err(faults.collect::<Vec<_>>().join("; "))
    }
}

impl TryFrom<crate::json::Object> for Schema {
    type Error = String;

    fn try_from(source: crate::json::Object) -> Result<Self, String> {
        let source = source.into();
        slip(&source).map_or_else(|| Self::new(source), Err)
    }
}

/// The keywords that restrict a value. A validator passes over one that is misspelt.
const KEYWORDS: &str = "type enum const required properties additionalProperties items minimum maximum exclusiveMinimum \
    exclusiveMaximum multipleOf minLength maxLength pattern minItems maxItems uniqueItems";

/// A typing error in a schema that a person wrote.
fn slip(schema: &Value) -> Option<String> {
    let properties = || schema["properties"].as_object().into_iter().flatten();
    let keywords = schema
        .as_object()?
        .keys()
        .filter_map(|key| Some((key.as_str(), text::misspelt(key, KEYWORDS.split(' '))?)));
    let required = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let required = required.filter_map(|name| {
        Some((
            name,
            text::misspelt(name, properties().map(|(name, _)| name.as_str()))?,
        ))
    });
    let own = keywords
        .chain(required)
        .next()
        .map(|(name, meant)| format!("the schema has `{name}`; did you mean `{meant}`?"));
    own.or_else(|| {
        properties()
            .map(|(_, part)| part)
            .chain([&schema["items"]])
            .find_map(slip)
    })
}

impl schemars::JsonSchema for Schema {
    fn schema_name() -> Cow<'static, str> {
        "JsonSchema".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "object" })
    }
}
