//! A model's tensors as they were published, in safetensors or GGUF files.
//!
//! Only their places are kept in memory. Their values are read a slice at a time, however large the
//! model is.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::encoding::Encoding;
use crate::error::{Error, Result};

/// The largest header that the safetensors format allows.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// A model's tensors, by the names that they have in safetensors.
pub(crate) type PublishedTensors = HashMap<String, PublishedTensor>;

/// A file that stays open, so that it can still be read once it has been moved or deleted.
#[derive(Clone)]
pub(crate) struct OpenFile(Arc<Mutex<File>>);

impl OpenFile {
    pub(crate) fn new(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| Error::bad_file(path, error))?;
        Ok(Self(Arc::new(Mutex::new(file))))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, File> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read_at(&self, start: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut file = self.lock();
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(bytes)
    }
}

/// Where one tensor is, and how it is stored.
#[derive(Clone)]
pub(crate) struct PublishedTensor {
    pub path: PathBuf,
    pub file: OpenFile,
    /// The position of its first byte in the file.
    pub start: u64,
    pub encoding: Encoding,
    pub shape: Vec<usize>,
    /// Whether the rows of the two halves of each head alternate, as in most GGUF files.
    pub is_interleaved: bool,
}

impl PublishedTensor {
    /// The number of its values. It is an error if the file does not hold that many.
    pub(crate) fn count(&self) -> Result<usize> {
        let metadata = self.file.lock().metadata();
        let file_size = metadata.map_err(|error| self.damaged(error))?.len();
        let count = self.shape.iter().copied().fold(1, usize::saturating_mul);
        let bytes = self.encoding.bytes_of(count);
        if self.start.saturating_add(bytes as u64) > file_size {
            return Err(self.damaged("it is cut short"));
        }
        Ok(count)
    }

    /// Reads some of its values. The range must start and end with a whole row.
    pub(crate) fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let values = self.encoding.decode(&self.read_bytes(range)?);
        self.check_finite(&values)?;
        Ok(values)
    }

    /// Reads some whole rows of a tensor that has 4 bits, as Q4_1 blocks.
    pub(crate) fn read_four_bits(&self, range: Range<usize>) -> Result<Vec<u8>> {
        let blocks = self.encoding.to_q4_1(&self.read_bytes(range)?);
        self.check_finite(&Encoding::Q4_1.decode(&blocks))?;
        Ok(blocks)
    }

    fn read_bytes(&self, range: Range<usize>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.encoding.bytes_of(range.len())];
        let start = self.start + self.encoding.bytes_of(range.start) as u64;
        self.file
            .read_at(start, &mut bytes)
            .map_err(|error| self.damaged(error))?;
        Ok(bytes)
    }

    fn check_finite(&self, values: &[f32]) -> Result<()> {
        // A count is vectorised, where a search that may stop early is not.
        if values.iter().filter(|value| !value.is_finite()).count() > 0 {
            return Err(self.damaged("some of its weights are not numbers"));
        }
        Ok(())
    }

    fn damaged(&self, reason: impl ToString) -> Error {
        Error::bad_file(&self.path, reason)
    }
}

/// Finds a tensor, and checks its shape and that its file holds all of it.
pub(crate) fn find<'a>(
    tensors: &'a PublishedTensors,
    name: &str,
    shape: &[usize],
) -> Result<&'a PublishedTensor> {
    let Some(tensor) = tensors.get(name) else {
        let reason = format!("its files lack {name}, or store it in an unknown form");
        return Err(Error::UnsupportedModel(reason));
    };
    if tensor.shape != shape {
        let found = &tensor.shape;
        let reason = format!("{name} has shape {found:?} where the model's sizes imply {shape:?}");
        return Err(tensor.damaged(reason));
    }
    tensor.count()?;
    Ok(tensor)
}

/// Lists the tensors of safetensors files, apart from any that are not floating-point weights.
pub(crate) fn in_safetensors(shards: &[PathBuf]) -> Result<PublishedTensors> {
    let mut tensors = PublishedTensors::new();
    for path in shards {
        let file = OpenFile::new(path)?;
        let header = Header::read(&file.lock()).map_err(|error| Error::bad_file(path, error))?;
        for (name, info) in header.metadata.tensors() {
            let encoding = match info.dtype {
                Dtype::BF16 => Encoding::Bf16,
                Dtype::F16 => Encoding::F16,
                Dtype::F32 => Encoding::F32,
                _ => continue,
            };
            tensors.entry(name).or_insert(PublishedTensor {
                path: path.clone(),
                file: file.clone(),
                start: header.data_start + info.data_offsets.0 as u64,
                encoding,
                shape: info.shape.clone(),
                is_interleaved: false,
            });
        }
    }
    Ok(tensors)
}

/// The header of a safetensors file, which holds its length, then the header, and then the data.
struct Header {
    metadata: Metadata,
    /// Where the data begins, which the offsets count from.
    data_start: u64,
}

impl Header {
    fn read(mut file: &File) -> io::Result<Self> {
        let mut length_field = [0; size_of::<u64>()];
        file.read_exact(&mut length_field)?;
        let length = u64::from_le_bytes(length_field).min(MAX_HEADER_BYTES);
        Ok(Self {
            metadata: serde_json::from_reader(BufReader::new(file.take(length)))?,
            data_start: length_field.len() as u64 + length,
        })
    }
}
