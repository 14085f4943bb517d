//! Turns a model's published tensors into the cached weights file.
//!
//! Each matrix is mixed (see [`mix`]) and then rounded to Q8_0, in which 32 values of 8 bits share
//! one scale. That goes for a GGUF model too, whatever its own quantisation: it loses next to
//! nothing more, and one form of matrix is all that needs a fast product on each processor.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use candle_core::quantized::QTensor;
use candle_core::{Device, Tensor};

use super::weights;
use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::files::Fingerprint;
use crate::llama::config::{Config, TensorSpec};
use crate::llama::hadamard::mix;
use crate::published::{PublishedTensor, PublishedTensors};

/// About how many values are quantised at once.
const SLICE_VALUES: usize = 1 << 20;

/// Writes the weights file `target` atomically. The caller holds the model's lock.
pub(super) fn write(
    tensors: &PublishedTensors,
    config: &Config,
    source: &Fingerprint,
    target: &Path,
    caller: &Caller,
) -> Result<()> {
    // The name is fixed, so that what a killed process left is overwritten.
    let partial = target.with_extension("part");
    let writer = Writer {
        file: File::create(&partial).map_err(Error::cache(target))?,
        target,
        config,
        caller,
    };
    let outcome = writer
        .write_model(tensors, source)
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
    config: &'a Config,
    caller: &'a Caller<'a>,
}

impl Writer<'_> {
    /// Writes the whole file, and closes it so that it can be renamed.
    fn write_model(mut self, tensors: &PublishedTensors, source: &Fingerprint) -> Result<()> {
        let specs = self.config.tensors();
        // All are looked for first, so that a missing one is reported before the slow work.
        let mut total = 0;
        for spec in &specs {
            total += find(spec, tensors)?.count()? as u64;
        }

        self.write_bytes(source)?;
        let mut done = 0;
        for spec in &specs {
            let tensor = find(spec, tensors)?;
            self.write_tensor(spec, tensor)?;
            done += tensor.count()? as u64;
            self.caller.report("Quantising the model", done, total);
        }
        self.file.sync_all().map_err(Error::cache(self.target))
    }

    fn write_tensor(&mut self, spec: &TensorSpec, tensor: &PublishedTensor) -> Result<()> {
        let count = tensor.count()?;
        let row_length = spec.columns().unwrap_or(1);
        let head_length = self.config.head_dim() * row_length;
        // A slice splits neither a row nor a head, since each is rearranged as a whole.
        let slice_length = SLICE_VALUES.next_multiple_of(head_length);

        let mut crc = crc32fast::Hasher::new();
        for start in (0..count).step_by(slice_length) {
            self.caller.check()?;
            let mut values = tensor.read(start..count.min(start + slice_length))?;
            if tensor.is_interleaved {
                values = separate_halves(&values, head_length, row_length);
            }
            let quantised = quantise(spec, values).map_err(Error::internal)?;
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

/// Finds a tensor, and checks its shape.
fn find<'a>(spec: &TensorSpec, tensors: &'a PublishedTensors) -> Result<&'a PublishedTensor> {
    let name = &spec.name;
    let Some(tensor) = tensors.get(name) else {
        let reason = format!("its files lack {name}, or store it in an unknown form");
        return Err(Error::UnsupportedModel(reason));
    };
    if tensor.shape != spec.shape {
        let reason = format!(
            "{name} has shape {:?} where the model's sizes imply {:?}",
            tensor.shape, spec.shape
        );
        return Err(Error::bad_file(&tensor.path, reason));
    }
    Ok(tensor)
}

/// Puts the even rows of each head before its odd rows, which is the order that `rope` expects.
fn separate_halves(values: &[f32], head_length: usize, row_length: usize) -> Vec<f32> {
    let mut separated = Vec::with_capacity(values.len());
    for head in values.chunks(head_length) {
        for first in [0, 1] {
            for row in head.chunks(row_length).skip(first).step_by(2) {
                separated.extend_from_slice(row);
            }
        }
    }
    separated
}

/// Converts whole rows of a tensor to the form in which the cache stores them.
fn quantise(spec: &TensorSpec, mut values: Vec<f32>) -> candle_core::Result<QTensor> {
    if let Some(columns) = spec.columns() {
        mix(&mut values, columns);
    }
    let count = values.len();
    let values = Tensor::from_vec(values, count, &Device::Cpu)?;
    QTensor::quantize(&values, weights::stored_type(spec))
}
