//! The cached weights file: a fingerprint of the source, then each tensor followed by its CRC-32.
//!
//! Unlike GGUF through candle, this can be written one tensor at a time and shows when it is damaged.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use candle_core::quantized::{GgmlDType, QMatMul, QTensor, ggml_file};
use candle_core::{DType, Device, Module, Tensor};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::llama::config::{Config, TensorSpec};

pub(crate) type Fingerprint = [u8; 32];

/// Matrices are quantised; the small norm vectors stay exact.
pub(crate) fn dtype(spec: &TensorSpec) -> GgmlDType {
    if spec.shape.len() == 2 {
        GgmlDType::Q8_0
    } else {
        GgmlDType::F32
    }
}

fn stored_size(spec: &TensorSpec) -> usize {
    spec.shape.iter().product::<usize>() / dtype(spec).block_size() * dtype(spec).type_size()
        + size_of::<u32>()
}

/// Reads every tensor, and a fingerprint of their contents. Fails if the file is damaged or from another `source`.
pub(crate) fn read(
    path: &Path,
    config: &Config,
    source: &Fingerprint,
) -> io::Result<(Vec<Arc<QTensor>>, Fingerprint)> {
    let mut found = Fingerprint::default();
    File::open(path)?.read_exact(&mut found)?;
    if found != *source {
        return Err(io::Error::other("it was made from other files"));
    }
    let mut end = found.len() as u64;
    let mut placed = Vec::new();
    for spec in config.tensors() {
        let start = end;
        end += stored_size(&spec) as u64;
        placed.push((start, spec));
    }
    if path.metadata()?.len() != end {
        return Err(io::Error::other("it has the wrong size"));
    }
    // A pool of our own, so that the host's global one is neither started nor held up.
    let pool = rayon::ThreadPoolBuilder::new()
        .build()
        .map_err(io::Error::other)?;
    let tensors: Vec<_> = pool.install(|| {
        let each = placed
            .par_iter()
            .map_init(Vec::new, |buffer, (start, spec)| {
                read_one(path, *start, spec, buffer)
            });
        each.collect::<io::Result<_>>()
    })?;
    let contents = tensors
        .iter()
        .fold(Sha256::new_with_prefix(source), |hash, (_, crc)| {
            hash.chain_update(crc)
        });
    Ok((
        tensors.into_iter().map(|(tensor, _)| tensor).collect(),
        contents.finalize().into(),
    ))
}

fn read_one(
    path: &Path,
    start: u64,
    spec: &TensorSpec,
    buffer: &mut Vec<u32>,
) -> io::Result<(Arc<QTensor>, [u8; 4])> {
    // Words, as candle casts the bytes to its block types without checking their alignment.
    let size = stored_size(spec) - size_of::<u32>();
    buffer.resize(buffer.len().max(size.div_ceil(size_of::<u32>())), 0);
    let bytes = &mut bytemuck::cast_slice_mut(buffer)[..size];
    let mut crc = [0; 4];
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    file.read_exact(bytes)?;
    file.read_exact(&mut crc)?;
    if crc32fast::hash(bytes).to_le_bytes() != crc {
        return Err(io::Error::other(format!("{} is damaged", spec.name)));
    }
    let build = || {
        let tensor = Arc::new(ggml_file::qtensor_from_ggml(
            dtype(spec),
            bytes,
            spec.shape.clone(),
            &Device::Cpu,
        )?);
        if let [_, columns] = spec.shape[..] {
            // candle repacks a matrix on first use. Here that happens on every core, not just one.
            QMatMul::QTensor(tensor.clone()).forward(&Tensor::zeros(
                (1, columns),
                DType::F32,
                &Device::Cpu,
            )?)?;
        }
        candle_core::Result::Ok(tensor)
    };
    Ok((build().map_err(io::Error::other)?, crc))
}
