//! The files that a model is published as, on the hub or in a folder of the user's.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
/// Holds the chat template, unless that has a file of its own.
pub(crate) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub(crate) const CHAT_TEMPLATE: &str = "chat_template.jinja";
/// The weights, if they are one file.
pub(crate) const WEIGHTS: &str = "model.safetensors";
/// The list of the files of weights, or shards, if there are several.
pub(crate) const SHARD_INDEX: &str = "model.safetensors.index.json";

/// A hash that changes whenever the files that it was taken of do.
pub(crate) type Fingerprint = [u8; 32];

/// Reads one of a model's files whole.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| Error::bad_file(path, error))
}

/// The names of what a folder holds, apart from hidden files. macOS leaves a `._name` companion of
/// each file on some disks.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).map_err(|error| Error::bad_file(folder, error))?;
    let mut names = Vec::new();
    for entry in entries.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') {
            names.push(name);
        }
    }
    Ok(names)
}

/// The safetensors files in a folder, in the order of their names.
pub(crate) fn shards_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut shards = Vec::new();
    for name in names_in(folder)? {
        if name.ends_with(".safetensors") {
            shards.push(folder.join(name));
        }
    }
    if shards.is_empty() {
        return Err(Error::bad_file(folder, "it has no file of weights"));
    }
    shards.sort();
    Ok(shards)
}

/// Whether `name` is safe as one part of a path or URL.
pub(crate) fn is_plain_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    !name.is_empty() && !name.starts_with('.') && name.chars().all(is_plain)
}
