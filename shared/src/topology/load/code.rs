//! What a program says of a topology in Rust.
//!
//! Its tables are written out as TOML after those of any file, and loaded like them. So there is one
//! set of defaults and checks, and a file's errors keep their lines. What TOML cannot hold, which is
//! closures and the schemas of Rust types, is put in before anything is checked.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use crate::json::Object;
use crate::topology::expression::closure::Function;
use crate::topology::expression::rule::Rule;
use crate::topology::fault::Faults;
use crate::topology::keys::file::File;
use crate::topology::schema::Schema;

/// The part of a topology that is built in code.
#[derive(Default)]
pub struct Code {
    /// The tables, as a file would have them. Their texts are taken as they are.
    pub tables: Object,
    /// The rules in Rust, by their names under `[define]`.
    pub rules: IndexMap<String, Arc<Function>>,
    /// The schemas of tools' arguments, by tool.
    pub parameters: IndexMap<String, Value>,
    /// The schemas of workers' answers, by worker.
    pub outputs: IndexMap<String, Value>,
}

impl Code {
    /// The tables as TOML. The error says what cannot be written.
    pub(crate) fn to_toml(&self) -> Result<String, String> {
        let mut tables = self.tables.clone();
        for (key, table) in &mut tables {
            // Any other value would join the last table of the file before it.
            let is_list_of_tables = table.get(0).is_some_and(Value::is_object);
            if !table.is_object() && !is_list_of_tables {
                return Err(format!("`{key}` is not a table; set a key inside one"));
            }
            make_literal(key, table)?;
        }
        toml::to_string(&tables).map_err(|error| format!("a value cannot be set: {error}"))
    }

    /// Puts the closures and the schemas into a file that has the tables already.
    pub(in crate::topology) fn add_to(&self, file: &mut File, faults: &mut Faults<'_>) {
        // A definition may use only those above it, and a closure uses none.
        let define = Arc::make_mut(&mut file.define);
        for (index, (name, function)) in self.rules.iter().enumerate() {
            if define.shift_remove(name).is_some() {
                let message = format!("the program defines `{name}` too");
                faults.add(&["define", name], message, "rename one of them");
            }
            define.shift_insert(index, name.clone(), Rule::in_rust(name, function.clone()));
        }
        for (name, tool) in &mut file.tools {
            if let Some(schema) = self.parameters.get(name) {
                let faults = &mut faults.under(&["tools", name, "parameters"]);
                put_schema(schema, &mut tool.parameters, faults);
            }
        }
        for (name, worker) in &mut file.workers {
            if let Some(schema) = self.outputs.get(name) {
                let faults = &mut faults.under(&["workers", name, "output"]);
                put_schema(schema, &mut worker.output, faults);
            }
        }
    }
}

fn put_schema(schema: &Value, place: &mut Option<Schema>, faults: &mut Faults<'_>) {
    if place.is_some() {
        return faults.add(&[], "a Rust type gives this schema already", "remove it");
    }
    match Schema::new(schema.clone()) {
        Ok(schema) => *place = Some(schema),
        Err(cause) => faults.add(&[], cause, ""),
    }
}

/// Keeps the loader from taking `${` for a variable, since a program's text may come from anyone.
fn make_literal(path: &str, value: &mut Value) -> Result<(), String> {
    match value {
        Value::Null => return Err(format!("`{path}` is null; leave it out")),
        Value::String(text) => *text = text.replace("${", "$${"),
        Value::Array(items) => {
            for item in items {
                make_literal(path, item)?;
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                make_literal(&format!("{path}.{key}"), field)?;
            }
        }
        Value::Bool(_) | Value::Number(_) => {}
    }
    Ok(())
}
