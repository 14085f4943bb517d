//! JSON Schemas, compiled once.
//!
//! They describe a tool's arguments and a worker's `output`. One that a person wrote in the
//! topology is also searched for typing errors, which a validator would pass over.

use std::borrow::Cow;
use std::sync::Arc;

use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::json::Object;
use crate::topology::number_places;
use crate::{long_number, text};

/// How many of a value's faults an error names.
const MOST_FAULTS: usize = 5;

/// A validator's message quotes the value, which can be long.
const FAULT_CHARS: usize = 300;

/// The keywords that restrict a value. A validator passes over one that is misspelt.
const KEYWORDS: [&str; 18] = [
    "type",
    "enum",
    "const",
    "required",
    "properties",
    "additionalProperties",
    "items",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "minItems",
    "maxItems",
    "uniqueItems",
];

/// A valid JSON Schema. Cloning it is cheap.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Object")]
pub struct Schema {
    source: Arc<Value>,
    validator: Arc<jsonschema::Validator>,
}

impl Schema {
    /// Compiles a schema, or says what is wrong with it.
    pub fn new(source: Value) -> Result<Self, String> {
        let validator = jsonschema::validator_for(&source).map_err(|error| {
            let place = error.instance_path();
            format!("not a valid JSON Schema at `{place}`: {error}")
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
        property_names(&self.source)
    }

    /// This schema as a model must meet it.
    ///
    /// That is without the `hidden` properties, and closed to other names unless it says otherwise.
    pub(crate) fn for_arguments(&self, hidden: &[&str]) -> Result<Self, String> {
        let mut schema = self.source.as_object().cloned().unwrap_or_default();
        if schema.entry("type").or_insert("object".into()) != "object" {
            let message = "arguments must be an object: \
                write `type = \"object\"` and list them under `properties`";
            return Err(message.into());
        }
        if let Value::Object(properties) = schema.entry("properties").or_insert(json!({})) {
            properties.retain(|name, _| !hidden.contains(&name.as_str()));
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| !hidden.iter().any(|hidden| name == hidden));
        }
        close(&mut schema);
        Self::new(schema.into())
    }

    /// Marks each long number that stands where this schema asks for a number, so that it is sent
    /// as one. Returns `None` for a value without long numbers.
    pub fn mark_long_numbers(&self, value: &Value) -> Option<Value> {
        number_places::replace(&self.source, value, long_number::mark)
    }

    /// Checks a value. The error names each field at fault.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        if self.validator.is_valid(value) {
            return Ok(());
        }
        let with_floats = number_places::replace(&self.source, value, stand_in);
        let value = with_floats.as_ref().unwrap_or(value);
        if self.validator.is_valid(value) {
            return Ok(());
        }
        let mut faults = Vec::new();
        for error in self.validator.iter_errors(value).take(MOST_FAULTS) {
            let message = error.to_string();
            let message = text::head(&message, FAULT_CHARS);
            match error.instance_path().to_string().strip_prefix('/') {
                Some(field) => faults.push(format!("`{field}`: {message}")),
                None => faults.push(message.to_owned()),
            }
        }
        Err(faults.join("; "))
    }
}

impl TryFrom<Object> for Schema {
    type Error = String;

    fn try_from(source: Object) -> Result<Self, String> {
        let source = source.into();
        check_spelling(&source)?;
        Self::new(source)
    }
}

impl schemars::JsonSchema for Schema {
    fn schema_name() -> Cow<'static, str> {
        "JsonSchema".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "object" })
    }
}

/// Returns the JSON Schema of a Rust type in one piece, and without the type's name.
pub fn of_type<T: schemars::JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// The float that a validator checks in the place of a long number.
fn stand_in(digits: &str) -> Value {
    long_number::nearest_float(digits).map_or_else(|| digits.into(), Value::Number)
}

fn property_names(schema: &Value) -> impl Iterator<Item = &str> + Clone {
    let properties = schema["properties"].as_object().map(Object::keys);
    properties.into_iter().flatten().map(String::as_str)
}

/// Makes a schema refuse the names that it does not list, unless it says what to do with them.
fn close(schema: &mut Object) {
    let has_any = |keywords: &[&str]| keywords.iter().any(|key| schema.contains_key(*key));
    if has_any(&["additionalProperties", "unevaluatedProperties"]) {
        return;
    }
    // `additionalProperties` cannot see the names that a subschema brings in.
    let keyword = if has_any(&["allOf", "anyOf", "oneOf", "$ref", "if"]) {
        "unevaluatedProperties"
    } else {
        "additionalProperties"
    };
    schema.insert(keyword.into(), false.into());
}

/// Looks for a keyword or a required name that is one slip away from a real one.
fn check_spelling(schema: &Value) -> Result<(), String> {
    let Some(keywords) = schema.as_object() else {
        return Ok(());
    };
    let slip = |name, meant| format!("the schema has `{name}`; did you mean `{meant}`?");
    for keyword in keywords.keys() {
        if let Some(meant) = text::misspelt(keyword, KEYWORDS.into_iter()) {
            return Err(slip(keyword.as_str(), meant));
        }
    }
    if let Some(required) = schema["required"].as_array() {
        for name in required.iter().filter_map(Value::as_str) {
            if let Some(meant) = text::misspelt(name, property_names(schema)) {
                return Err(slip(name, meant));
            }
        }
    }
    if let Some(properties) = schema["properties"].as_object() {
        properties.values().try_for_each(check_spelling)?;
    }
    check_spelling(&schema["items"])
}
