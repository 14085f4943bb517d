//! Turns a model's safetensors files into the cached weights file.
//!
//! Each matrix is mixed (see [`mix`]) and then rounded to Q8_0, in which 32 values of 8 bits share
//! one scale. This is done a slice of one tensor at a time, so it needs little memory however
//! large the model is.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use candle_core::quantized::QTensor;
use candle_core::{DType, Device, Tensor};
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::weights;
use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::files::Fingerprint;
use crate::llama::config::{BLOCK, Config, TensorSpec};
use crate::llama::hadamard::mix;

/// The values that are quantised at once. As a power of two, it splits no block, and no span that
/// is mixed.
const SLICE_VALUES: usize = BLOCK << 15;
/// The largest header that the safetensors format allows.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// Writes the weights file `target` atomically. The caller holds the model's lock.
pub(super) fn write(
    shard_paths: &[PathBuf],
    config: &Config,
    source: &Fingerprint,
    target: &Path,
    caller: &Caller,
) -> Result<()> {
    let mut shards = Vec::new();
    for path in shard_paths {
        shards.push(Shard::open(path).map_err(|error| Error::bad_file(path, error))?);
    }

    // The name is fixed, so that what a killed process left is overwritten.
    let partial = target.with_extension("part");
    let file = File::create(&partial).map_err(Error::cache(target))?;
    let outcome = Writer { file, target }
        .write_model(&shards, config, source, caller)
        .and_then(|()| fs::rename(&partial, target).map_err(Error::cache(target)));
    if outcome.is_err() {
        let _ = fs::remove_file(&partial);
    }
    outcome
}

/// Writes a weights file, in the format that [`weights`] describes.
struct Writer<'a> {
    file: File,
    /// The name that the file will have, for errors.
    target: &'a Path,
}

impl Writer<'_> {
    /// Writes the whole file, and closes it so that it can be renamed.
    fn write_model(
        mut self,
        shards: &[Shard],
        config: &Config,
        source: &Fingerprint,
        caller: &Caller,
    ) -> Result<()> {
        // All are looked for first, so that a missing one is reported before the slow work.
        let mut tensors = Vec::new();
        for spec in config.tensors() {
            tensors.push(SourceTensor::find(spec, shards)?);
        }
        let total = tensors.iter().map(|tensor| tensor.bytes as u64).sum();

        self.write_bytes(source)?;
        let mut buffer = Vec::new();
        let mut done = 0;
        for tensor in &tensors {
            self.write_tensor(tensor, &mut buffer, caller)?;
            done += tensor.bytes as u64;
            caller.report("Quantising the model", done, total);
        }
        self.file.sync_all().map_err(Error::cache(self.target))
    }

    fn write_tensor(
        &mut self,
        tensor: &SourceTensor,
        buffer: &mut Vec<u8>,
        caller: &Caller,
    ) -> Result<()> {
        let unreadable = |error| Error::bad_file(tensor.shard.path, error);
        let mut input = &tensor.shard.file;
        input
            .seek(SeekFrom::Start(tensor.start))
            .map_err(unreadable)?;

        let slice_bytes = SLICE_VALUES * tensor.dtype.size_in_bytes();
        let mut crc = crc32fast::Hasher::new();
        for offset in (0..tensor.bytes).step_by(slice_bytes) {
            caller.check()?;
            buffer.resize(slice_bytes.min(tensor.bytes - offset), 0);
            input.read_exact(buffer).map_err(unreadable)?;
            let quantised = tensor.quantise(buffer).map_err(Error::internal)?;
            let bytes = quantised.data().map_err(Error::internal)?;
            crc.update(&bytes);
            self.write_bytes(&bytes)?;
        }
        self.write_bytes(&crc.finalize().to_le_bytes())
    }

    fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.file.write_all(bytes);
        written.map_err(Error::cache(self.target))
    }
}

/// An open safetensors file. It holds the length of its header, the header, and then the data.
struct Shard<'a> {
    path: &'a Path,
    file: File,
    header: Metadata,
    /// Where the data begins, which the header's offsets count from.
    data_start: u64,
}

impl<'a> Shard<'a> {
    fn open(path: &'a Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut length_field = [0; size_of::<u64>()];
        file.read_exact(&mut length_field)?;
        let header_bytes = u64::from_le_bytes(length_field).min(MAX_HEADER_BYTES);
        let header: Metadata = serde_json::from_reader(BufReader::new((&file).take(header_bytes)))?;

        let data_start = length_field.len() as u64 + header_bytes;
        if file.metadata()?.len() < data_start + header.data_len() as u64 {
            return Err(io::Error::other("it is cut short"));
        }
        Ok(Self {
            path,
            file,
            header,
            data_start,
        })
    }
}

/// A tensor as it was published, and where it is.
struct SourceTensor<'a> {
    spec: TensorSpec,
    shard: &'a Shard<'a>,
    dtype: DType,
    /// The position of its first byte in the shard's file.
    start: u64,
    bytes: usize,
}

impl<'a> SourceTensor<'a> {
    /// Finds a tensor among the shards, and checks its shape and type.
    fn find(spec: TensorSpec, shards: &'a [Shard]) -> Result<Self> {
        let name = &spec.name;
        let (shard, info) = shards
            .iter()
            .find_map(|shard| Some((shard, shard.header.info(name)?)))
            .ok_or_else(|| Error::UnsupportedModel(format!("its safetensors files lack {name}")))?;
        if info.shape != spec.shape {
            let reason = format!(
                "{name} has shape {:?} where config.json implies {:?}",
                info.shape, spec.shape
            );
            return Err(Error::bad_file(shard.path, reason));
        }
        let dtype = match info.dtype {
            Dtype::BF16 => DType::BF16,
            Dtype::F16 => DType::F16,
            Dtype::F32 => DType::F32,
            other => {
                let reason = format!("{name} is stored as {other:?}");
                return Err(Error::UnsupportedModel(reason));
            }
        };
        let (start, end) = info.data_offsets;
        Ok(Self {
            spec,
            shard,
            dtype,
            start: shard.data_start + start as u64,
            bytes: end - start,
        })
    }

    /// Converts a slice of this tensor's bytes to the form in which the cache stores it.
    fn quantise(&self, slice: &[u8]) -> candle_core::Result<QTensor> {
        let count = slice.len() / self.dtype.size_in_bytes();
        let mut values = Tensor::from_raw_buffer(slice, self.dtype, &[count], &Device::Cpu)?
            .to_dtype(DType::F32)?
            .to_vec1()?;
        if let Some(columns) = self.spec.columns() {
            mix(&mut values, columns);
        }
        let values = Tensor::from_vec(values, count, &Device::Cpu)?;
        QTensor::quantize(&values, weights::stored_type(&self.spec))
    }
}
