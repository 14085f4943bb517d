//! Rewrites a JSON Schema, or OpenAPI's dialect of one, into a plain one without references.
//!
//! Every provider takes the plain form. Where it cannot be exact it is looser, never stricter.
//! [`inline`] serves the OpenAPI import, and [`for_models`] any tool that is offered to a model.

use percent_encoding::percent_decode_str;
use reach_shared::json::Object;
use reach_shared::text;
use reach_shared::topology::schema::Schema;
use serde_json::{Value, json};

/// The most subschemas of one result. A larger schema is cut off at a smaller depth.
const MOST_NODES: usize = 500;

/// The limit at the smallest depth. It is higher, so that every argument is still listed.
const MOST_NODES_AT_THE_TOP: usize = 20 * MOST_NODES;

/// The depths that are tried in turn, until the result is small enough.
const DEPTHS: [usize; 6] = [10, 6, 4, 3, 2, 1];

const MOST_REFERENCES_IN_A_ROW: usize = 32;

/// How much of an argument's description a model is shown.
pub(super) const DESCRIPTION_CHARS: usize = 300;

const TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "array", "object", "null",
];

/// The value that a `$ref` names inside `root`.
pub(super) fn target<'a>(root: &'a Value, reference: &str) -> Result<&'a Value, String> {
    if let Some(pointer) = reference.strip_prefix('#')
        && let Some(target) = root.pointer(&percent_decode_str(pointer).decode_utf8_lossy())
    {
        return Ok(target);
    }
    Err(format!("the `$ref` \"{reference}\" leads nowhere"))
}

/// The plain form of a schema whose references point into the document `root`.
pub(super) fn inline(schema: &Value, root: &Value) -> Result<Value, String> {
    let mut inlined = Object::new();
    for depth in DEPTHS {
        let mut inliner = Inliner {
            root,
            trail: Vec::new(),
            nodes: 0,
            depth,
        };
        inlined = inliner.schema(schema, 0)?;
        if inliner.nodes <= MOST_NODES {
            break;
        }
    }
    Ok(inlined.into())
}

/// A tool's arguments as a model is shown them.
///
/// Providers refuse references, and a choice at the top. A schema with neither stays as written.
pub(crate) fn for_models(schema: &Value) -> Value {
    let is_composed = ["allOf", "anyOf", "oneOf"]
        .iter()
        .any(|key| schema.get(key).is_some());
    if !is_composed && !schema.to_string().contains("\"$ref\"") {
        return schema.clone();
    }
    let Ok(Value::Object(mut plain)) = inline(schema, schema) else {
        return schema.clone();
    };
    if let Some(Value::Array(branches)) = plain.shift_remove("anyOf") {
        for branch in &branches {
            add_properties_of(branch, &mut plain);
        }
    }
    plain.into()
}

/// Lists a branch's properties at the top. One that branches describe differently becomes a choice.
pub(crate) fn add_properties_of(branch: &Value, plain: &mut Object) {
    let Some(properties) = branch["properties"].as_object() else {
        return;
    };
    for (name, property) in properties {
        let known = &mut plain.entry("properties").or_insert(json!({}))[name];
        if known.is_null() || known == property {
            *known = property.clone();
        } else {
            *known = json!({"anyOf": [known.take(), property]});
        }
    }
}

/// One attempt at inlining a schema, down to one depth.
struct Inliner<'a> {
    root: &'a Value,
    /// The references that are being followed.
    trail: Vec<&'a str>,
    /// How many subschemas have been visited.
    nodes: usize,
    /// The level below which properties and items are left out.
    depth: usize,
}

impl<'a> Inliner<'a> {
    fn schema(&mut self, schema: &'a Value, level: usize) -> Result<Object, String> {
        self.nodes += 1;
        let mut plain = constraints(schema);
        if self.nodes > self.most_nodes() {
            return Ok(plain);
        }
        if level < self.depth {
            self.add_parts(schema, level + 1, &mut plain)?;
        }
        if let Some(reference) = schema["$ref"].as_str() {
            merge(&mut plain, self.follow(reference, level)?);
        }
        if let Some(parts) = schema["allOf"].as_array() {
            for part in parts {
                merge(&mut plain, self.schema(part, level)?);
            }
        }
        // `oneOf` becomes `anyOf`. It would refuse a value that fits two branches, which a cut or a
        // discriminator makes common.
        if let Some(branches) = schema["anyOf"].as_array().or(schema["oneOf"].as_array())
            && !branches.is_empty()
        {
            let branches = branches.iter().map(|branch| self.schema(branch, level));
            plain.insert("anyOf".into(), branches.collect::<Result<Value, _>>()?);
        }
        if schema["nullable"] == true {
            allow_null(&mut plain);
        }
        Ok(plain)
    }

    fn most_nodes(&self) -> usize {
        if self.depth > 1 {
            MOST_NODES
        } else {
            MOST_NODES_AT_THE_TOP
        }
    }

