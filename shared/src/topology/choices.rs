//! `choices`: the values that a model may pick for a property, worked out for one task.
//!
//! A property is meant by its name, wherever it stands in a tool's arguments or a worker's
//! `output`. If it holds a list, each element is limited. [`Choices::narrow`] tells the model, and
//! [`Choices::check`] holds it to that.

use indexmap::IndexMap;
use serde_json::Value;

use crate::topology::expression::rule::{Rule, Variables};
use crate::topology::number_places::has_type;
use crate::{json, text};

/// A longer list is enforced but not shown, since providers refuse schemas with very long ones.
const MOST_SHOWN: usize = 250;

/// How much of a wrong value an error repeats.
const VALUE_CHARS: usize = 100;

/// The keywords whose value is a schema, or a list of schemas.
const SUBSCHEMAS: [&str; 6] = [
    "items",
    "prefixItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "oneOf",
];

/// The keywords whose value is a table of schemas.
const SCHEMA_TABLES: [&str; 3] = ["properties", "$defs", "definitions"];

/// The values that each limited property may have.
#[derive(Debug, Default)]
pub struct Choices(IndexMap<String, Vec<Value>>);

impl Choices {
    /// Evaluates a `choices` table. The error says which rule gave no list, and why.
    pub fn of(rules: &IndexMap<String, Rule>, variables: &dyn Variables) -> Result<Self, String> {
        let mut choices = Self::default();
        for (name, rule) in rules {
            match rule.value(variables) {
                Ok(Value::Array(values)) => choices.0.insert(name.clone(), values),
                Ok(_) => return Err(format!("the `choices` for `{name}` are not a list")),
                Err(cause) => return Err(format!("the `choices` for `{name}` failed: {cause}")),
            };
        }
        Ok(choices)
    }

    /// The schema with an `enum` on each limited property.
    pub fn narrow(&self, schema: &Value) -> Value {
        let mut narrowed = schema.clone();
        for_each_property(&mut narrowed, &mut |name, property| {
            if let Some(values) = self.0.get(name) {
                limit(property, values);
            }
        });
        narrowed
    }

