//! Reads an OpenAPI document, and the files that it refers to, into one value.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::Value;

use crate::tool::inline::target;
use reach_shared::file::read_text;

const MAX_MIB: u64 = 64;
const MAX_FILES: usize = 10_000;
/// Where the other files are put.
const FILES: &str = "x-reach-files";

pub(super) struct Document(pub Value);

fn read(path: &Path) -> Result<Value, String> {
    let text = &read_text(path, MAX_MIB).map_err(|error| error.to_string())?;
    // YAML takes JSON too, but far more slowly.
    serde_json::from_str(text).or_else(|json_error| {
        let budget = serde_saphyr::budget! { max_nodes: 5_000_000, max_events: 20_000_000 };
        let options = serde_saphyr::options! { strict_booleans: true, budget: budget };
        let is_json = text.trim_start().starts_with('{');
        serde_saphyr::from_str_with_options(text, options).map_err(|error| {
            if is_json {
                json_error.to_string()
            } else {
                error.to_string()
            }
        })
    })
}

/// Makes the references of file `number` point into the one value, and notes the files that they name.
fn rebase(value: &mut Value, number: usize, files: &mut IndexSet<PathBuf>) {
    if let Some(Value::String(reference)) = value.get_mut("$ref") {
        let (name, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let beside = || {
            files[number]
                .with_file_name(&*percent_encoding::percent_decode_str(name).decode_utf8_lossy())
                .canonicalize()
        };
        let file = if name.is_empty() {
            Some(number)
        } else {
            beside().ok().map(|path| files.insert_full(path).0)
        };
        match file {
            Some(0) => *reference = format!("#{pointer}"),
            Some(other) => *reference = format!("#/{FILES}/{}{pointer}", other - 1),
            None => {}
        }
    }
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| rebase(item, number, files)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| rebase(field, number, files)),
        _ => {}
    }
}

impl Document {
    /// A reference to a URL or a missing file stays as it is, and fails only the operations that need it.
    pub(super) fn load(path: &Path) -> Result<Self, String> {
        let cannot_read = |path: &Path, cause| format!("cannot read {}: {cause}", path.display());
        let first = path
            .canonicalize()
            .map_err(|error| cannot_read(path, error.to_string()))?;
        let (mut files, mut values) = (IndexSet::from([first]), Vec::new());
        while let Some(path) = files
            .get_index(values.len())
            .filter(|_| values.len() < MAX_FILES)
        {
            let mut value = read(path).map_err(|cause| cannot_read(path, cause))?;
            rebase(&mut value, values.len(), &mut files);
            values.push(value);
        }
        let mut root = values.remove(0);
        if root.get("swagger").is_some() {
            return Err("this is a Swagger 2.0 document; convert it to OpenAPI 3".into());
        } else if !root
            .get("openapi")
            .is_some_and(|version| reach_shared::json::text(version).starts_with('3'))
        {
            return Err("this is not an OpenAPI 3 document: it has no `openapi: 3.x`".into());
        }
        root[FILES] = values.into();
        Ok(Self(root))
    }

    /// An object, or the one that it refers to.
    pub(super) fn resolve<'a>(&'a self, mut object: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..32 {
            let Some(reference) = object["$ref"].as_str() else {
                return Ok(object);
            };
            object = target(&self.0, reference)?;
        }
        Err("its `$ref`s form a circle".into())
    }
}
