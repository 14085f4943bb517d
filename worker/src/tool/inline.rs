//! Rewrites a JSON Schema, or OpenAPI's dialect of one, into a plain one without references, which every provider
//! takes. Where it cannot be exact it is looser, never stricter.

use serde_json::{Value, json};

use reach_shared::json::Object;
use reach_shared::text;
use reach_shared::topology::schema::Schema;

/// The subschemas of one result. A larger schema is cut off at a smaller depth.
const MOST_NODES: usize = 500;
const DEPTHS: [usize; 6] = [10, 6, 4, 3, 2, 1];
const MOST_REFERENCES_IN_A_ROW: usize = 32;
const DESCRIPTION_CHARS: usize = 300;
const NUMBERS: [&str; 5] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
];
const COUNTS: [&str; 6] = [
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
];

/// The value that a `$ref` names inside `root`.
pub(crate) fn target<'a>(root: &'a Value, reference: &str) -> Result<&'a Value, String> {
    let pointer = reference
        .strip_prefix('#')
        .map(|pointer| percent_encoding::percent_decode_str(pointer).decode_utf8_lossy());
    pointer
        .and_then(|pointer| root.pointer(&pointer))
        .ok_or_else(|| format!("the `$ref` \"{reference}\" leads nowhere"))
}

/// `root` is the document that the schema's references point into.
pub(crate) fn inline(schema: &Value, root: &Value) -> Result<Value, String> {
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

/// A tool's arguments as a model is shown them. Providers refuse references, and a choice at the top.
pub(crate) fn for_models(schema: &Value) -> Value {
    let composed = ["allOf", "anyOf", "oneOf"]
        .iter()
        .any(|key| schema.get(key).is_some());
    let needs_it = composed || schema.to_string().contains("\"$ref\"");
    let Some(Value::Object(mut plain)) = needs_it.then(|| inline(schema, schema).ok()).flatten()
    else {
        return schema.clone();
    };
    for branch in plain
        .shift_remove("anyOf")
        .iter()
        .filter_map(Value::as_array)
        .flatten()
    {
        for (name, property) in branch["properties"].as_object().into_iter().flatten() {
            let known = &mut plain.entry("properties").or_insert(json!({}))[name];
            let differs = !known.is_null() && known != property;
            *known = if differs {
                json!({"anyOf": [known.take(), property]})
            } else {
                property.clone()
            };
        }
    }
    plain.into()
}

struct Inliner<'a> {
    root: &'a Value,
    /// The references that are being followed.
    trail: Vec<&'a str>,
    nodes: usize,
    depth: usize,
}

impl<'a> Inliner<'a> {
    fn schema(&mut self, schema: &'a Value, level: usize) -> Result<Object, String> {
        self.nodes += 1;
        let mut plain = constraints(schema);
        // Even at the smallest depth, every argument is listed.
        if self.nodes > MOST_NODES && (self.depth > 1 || self.nodes > 20 * MOST_NODES) {
            return Ok(plain);
        }
        if level < self.depth {
            self.parts(schema, level + 1, &mut plain)?;
        }
        if let Some(reference) = schema["$ref"].as_str() {
            let target = target(self.root, reference)?;
            let endless =
                self.trail.contains(&reference) || self.trail.len() >= MOST_REFERENCES_IN_A_ROW;
            self.trail.push(reference);
            merge(
                &mut plain,
                if endless {
                    constraints(target)
                } else {
                    self.schema(target, level)?
                },
            );
            self.trail.pop();
        }
        for part in schema["allOf"].as_array().into_iter().flatten() {
            merge(&mut plain, self.schema(part, level)?);
        }
        // `oneOf` would refuse a value that fits two branches, which a cut or a discriminator makes common.
        if let Some(branches) = schema["anyOf"]
            .as_array()
            .or(schema["oneOf"].as_array())
            .filter(|list| !list.is_empty())
        {
            let branches: Result<Value, _> = branches
                .iter()
                .map(|branch| self.schema(branch, level))
                .collect();
            plain.insert("anyOf".into(), branches?);
        }
        if schema["nullable"] == true {
            allow_null(&mut plain);
        }
        Ok(plain)
    }

