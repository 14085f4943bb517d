//! Rewrites a tool's schema for a server that takes nothing beside a union.
//!
//! Kimi refuses the whole request if any `anyOf` has a `type` beside it or shares a keyword with a
//! branch, or if a list of types has a constraint beside it. The rewritten schema may be looser.
//! The gate still checks arguments against the original.

use reach_shared::json::Object;
use serde_json::{Value, json};

use crate::tool::add_properties_of;

/// These may stand beside a union.
const WORDING: [&str; 2] = ["description", "title"];

const OF_OBJECTS: [&str; 3] = ["properties", "required", "additionalProperties"];
const OF_ARRAYS: [&str; 4] = ["items", "minItems", "maxItems", "uniqueItems"];

/// Rewrites a schema and all that are nested in it.
pub(super) fn make_bare(schema: &mut Value) {
    let Value::Object(keywords) = schema else {
        return;
    };
    if let Some(Value::Array(branches)) = keywords.shift_remove("anyOf") {
        join_branches(keywords, branches);
    }
    split_types(keywords);

    for (key, value) in keywords {
        match (key.as_str(), value) {
            ("properties", Value::Object(properties)) => {
                properties.values_mut().for_each(make_bare);
            }
            ("anyOf", Value::Array(branches)) => branches.iter_mut().for_each(make_bare),
            ("items" | "additionalProperties", inner) => make_bare(inner),
            _ => {}
        }
    }
}

/// Puts the `branches` of an `anyOf` back, in a form in which nothing stands beside them.
fn join_branches(keywords: &mut Object, mut branches: Vec<Value>) {
    // Copying subschemas into each branch could multiply a schema's size at every level. So a
    // schema that has its own keeps them, and only lists what its branches add.
    if keywords.values().any(Value::is_object) {
        for branch in &branches {
            add_properties_of(branch, keywords);
        }
        return;
    }
    let constraints = take_constraints(keywords);
    for branch in branches.iter_mut().filter_map(Value::as_object_mut) {
        if branch.get("type").is_some_and(|kind| kind == "null") {
            continue;
        }
        for (key, value) in &constraints {
            branch.entry(key).or_insert_with(|| value.clone());
        }
    }
    keywords.insert("anyOf".into(), branches.into());
}

/// Turns a list of types into a branch for each. With an `enum`, the list is accepted as it is.
fn split_types(keywords: &mut Object) {
    let Some(Value::Array(types)) = keywords.get("type").cloned() else {
        return;
    };
    if types.len() < 2 || keywords.contains_key("enum") {
        return;
    }
    let constraints = take_constraints(keywords);
    let mut branches = Vec::new();
    for kind in types {
        let mut branch = json!({});
        for (key, value) in &constraints {
            if applies_to(key, &kind) {
                branch[key] = value.clone();
            }
        }
        branch["type"] = kind;
        branches.push(branch);
    }
    keywords.insert("anyOf".into(), branches.into());
}

fn applies_to(keyword: &str, kind: &Value) -> bool {
    if OF_OBJECTS.contains(&keyword) {
        kind == "object"
    } else if OF_ARRAYS.contains(&keyword) {
        kind == "array"
    } else {
        kind != "null"
    }
}

/// Removes and returns all keywords but the wording.
fn take_constraints(keywords: &mut Object) -> Object {
    let is_wording = |(key, _): &(String, Value)| WORDING.contains(&key.as_str());
    let (wording, constraints) = std::mem::take(keywords).into_iter().partition(is_wording);
    *keywords = wording;
    constraints
}
