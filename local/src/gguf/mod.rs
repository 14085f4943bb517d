//! Reads GGUF, the format of llama.cpp, in which one file holds a whole model.
//!
//! A GGUF model is translated into the terms of one that is published as safetensors: a
//! `config.json` (`config`), a `tokenizer.json` and a chat template (`tokenizer`), and tensors under
//! their usual names (`tensors`). The cache then treats both kinds alike. `names` picks a file among
//! those of a folder or a repository.

mod config;
mod header;
pub(crate) mod names;
mod tensors;
mod tokenizer;

use std::collections::HashMap;
use std::path::PathBuf;

use reach_shared::json::Object;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::files;
use crate::published::PublishedTensor;

/// A model's GGUF file, or the parts into which it is split, with their headers read.
pub(crate) struct Gguf {
    /// The first part, which holds the metadata.
    path: PathBuf,
    metadata: Value,
    /// The tensors of all parts, by their names in GGUF.
    tensors: HashMap<String, PublishedTensor>,
}

impl Gguf {
    /// Reads the headers of a model's parts, of which there is at least one.
    pub(crate) fn open(parts: &[PathBuf]) -> Result<Self> {
        let mut metadata = Object::new();
        let mut tensors = HashMap::new();
        for path in parts {
            let header = header::read(path)?;
            for (key, value) in header.metadata {
                metadata.entry(key).or_insert(value);
            }
            tensors.extend(header.tensors);
        }
        Ok(Self {
            path: parts[0].clone(),
            metadata: metadata.into(),
            tensors,
        })
    }

    /// The files that would describe this model beside safetensors, each with its name.
    pub(crate) fn as_files(&self) -> Result<[(&'static str, Value); 3]> {
        Ok([
            (files::CONFIG, config::translate(self)?),
            (files::TOKENIZER, tokenizer::translate(self)?),
            (files::TOKENIZER_CONFIG, tokenizer::template(self)),
        ])
    }

    /// A value that the model must have, in the form that `read` takes.
    fn required<'a, T>(&'a self, key: &str, read: fn(&'a Value) -> Option<T>) -> Result<T> {
        read(&self.metadata[key])
            .ok_or_else(|| Error::bad_file(&self.path, format!("it has no valid {key}")))
    }
}
