//! Reads GGUF, the format of llama.cpp, in which one file holds a whole model.
//!
//! A GGUF model is translated into the terms of one that is published as safetensors: a
//! `config.json` (`config`), a `tokenizer.json` and a chat template (`tokenizer`), and tensors under
//! their usual names (`tensors`). The cache then treats both kinds alike. `names` picks a file among
//! those of a folder or a repository.

mod config;
pub(crate) mod names;
mod tensors;
mod tokenizer;

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use candle_core::quantized::gguf_file::{self, Content};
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
            let content = read_header(path)?;
            for (key, value) in content.metadata {
                metadata.entry(key).or_insert_with(|| to_json(value));
            }
            for (name, info) in content.tensor_infos {
                let tensor = PublishedTensor {
                    path: path.clone(),
                    start: content.tensor_data_offset.saturating_add(info.offset),
                    dtype: info.ggml_dtype,
                    shape: info.shape.into_dims(),
                    is_interleaved: false,
                };
                tensors.insert(name, tensor);
            }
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

fn read_header(path: &Path) -> Result<Content> {
    let file = File::open(path).map_err(|error| Error::bad_file(path, error))?;
    Content::read(&mut BufReader::new(file)).map_err(|error| {
        // candle's errors are only text, and may go on with a backtrace.
        let text = error.to_string();
        let cause = text.lines().next().unwrap_or_default();
        if cause.starts_with("unknown dtype") {
            Error::UnsupportedQuantisation(path.display().to_string())
        } else if cause.starts_with("unknown magic") {
            Error::bad_file(path, "it is not a GGUF file")
        } else {
            Error::bad_file(path, format!("its header is damaged ({cause})"))
        }
    })
}

fn to_json(value: gguf_file::Value) -> Value {
    use gguf_file::Value as Stored;
    match value {
        Stored::U8(number) => number.into(),
        Stored::I8(number) => number.into(),
        Stored::U16(number) => number.into(),
        Stored::I16(number) => number.into(),
        Stored::U32(number) => number.into(),
        Stored::I32(number) => number.into(),
        Stored::U64(number) => number.into(),
        Stored::I64(number) => number.into(),
        Stored::F32(number) => number.into(),
        Stored::F64(number) => number.into(),
        Stored::Bool(flag) => flag.into(),
        Stored::String(text) => text.into(),
        Stored::Array(items) => items.into_iter().map(to_json).collect(),
    }
}
