//! Reads an OpenAPI document, and the files that it refers to, into one value.
//!
//! The other files are put in a list under [`OTHER_FILES`], and every `$ref` is rewritten to point
//! into the one value. So the code that follows references need not know of files.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use percent_encoding::percent_decode_str;
use reach_shared::{file, json};
use serde_json::Value;

use crate::tool::inline::target;

const MAX_FILE_MIB: u64 = 64;
const MAX_FILES: usize = 10_000;

/// A longer chain of references is taken for a circle.
const MAX_REFERENCES_IN_A_ROW: usize = 32;

/// The key of the first file under which the others are put.
const OTHER_FILES: &str = "x-reach-files";

/// An OpenAPI 3 document with all its files.
pub(super) struct Document {
    root: Value,
}

impl Document {
    /// Reads the document at `path`.
    ///
    /// A reference to a URL or a missing file stays as it is, and fails only the operations that
    /// need it.
    pub(super) fn load(path: &Path) -> Result<Self, String> {
        let first = path.canonicalize().map_err(|e| cannot_read(path, e))?;
        // Reading a file adds those that it refers to, so the list grows while it is worked off.
        let mut files = IndexSet::from([first]);
        let mut values = Vec::new();
        while values.len() < MAX_FILES
            && let Some(path) = files.get_index(values.len())
        {
            let mut value = read(path).map_err(|cause| cannot_read(path, cause))?;
            rebase_all(&mut value, values.len(), &mut files);
            values.push(value);
        }
        let mut root = values.remove(0);
        check_version(&root)?;
        root[OTHER_FILES] = values.into();
        Ok(Self { root })
    }

    pub(super) fn root(&self) -> &Value {
        &self.root
    }

    /// An object, or the one that it refers to.
    pub(super) fn resolve<'a>(&'a self, mut object: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_REFERENCES_IN_A_ROW {
            let Some(reference) = object["$ref"].as_str() else {
                return Ok(object);
            };
            object = target(&self.root, reference)?;
        }
        Err("its `$ref`s form a circle".into())
    }
}

fn cannot_read(path: &Path, cause: impl Display) -> String {
    format!("cannot read {}: {cause}", path.display())
}

fn check_version(root: &Value) -> Result<(), String> {
    if root.get("swagger").is_some() {
        return Err("this is a Swagger 2.0 document; convert it to OpenAPI 3".into());
    }
    if !json::text(&root["openapi"]).starts_with('3') {
        return Err("this is not an OpenAPI 3 document: it has no `openapi: 3.x`".into());
    }
    Ok(())
}

/// Reads one file of JSON or YAML.
fn read(path: &Path) -> Result<Value, String> {
    let text = file::read_text(path, MAX_FILE_MIB).map_err(|error| error.to_string())?;
    // YAML takes JSON too, but far more slowly.
    let json_error = match serde_json::from_str(&text) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let budget = serde_saphyr::budget! { max_nodes: 5_000_000, max_events: 20_000_000 };
    let options = serde_saphyr::options! { strict_booleans: true, budget: budget };
    match serde_saphyr::from_str_with_options(&text, options) {
        Ok(value) => Ok(value),
        Err(_) if text.trim_start().starts_with('{') => Err(json_error.to_string()),
        Err(yaml_error) => Err(yaml_error.to_string()),
    }
}

/// Rewrites every reference in a part of the file at index `file` of `files`.
fn rebase_all(value: &mut Value, file: usize, files: &mut IndexSet<PathBuf>) {
    if let Some(Value::String(reference)) = value.get_mut("$ref")
        && let Some(rebased) = rebase(reference, file, files)
    {
        *reference = rebased;
    }
    match value {
        Value::Array(items) => {
            for item in items {
                rebase_all(item, file, files);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                rebase_all(field, file, files);
            }
        }
        _ => {}
    }
}

/// A reference as it points into the one value. The file that it names is added to `files`.
fn rebase(reference: &str, from: usize, files: &mut IndexSet<PathBuf>) -> Option<String> {
    let (name, pointer) = reference.split_once('#').unwrap_or((reference, ""));
    let file = if name.is_empty() {
        from
    } else {
        let name = percent_decode_str(name).decode_utf8_lossy();
        let path = files[from].with_file_name(&*name).canonicalize().ok()?;
        let (index, _is_new) = files.insert_full(path);
        index
    };
    Some(match file {
        0 => format!("#{pointer}"),
        other => format!("#/{OTHER_FILES}/{}{pointer}", other - 1),
    })
}
