//! Adapts a JSON Schema for use in a grammar.
//!
//! A schema that is right for validating is not always right for generating. It allows properties
//! that it does not list, which a small model would invent, and it may use keywords that llguidance
//! rejects. So there are several [`candidates`], and the first that compiles is used.

use reach_shared::json::Object;
use serde_json::{Value, json};

/// Keywords that llguidance knows but rejects in some forms, such as a pattern with a look-ahead.
const FRAGILE_KEYWORDS: [&str; 6] = [
    "pattern",
    "patternProperties",
    "format",
    "multipleOf",
    "minLength",
    "maxLength",
];
/// Keywords whose value is an object of schemas, each under a name.
const HOLD_NAMED_SCHEMAS: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];
/// Keywords whose value is a schema, or a list of them.
const HOLD_SCHEMAS: [&str; 6] = [
    "items",
    "prefixItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "oneOf",
];

/// The white space in the JSON that the model writes. It is given no choice in that.
#[derive(Clone, Copy)]
pub(super) enum Spacing {
    /// There is none.
    Compact,
    /// A space follows each colon and comma, as in the calls that the model was trained on.
    Spaced,
}

/// The forms of a schema to try, best first: closed to unlisted properties; closed and without its
/// fragile keywords; and as it was written.
pub(super) fn candidates(mut schema: Object, spacing: Spacing) -> [Value; 3] {
    schema.insert("x-guidance".into(), guidance_options(spacing));
    let mut as_written = Value::Object(schema);

    let mut can_be_closed = true;
    visit(&mut as_written, &mut |schema| {
        if combines_objects(schema) {
            can_be_closed = false;
        }
    });
    let mut closed = as_written.clone();
    if can_be_closed {
        visit(&mut closed, &mut close);
    }

    let mut simplified = closed.clone();
    visit(&mut simplified, &mut remove_fragile_keywords);
    [closed, simplified, as_written]
}

fn guidance_options(spacing: Spacing) -> Value {
    let space = match spacing {
        Spacing::Compact => "",
        Spacing::Spaced => " ",
    };
    json!({
        // A keyword that llguidance does not implement is then ignored, and not an error.
        "lenient": true,
        "whitespace_flexible": false,
        "item_separator": format!(",{space}"),
        "key_separator": format!(":{space}"),
    })
}

/// Whether one object's properties may be listed in several places. Closing any of those would
/// forbid the properties of the others.
fn combines_objects(schema: &Object) -> bool {
    if let Some(Value::Array(parts)) = schema.get("allOf")
        && parts.len() > 1
    {
        return true;
    }
    let refers_to_others = ["allOf", "anyOf", "oneOf", "$ref"]
        .into_iter()
        .any(|keyword| schema.contains_key(keyword));
    refers_to_others && schema.contains_key("properties")
}

/// Forbids the properties that an object does not list, unless it says otherwise or requires one.
fn close(schema: &mut Object) {
    let Some(Value::Object(listed)) = schema.get("properties") else {
        return;
    };
    let is_listed = |name: &Value| name.as_str().is_some_and(|name| listed.contains_key(name));
    if let Some(Value::Array(required)) = schema.get("required")
        && !required.iter().all(is_listed)
    {
        return;
    }
    schema.entry("additionalProperties").or_insert(false.into());
}

fn remove_fragile_keywords(schema: &mut Object) {
    schema.retain(|keyword, _| !FRAGILE_KEYWORDS.contains(&keyword.as_str()));
}

/// Calls `each` on a schema and on every schema inside it. Data that only looks like a schema, such
/// as a `const` or an object of property names, is passed over.
fn visit(schema: &mut Value, each: &mut dyn FnMut(&mut Object)) {
    match schema {
        Value::Array(schemas) => {
            for schema in schemas {
                visit(schema, each);
            }
        }
        Value::Object(schema) => {
            each(schema);
            for (keyword, value) in schema {
                if HOLD_SCHEMAS.contains(&keyword.as_str()) {
                    visit(value, each);
                } else if HOLD_NAMED_SCHEMAS.contains(&keyword.as_str())
                    && let Value::Object(named) = value
                {
                    for schema in named.values_mut() {
                        visit(schema, each);
                    }
                }
            }
        }
        _ => {}
    }
}