    /// Checks that each limited property has one of its values. Ids compare as text. The error is
    /// worded for the model.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.check(item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    match self.0.get(name) {
                        Some(values) => check_property(name, field, values)?,
                        None => self.check(field)?,
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// The name of every property of a schema, at any depth.
pub(super) fn property_names(schema: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for_each_property(&mut schema.clone(), &mut |name, _| names.push(name.into()));
    names
}

fn for_each_property(schema: &mut Value, visit: &mut impl FnMut(&str, &mut Value)) {
    let keywords = match schema {
        Value::Object(keywords) => keywords,
        Value::Array(schemas) => {
            for schema in schemas {
                for_each_property(schema, visit);
            }
            return;
        }
        _ => return,
    };
    for (keyword, inner) in keywords {
        if SUBSCHEMAS.contains(&keyword.as_str()) {
            for_each_property(inner, visit);
        } else if SCHEMA_TABLES.contains(&keyword.as_str())
            && let Value::Object(table) = inner
        {
            for (name, schema) in table {
                for_each_property(schema, visit);
                if keyword == "properties" {
                    visit(name, schema);
                }
            }
        }
    }
}

/// Writes the values into the schema of one property.
fn limit(property: &mut Value, values: &[Value]) {
    if !property.is_object() || values.len() > MOST_SHOWN {
        return;
    }
    if has_type(property, "array") {
        if property["items"].is_null() {
            property["items"] = json::Object::new().into();
        }
        return limit(&mut property["items"], values);
    }
    let mut shown = Vec::new();
    for value in values {
        let value = in_the_type_of(property, value);
        let own_values = property["enum"].as_array();
        if own_values.is_none_or(|own| own.contains(&value)) && !shown.contains(&value) {
            shown.push(value);
        }
    }
    // Providers refuse an `enum` without values.
    if shown.is_empty() {
        property["description"] = "No value is allowed here at present.".into();
    } else {
        property["enum"] = shown.into();
    }
}

/// An id as the property spells it, since no value could fit `type = "string"` and `enum = [42]`.
fn in_the_type_of(property: &Value, value: &Value) -> Value {
    let takes_text = has_type(property, "string");
    let takes_numbers = has_type(property, "integer") || has_type(property, "number");
    match value {
        Value::Number(_) if takes_text && !takes_numbers => json::ids_as_text(value),
        Value::String(text) if takes_numbers && !takes_text => match json::parse(text) {
            Ok(number) if json::same_ids(&number, value) => number,
            _ => value.clone(),
        },
        _ => value.clone(),
    }
}

fn check_property(name: &str, given: &Value, values: &[Value]) -> Result<(), String> {
    if values.iter().any(|value| json::same_ids(value, given)) {
        return Ok(());
    }
    if let Value::Array(items) = given {
        return items
            .iter()
            .try_for_each(|item| check_property(name, item, values));
    }
    let given = given.to_string();
    let given = text::head(&given, VALUE_CHARS);
    match values.len() {
        0 => Err(format!("`{name}` is {given}, and no value is allowed now")),
        1..=MOST_SHOWN => {
            let allowed = Value::from(values);
            Err(format!("`{name}` is {given}, and must be one of {allowed}"))
        }
        _ => Err(format!("`{name}` is {given}, which is not allowed")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn orders(values: Value) -> Choices {
        let values = values.as_array().unwrap().clone();
        Choices(IndexMap::from([("order".to_owned(), values)]))
    }

    #[test]
    fn a_property_is_narrowed_in_its_own_type() {
        let choices = orders(json!([42, "7", "7"]));
        let cases = [
            (json!({"type": "string"}), "/enum", json!(["42", "7"])),
            (json!({"type": "integer"}), "/enum", json!([42, 7])),
            (json!({"enum": [42, 8]}), "/enum", json!([42])),
            (json!({"type": "array"}), "/items/enum", json!([42, "7"])),
        ];
        for (property, place, expected) in cases {
            let narrowed = choices.narrow(&json!({"properties": {"order": property}}));
            let found = narrowed["properties"]["order"].pointer(place);
            assert_eq!(found, Some(&expected), "{property}");
        }
    }

    #[test]
    fn a_property_is_found_at_any_depth_and_a_definition_is_none() {
        let wish = json!({"properties": {"order": {}}});
        let schema = json!({
            "properties": {"wishes": {"items": {"anyOf": [wish]}}},
            "$defs": {"order": wish},
        });
        let narrowed = orders(json!(["A"])).narrow(&schema);
        let limited = json!({"properties": {"order": {"enum": ["A"]}}});
        assert_eq!(
            narrowed["properties"]["wishes"]["items"]["anyOf"][0],
            limited
        );
        assert_eq!(narrowed["$defs"]["order"], limited);
    }

    #[test]
    fn an_empty_or_very_long_list_is_enforced_without_an_enum() {
        let schema = json!({"properties": {"order": {}}});
        let many: Vec<usize> = (0..=MOST_SHOWN).collect();
        for choices in [orders(json!([])), orders(json!(many))] {
            assert!(choices.narrow(&schema)["properties"]["order"]["enum"].is_null());
            assert!(choices.check(&json!({"order": -1})).is_err());
        }
    }

    #[test]
    fn only_listed_values_pass() {
        let choices = orders(json!(["A-1", 42]));
        let allowed = [
            json!({}),
            json!({"order": "42"}),
            json!({"order": ["A-1", 42]}),
        ];
        for value in allowed {
            assert_eq!(choices.check(&value), Ok(()), "{value}");
        }
        let refused = [
            json!({"order": "a-1"}),
            json!({"order": "042"}),
            json!({"order": null}),
            json!({"order": {"id": "A-1"}}),
            json!({"order": ["A-1", "B-9"]}),
            json!({"wishes": [{"order": "A-1"}, {"order": "B-9"}]}),
        ];
        for value in refused {
            assert!(choices.check(&value).is_err(), "{value}");
        }
    }
}
