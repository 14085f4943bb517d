//! Turns safetensors files into the cached weights file, a slice of one tensor at a time.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use candle_core::quantized::QTensor;
use candle_core::{DType, Device, Tensor};
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::cache::weights::{self, Fingerprint};
use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::llama::config::{BLOCK, Config, TensorSpec};
use crate::llama::hadamard::mix;

/// Values quantised at once.
const SLICE: usize = BLOCK << 15;
/// The largest header that the safetensors format allows.
const MAX_HEADER: u64 = 100_000_000;

struct Shard<'a> {
    path: &'a Path,
    file: File,
    header: Metadata,
    data_start: u64,
}

impl<'a> Shard<'a> {
    fn open(path: &'a Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length).min(MAX_HEADER);
        let header: Metadata = serde_json::from_reader(io::BufReader::new((&file).take(length)))?;
        let data_start = 8 + length;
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

/// Writes `target` atomically. The caller holds the model's lock.
pub(crate) fn write(
    shards: &[PathBuf],
    config: &Config,
    source: &Fingerprint,
    target: &Path,
    caller: &Caller,
) -> Result<()> {
    let shards = shards
        .iter()
        .map(|path| Shard::open(path).map_err(|e| Error::bad_file(path, e)));
    let shards = shards.collect::<Result<Vec<_>>>()?;
    // A fixed name, so that what a killed process left is overwritten.
    let partial = target.with_extension("part");
    let file = File::create(&partial).map_err(Error::cache(target))?;
    let write = |bytes: &[u8]| (&file).write_all(bytes).map_err(Error::cache(target));
    let written = write(source).and_then(|()| write_tensors(&shards, config, &write, caller));
    let written = written.and_then(|()| file.sync_all().map_err(Error::cache(target)));
    drop(file);
    written
        .and_then(|()| fs::rename(&partial, target).map_err(Error::cache(target)))
        .inspect_err(|_| {
            let _ = fs::remove_file(&partial);
        })
}

fn write_tensors(
    shards: &[Shard],
    config: &Config,
    write: &dyn Fn(&[u8]) -> Result<()>,
    caller: &Caller,
) -> Result<()> {
    let specs = config.tensors();
    let located = specs
        .iter()
        .map(|spec| locate(shards, spec))
        .collect::<Result<Vec<_>>>()?;
    let total = located
        .iter()
        .map(|(_, _, start, end)| (end - start) as u64)
        .sum();
    let (mut done, mut raw) = (0, Vec::new());
    for (spec, (shard, dtype, start, end)) in specs.iter().zip(located) {
        let unreadable = |error| Error::bad_file(shard.path, error);
        let mut crc = crc32fast::Hasher::new();
        (&shard.file)
            .seek(SeekFrom::Start(shard.data_start + start as u64))
            .map_err(unreadable)?;
        let step = SLICE * dtype.size_in_bytes();
        for offset in (start..end).step_by(step) {
            caller.check()?;
            raw.resize(step.min(end - offset), 0);
            (&shard.file).read_exact(&mut raw).map_err(unreadable)?;
            let quantised = quantise(&raw, dtype, spec).map_err(Error::internal)?;
            let bytes = quantised.data().map_err(Error::internal)?;
            crc.update(&bytes);
            write(&bytes)?;
            done += raw.len() as u64;
        }
        write(&crc.finalize().to_le_bytes())?;
        caller.report("Quantising the model", done, total);
    }
    Ok(())
}

fn quantise(raw: &[u8], dtype: DType, spec: &TensorSpec) -> candle_core::Result<QTensor> {
    let count = raw.len() / dtype.size_in_bytes();
    let mut values = Tensor::from_raw_buffer(raw, dtype, &[count], &Device::Cpu)?
        .to_dtype(DType::F32)?
        .to_vec1()?;
    if let [_, width] = spec.shape[..] {
        mix(&mut values, width);
    }
    QTensor::quantize(
        &Tensor::from_vec(values, count, &Device::Cpu)?,
        weights::dtype(spec),
    )
}

/// The shard that holds a tensor, with the tensor's type and byte range.
fn locate<'a>(
    shards: &'a [Shard],
    spec: &TensorSpec,
) -> Result<(&'a Shard<'a>, DType, usize, usize)> {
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
            return Err(Error::UnsupportedModel(format!(
                "{name} is stored as {other:?}"
            )));
        }
    };
    Ok((shard, dtype, info.data_offsets.0, info.data_offsets.1))
}