    fn parts(&mut self, schema: &'a Value, level: usize, plain: &mut Object) -> Result<(), String> {
        let mut required = Vec::from_iter(
            schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str),
        );
        if let Some(fields) = schema["properties"].as_object() {
            let mut properties = Object::new();
            for (name, field) in fields {
                properties.insert(name.clone(), self.schema(field, level)?.into());
            }
            plain.insert("properties".into(), properties.into());
        }
        required.sort_unstable();
        required.dedup();
        plain.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
        // Beside these, either key means something else.
        for (key, rival) in [
            ("items", "prefixItems"),
            ("additionalProperties", "patternProperties"),
        ] {
            match &schema[key] {
                _ if schema.get(rival).is_some() => {}
                Value::Object(_) => {
                    drop(plain.insert(key.into(), self.schema(&schema[key], level)?.into()))
                }
                Value::Bool(allowed) => drop(plain.insert(key.into(), (*allowed).into())),
                _ => {}
            }
        }
        Ok(())
    }
}

/// The keywords that hold no subschema, without any that is ill-formed, as many are in real specs.
fn constraints(schema: &Value) -> Object {
    let is_valid = |key: &str, value: &Value| Schema::new(json!({key: value})).is_ok();
    let is_type = |name: &str| {
        [
            "string", "number", "integer", "boolean", "array", "object", "null",
        ]
        .contains(&name)
    };
    let keep = |(key, value): (&String, &Value)| {
        let kept = match key.as_str() {
            "description" => {
                return Some((
                    key.clone(),
                    text::head(value.as_str()?.trim(), DESCRIPTION_CHARS).into(),
                ));
            }
            "type" => value.as_str().map_or_else(|| is_valid(key, value), is_type),
            "pattern" | "multipleOf" => is_valid(key, value),
            "enum" => value.as_array().is_some_and(|values| !values.is_empty()),
            "format" => value.is_string(),
            "uniqueItems" | "readOnly" => value.is_boolean(),
            "const" | "default" => true,
            key => {
                (NUMBERS.contains(&key) && value.is_number())
                    || (COUNTS.contains(&key) && value.is_u64())
            }
        };
        kept.then(|| (key.clone(), value.clone()))
    };
    let mut plain: Object = schema
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(keep)
        .collect();
    // OpenAPI 3.0 marks a bound as exclusive with a flag.
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        let bound = (schema[flag] == true)
            .then(|| plain.shift_remove(bound))
            .flatten();
        plain.extend(bound.map(|bound| (flag.into(), bound)));
    }
    if schema["type"] == "array" {
        // Some providers refuse an array without it.
        plain.insert("items".into(), json!({}));
    }
    plain
}

fn allow_null(plain: &mut Object) {
    if let Some(kind) = plain
        .get_mut("type")
        .filter(|kind| kind.is_string() && *kind != "null")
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
        match (key.as_str(), into.get_mut(&key), value) {
            ("required", Some(Value::Array(known)), Value::Array(more)) => {
                known.extend(Vec::from_iter(
                    more.into_iter().filter(|name| !known.contains(name)),
                ));
            }
            ("items", Some(Value::Object(known)), Value::Object(more)) => merge(known, more),
            ("properties", Some(Value::Object(known)), Value::Object(more)) => {
                for (name, field) in more {
                    if let (Value::Object(known), Value::Object(field)) =
                        (known.entry(name).or_insert(json!({})), field)
                    {
                        merge(known, field);
                    }
                }
            }
            (_, None, value) => drop(into.insert(key, value)),
            (_, Some(_), _) => {}
        }
    }
}
