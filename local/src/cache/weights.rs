//! The format of the cached weights file, and its reader.
//!
//! The file begins with the fingerprint of its source. Each tensor follows, in the order of
//! [`Config::tensors`], with its CRC-32 after it. There is no index, since the config implies every
//! size. So unlike GGUF, this can be written in any order, and shows when it is damaged.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::encoding::Encoding;
use crate::files::Fingerprint;
use crate::llama::config::{Config, TensorSpec};
use crate::llama::tensors::{Tensor, Tensors};
use crate::math::matrix::Matrix;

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

/// A tensor's place in the file.
pub(super) struct Entry {
    pub spec: TensorSpec,
    /// Matrices are quantised, and the small vectors stay exact.
    pub encoding: Encoding,
    /// Its bytes, without the checksum.
    pub bytes: Range<u64>,
}

/// Where each of a model's tensors is.
pub(super) fn entries(config: &Config) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut start = size_of::<Fingerprint>() as u64;
    for spec in config.tensors() {
        let encoding = match spec.columns() {
            Some(_) if config.four_bit_matrices.contains(&spec.name) => Encoding::Q4_1,
            Some(_) => Encoding::Q8_0,
            None => Encoding::F32,
        };
        let values = spec.shape.iter().copied().fold(1, usize::saturating_mul);
        let end = start.saturating_add(encoding.bytes_of(values) as u64);
        entries.push(Entry {
            spec,
            encoding,
            bytes: start..end,
        });
        start = end.saturating_add(size_of::<Checksum>() as u64);
    }
    entries
}

/// Reads every tensor. Fails if the file is damaged, or was made from another `source`.
pub(super) fn read(path: &Path, config: &Config, source: &Fingerprint) -> io::Result<Weights> {
    let mut stored_source = Fingerprint::default();
    File::open(path)?.read_exact(&mut stored_source)?;
    if stored_source != *source {
        return Err(io::Error::other("it was made from other files"));
    }
    let entries = entries(config);
    let last_checksum = path.metadata()?.len() - size_of::<Checksum>() as u64;
    if entries.last().map(|entry| entry.bytes.end) != Some(last_checksum) {
        return Err(io::Error::other("it has the wrong size"));
    }

    let checked: Vec<_> = entries
        .par_iter()
        .map_init(Vec::new, |buffer, entry| read_tensor(path, entry, buffer))
        .collect::<io::Result<_>>()?;
    let mut tensors = HashMap::new();
    let mut hash = Sha256::new_with_prefix(source);
    for (entry, checked) in entries.into_iter().zip(checked) {
        tensors.insert(entry.spec.name, checked.tensor);
        hash.update(checked.checksum);
    }
    Ok(Weights {
        tensors: Tensors(tensors),
        fingerprint: hash.finalize().into(),
    })
}

/// A tensor that has been read, and the checksum that it matched.
struct CheckedTensor {
    tensor: Tensor,
    checksum: Checksum,
}

/// Reads one tensor by way of `buffer`.
fn read_tensor(path: &Path, entry: &Entry, buffer: &mut Vec<u8>) -> io::Result<CheckedTensor> {
    let size = (entry.bytes.end - entry.bytes.start) as usize;
    if buffer.len() < size {
        buffer.resize(size, 0);
    }
    let bytes = &mut buffer[..size];
    let mut checksum = Checksum::default();
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(entry.bytes.start))?;
    file.read_exact(bytes)?;
    file.read_exact(&mut checksum)?;
    if crc32fast::hash(bytes).to_le_bytes() != checksum {
        return Err(io::Error::other(format!("{} is damaged", entry.spec.name)));
    }

    let tensor = match entry.spec.shape[..] {
        [rows, columns] if entry.encoding == Encoding::Q4_1 => {
            Tensor::Matrix(Matrix::from_q4_1(bytes, rows, columns))
        }
        [rows, columns] => Tensor::Matrix(Matrix::from_q8_0(bytes, rows, columns)),
        _ => Tensor::Vector(entry.encoding.decode(bytes)),
    };
    Ok(CheckedTensor { tensor, checksum })
}
