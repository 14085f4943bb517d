//! Finds the [long numbers](crate::long_number) of a value that stand where its schema asks for a
//! number. Elsewhere the same digits are a text, and stay one.

use serde_json::Value;

use crate::long_number;

/// Returns the value with each such number replaced, or `None` if it has no long number at all.
pub(super) fn replace(schema: &Value, value: &Value, with: fn(&str) -> Value) -> Option<Value> {
    if !long_number::occurs_in(value) {
        return None;
    }
    let mut replaced = value.clone();
    let walk = Walk { root: schema, with };
    walk.visit(vec![schema], &mut replaced);
    Some(replaced)
}

struct Walk<'a> {
    /// The whole schema, into which each `$ref` points.
    root: &'a Value,
    with: fn(&str) -> Value,
}

impl<'a> Walk<'a> {
    /// `schemas` are those that describe this part of the value.
    fn visit(&self, schemas: Vec<&'a Value>, value: &mut Value) {
        let schemas = self.with_subschemas(schemas);
        match value {
            Value::String(text) if long_number::is_long(text) => {
                let allows = |name| schemas.iter().any(|schema| has_type(schema, name));
                let is_whole = !text.contains('.');
                if (allows("number") || (is_whole && allows("integer"))) && !allows("string") {
                    *value = (self.with)(text);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let inner = schemas.iter().filter_map(|schema| of_item(schema, index));
                    self.visit(inner.collect(), item);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    let inner = schemas.iter().filter_map(|schema| of_field(schema, name));
                    self.visit(inner.collect(), field);
                }
            }
            _ => {}
        }
    }

    /// Adds the schemas that these refer to or are made of. Each is added once, so a circle ends.
    fn with_subschemas(&self, mut schemas: Vec<&'a Value>) -> Vec<&'a Value> {
        let mut next = 0;
        while let Some(&schema) = schemas.get(next) {
            next += 1;
            let mut found = Vec::new();
            if let Some(reference) = schema["$ref"].as_str() {
                found.extend(self.root.pointer(reference.trim_start_matches('#')));
            }
            for keyword in ["allOf", "anyOf", "oneOf"] {
                found.extend(schema[keyword].as_array().into_iter().flatten());
            }
            for subschema in found {
                if !schemas.iter().any(|known| std::ptr::eq(*known, subschema)) {
                    schemas.push(subschema);
                }
            }
        }
        schemas
    }
}

/// Whether a schema lists this among its types.
pub(super) fn has_type(schema: &Value, name: &str) -> bool {
    match &schema["type"] {
        Value::Array(types) => types.iter().any(|known| known == name),
        single => single == name,
    }
}

fn of_item(schema: &Value, index: usize) -> Option<&Value> {
    schema["prefixItems"].get(index).or(schema.get("items"))
}

fn of_field<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    let listed = schema["properties"].get(name);
    listed.or(schema.get("additionalProperties"))
}
