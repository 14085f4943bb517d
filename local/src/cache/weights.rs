//! The format of the cached weights file, and its reader.
//!
//! The file begins with the fingerprint of its source. Each tensor follows, in the order of
//! [`Config::tensors`], with its CRC-32 after it. There is no index, since the config implies every
//! size. Unlike GGUF through candle, this can be written one tensor at a time, and shows when it is
//! damaged.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use candle_core::quantized::GgmlDType;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::files::Fingerprint;
use crate::llama::config::{Config, TensorSpec};
use crate::llama::matrix::Matrix;
use crate::llama::tensors::{Tensor, Tensors};

/// The file's name. Its number changes with the format.
pub(super) const FILE_NAME: &str = "weights-2.q8";

/// A CRC-32, as it is stored.
type Checksum = [u8; 4];

/// The contents of a weights file.
pub(super) struct Weights {
    pub tensors: Tensors,
    /// Identifies these very weights, so that what they computed is used with no others.
    pub fingerprint: Fingerprint,
}

/// The type that a tensor is stored as. Matrices are quantised, and the small vectors stay exact.
pub(super) fn stored_type(spec: &TensorSpec) -> GgmlDType {
    match spec.columns() {
        Some(_) => GgmlDType::Q8_0,
        None => GgmlDType::F32,
    }
}

/// Reads every tensor. Fails if the file is damaged, or was made from another `source`.
pub(super) fn read(path: &Path, config: &Config, source: &Fingerprint) -> io::Result<Weights> {
    let mut stored_source = Fingerprint::default();
    File::open(path)?.read_exact(&mut stored_source)?;
    if stored_source != *source {
        return Err(io::Error::other("it was made from other files"));
    }

    let mut entries = Vec::new();
    let mut position = size_of::<Fingerprint>() as u64;
    for spec in config.tensors() {
        let start = position;
        position += (stored_bytes(&spec) + size_of::<Checksum>()) as u64;
        entries.push(Entry { spec, start });
    }
    if path.metadata()?.len() != position {
        return Err(io::Error::other("it has the wrong size"));
    }

    let mut tensors = HashMap::new();
    let mut hash = Sha256::new_with_prefix(source);
    for (entry, checked) in entries.iter().zip(read_in_parallel(path, &entries)?) {
        tensors.insert(entry.spec.name.clone(), checked.tensor);
        hash.update(checked.checksum);
    }
    Ok(Weights {
        tensors: Tensors(tensors),
        fingerprint: hash.finalize().into(),
    })
}

/// A tensor's place in the file.
struct Entry {
    spec: TensorSpec,
    start: u64,
}

/// A tensor that has been read, and the checksum that it matched.
struct CheckedTensor {
    tensor: Tensor,
    checksum: Checksum,
}

/// The size of a tensor in the file, without its checksum.
fn stored_bytes(spec: &TensorSpec) -> usize {
    let values: usize = spec.shape.iter().product();
    let dtype = stored_type(spec);
    values / dtype.block_size() * dtype.type_size()
}

fn read_in_parallel(path: &Path, entries: &[Entry]) -> io::Result<Vec<CheckedTensor>> {
    // The pool is our own, so that the embedding program's is neither started nor held up.
    let pool = rayon::ThreadPoolBuilder::new()
        .build()
        .map_err(io::Error::other)?;
    pool.install(|| {
        entries
            .par_iter()
            .map_init(Vec::new, |buffer, entry| read_tensor(path, entry, buffer))
            .collect()
    })
}

/// Reads one tensor by way of `buffer`. That holds words and not bytes, because candle casts the
/// bytes to its block types without checking their alignment.
fn read_tensor(path: &Path, entry: &Entry, buffer: &mut Vec<u32>) -> io::Result<CheckedTensor> {
    let size = stored_bytes(&entry.spec);
    let words = size.div_ceil(size_of::<u32>());
    if buffer.len() < words {
        buffer.resize(words, 0);
    }
    let bytes = &mut bytemuck::cast_slice_mut(buffer)[..size];

    let mut checksum = Checksum::default();
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(entry.start))?;
    file.read_exact(bytes)?;
    file.read_exact(&mut checksum)?;
    if crc32fast::hash(bytes).to_le_bytes() != checksum {
        return Err(io::Error::other(format!("{} is damaged", entry.spec.name)));
    }

    let tensor = build_tensor(&entry.spec, bytes).map_err(io::Error::other)?;
    Ok(CheckedTensor { tensor, checksum })
}

fn build_tensor(spec: &TensorSpec, bytes: &[u8]) -> Result<Tensor> {
    match spec.shape[..] {
        [rows, columns] => Ok(Tensor::Matrix(Matrix::new(bytes, rows, columns)?)),
        _ => Ok(Tensor::Vector(bytemuck::cast_slice(bytes).to_vec())),
    }
}