    /// The schema behind a reference. One that leads back to itself is cut off there.
    fn follow(&mut self, reference: &'a str, level: usize) -> Result<Object, String> {
        let target = target(self.root, reference)?;
        if self.trail.contains(&reference) || self.trail.len() >= MOST_REFERENCES_IN_A_ROW {
            return Ok(constraints(target));
        }
        self.trail.push(reference);
        let plain = self.schema(target, level);
        self.trail.pop();
        plain
    }

    /// Adds the keywords that describe an object's fields and an array's items.
    fn add_parts(
        &mut self,
        schema: &'a Value,
        level: usize,
        plain: &mut Object,
    ) -> Result<(), String> {
        if let Some(fields) = schema["properties"].as_object() {
            let mut properties = Object::new();
            for (name, field) in fields {
                properties.insert(name.clone(), self.schema(field, level)?.into());
            }
            plain.insert("properties".into(), properties.into());
        }
        if let Some(names) = schema["required"].as_array() {
            let mut required: Vec<&str> = names.iter().filter_map(Value::as_str).collect();
            required.sort_unstable();
            required.dedup();
            if !required.is_empty() {
                plain.insert("required".into(), required.into());
            }
        }
        for (key, rival) in [
            ("items", "prefixItems"),
            ("additionalProperties", "patternProperties"),
        ] {
            // Beside its rival a key covers only the rest, so keeping it alone would be stricter.
            if schema.get(rival).is_some() {
                continue;
            }
            let part = &schema[key];
            if part.is_object() {
                plain.insert(key.into(), self.schema(part, level)?.into());
            } else if part.is_boolean() {
                plain.insert(key.into(), part.clone());
            }
        }
        Ok(())
    }
}

/// The keywords of a schema that hold no subschema.
fn constraints(schema: &Value) -> Object {
    let mut plain = Object::new();
    let Some(keywords) = schema.as_object() else {
        return plain;
    };
    for (key, value) in keywords {
        if key == "description"
            && let Some(description) = value.as_str()
        {
            let short = text::head(description.trim(), DESCRIPTION_CHARS);
            plain.insert(key.clone(), short.into());
        } else if is_constraint(key, value) {
            plain.insert(key.clone(), value.clone());
        }
    }
    // OpenAPI 3.0 marks a bound as exclusive with a flag.
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if schema[flag] == true
            && let Some(limit) = plain.shift_remove(bound)
        {
            plain.insert(flag.into(), limit);
        }
    }
    // Some providers refuse an array without `items`.
    if schema["type"] == "array" {
        plain.insert("items".into(), json!({}));
    }
    plain
}

/// Whether a keyword is one to keep, and is well-formed. In real documents many are not.
fn is_constraint(key: &str, value: &Value) -> bool {
    let compiles = || Schema::new(json!({key: value})).is_ok();
    match key {
        "type" => match value.as_str() {
            Some(name) => TYPES.contains(&name),
            None => compiles(),
        },
        "pattern" | "multipleOf" => compiles(),
        "enum" => value.as_array().is_some_and(|values| !values.is_empty()),
        "format" => value.is_string(),
        "uniqueItems" | "readOnly" => value.is_boolean(),
        "const" | "default" => true,
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "minLength" | "maxLength" | "minItems" | "maxItems" => value.is_u64(),
        "minProperties" | "maxProperties" => value.is_u64(),
        _ => false,
    }
}

/// Says in JSON Schema what OpenAPI 3.0 says with `nullable`.
fn allow_null(plain: &mut Object) {
    if let Some(kind) = plain.get_mut("type")
        && kind.is_string()
        && *kind != "null"
    {
        *kind = json!([kind.take(), "null"]);
    }
    for (key, null) in [("enum", Value::Null), ("anyOf", json!({"type": "null"}))] {
        if let Some(Value::Array(choices)) = plain.get_mut(key)
            && !choices.contains(&null)
        {
            choices.push(null);
        }
    }
}

/// Adds a schema that must hold as well. Where both set a keyword, the first stands.
fn merge(into: &mut Object, other: Object) {
    for (key, value) in other {
        let Some(known) = into.get_mut(&key) else {
            into.insert(key, value);
            continue;
        };
        match (key.as_str(), known, value) {
            ("required", Value::Array(known), Value::Array(mut more)) => {
                more.retain(|name| !known.contains(name));
                known.extend(more);
            }
            ("items", Value::Object(known), Value::Object(more)) => merge(known, more),
            ("properties", Value::Object(known), Value::Object(more)) => {
                merge_properties(known, more);
            }
            _ => {}
        }
    }
}

fn merge_properties(into: &mut Object, properties: Object) {
    for (name, property) in properties {
        if let Value::Object(known) = into.entry(name).or_insert(json!({}))
            && let Value::Object(property) = property
        {
            merge(known, property);
        }
    }
}
