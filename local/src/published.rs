//! A model's tensors as they were published, in safetensors or GGUF files.
//!
//! Only their places are kept in memory. Their values are read a slice at a time, however large the
//! model is.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use candle_core::Device;
use candle_core::quantized::{GgmlDType, ggml_file};
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::error::{Error, Result};

/// The largest header that the safetensors format allows.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// A model's tensors, by the names that they have in safetensors.
pub(crate) type PublishedTensors = HashMap<String, PublishedTensor>;

/// Where one tensor is, and how it is stored.
pub(crate) struct PublishedTensor {
    pub path: PathBuf,
    /// The position of its first byte in the file.
    pub start: u64,
    pub dtype: GgmlDType,
    pub shape: Vec<usize>,
    /// Whether the rows of the two halves of each head alternate, as in most GGUF files.
    pub is_interleaved: bool,
}

impl PublishedTensor {
    /// The number of its values. It is an error if the file does not hold that many.
    pub(crate) fn count(&self) -> Result<usize> {
        let metadata = self.path.metadata();
        let file_size = metadata.map_err(|error| self.damaged(error))?.len();
        let count = self.shape.iter().copied().fold(1, usize::saturating_mul);
        if self.start.saturating_add(self.bytes_of(count) as u64) > file_size {
            return Err(self.damaged("it is cut short"));
        }
        Ok(count)
    }

    /// Reads some of its values. The range must start and end with a whole row.
    pub(crate) fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let size = self.bytes_of(range.len());
        // The buffer holds words, because candle casts the bytes without checking their alignment.
        let mut words = vec![0u32; size.div_ceil(size_of::<u32>())];
        let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..size];
        let start = self.start + self.bytes_of(range.start) as u64;
        read_at(&self.path, start, bytes).map_err(|error| self.damaged(error))?;

        let values: Vec<f32> =
            ggml_file::qtensor_from_ggml(self.dtype, bytes, vec![range.len()], &Device::Cpu)
                .and_then(|tensor| tensor.dequantize(&Device::Cpu)?.to_vec1())
                .map_err(|error| self.damaged(error))?;
        if !values.iter().all(|value| value.is_finite()) {
            return Err(self.damaged("some of its weights are not numbers"));
        }
        Ok(values)
    }

    fn bytes_of(&self, values: usize) -> usize {
        (values / self.dtype.block_size()).saturating_mul(self.dtype.type_size())
    }

    fn damaged(&self, reason: impl ToString) -> Error {
        Error::bad_file(&self.path, reason)
    }
}

fn read_at(path: &Path, start: u64, bytes: &mut [u8]) -> io::Result<()> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    file.read_exact(bytes)
}

/// Lists the tensors of safetensors files, apart from any that are not floating-point weights.
pub(crate) fn in_safetensors(shards: &[PathBuf]) -> Result<PublishedTensors> {
    let mut tensors = PublishedTensors::new();
    for path in shards {
        let header = Header::read(path).map_err(|error| Error::bad_file(path, error))?;
        for (name, info) in header.metadata.tensors() {
            let dtype = match info.dtype {
                Dtype::BF16 => GgmlDType::BF16,
                Dtype::F16 => GgmlDType::F16,
                Dtype::F32 => GgmlDType::F32,
                _ => continue,
            };
            tensors.entry(name).or_insert(PublishedTensor {
                path: path.clone(),
                start: header.data_start + info.data_offsets.0 as u64,
                dtype,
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
    fn read(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut length_field = [0; size_of::<u64>()];
        file.read_exact(&mut length_field)?;
        let length = u64::from_le_bytes(length_field).min(MAX_HEADER_BYTES);
        Ok(Self {
            metadata: serde_json::from_reader(BufReader::new(file.take(length)))?,
            data_start: length_field.len() as u64 + length,
        })
    }
}
