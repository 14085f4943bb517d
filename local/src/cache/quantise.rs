//! Turns a model's published tensors into the cached weights file.
//!
//! A matrix that has 4 bits keeps them. Any other is rounded to 8 bits, whatever its own
//! quantisation: it loses next to nothing more, and only two forms need a fast product.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::source::Source;
use super::weights::{self, Entry};
use crate::caller::Caller;
use crate::encoding::Encoding;
use crate::error::{Error, Result};
use crate::math::cpu::Cpu;
use crate::math::matrix::quantise;
use crate::published::{self, PublishedTensor, PublishedTensors};

/// About how many values are quantised at once.
const SLICE_VALUES: usize = 1 << 18;

/// Writes a weights file, in the format that [`weights`] describes. Its user holds the model's lock.
pub(crate) struct Writer {
    file: File,
    /// The file is removed if the writer is dropped unfinished.
    partial: TempPath,
    /// The name that the file will have.
    target: PathBuf,
    entries: Vec<Entry>,
    head_dim: usize,
    cpu: Cpu,
    /// For each tensor that is already written, by its index, the name of the shard that it is from.
    written: HashMap<usize, String>,
}

impl Writer {
    pub(crate) fn create(source: &Source, target: PathBuf) -> Result<Self> {
        // The name is fixed, so that what a killed process left is overwritten.
        let partial = target.with_extension("part");
        let mut file = File::create(&partial).map_err(Error::cache(&target))?;
        let partial = TempPath::try_from_path(partial).map_err(Error::cache(&target))?;
        let written = file.write_all(&source.fingerprint);
        written.map_err(Error::cache(&target))?;
        Ok(Self {
            file,
            partial,
            target,
            entries: weights::entries(&source.config),
            head_dim: source.config.head_dim(),
            cpu: Cpu::available()[0],
            written: HashMap::new(),
        })
    }

    /// Writes the tensors that have arrived in a shard, of which the file at `path` holds a start.
    ///
    /// What fails here is left for [`finish`](Self::finish), which reports it if it fails again.
    pub(crate) fn write_early(&mut self, shard: &str, path: &Path, caller: &Caller) {
        let Ok(tensors) = published::in_safetensors(&[path.into()]) else {
            return;
        };
        for (index, entry) in self.entries.iter().enumerate() {
            if !self.written.contains_key(&index)
                && let Ok(tensor) = published::find(&tensors, &entry.spec.name, &entry.spec.shape)
                && self.write_tensor(entry, tensor, caller).is_ok()
            {
                self.written.insert(index, shard.into());
            }
        }
    }

    /// Forgets what was written from a shard, since its download has begun again.
    pub(crate) fn forget(&mut self, shard: &str) {
        self.written.retain(|_, from| from != shard);
    }

    /// Writes the tensors that are left, and gives the file its name.
    pub(crate) fn finish(self, tensors: &PublishedTensors, caller: &Caller) -> Result<()> {
        // All are looked for first, so that a missing one is reported before the slow work.
        let mut left = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            let tensor = published::find(tensors, &entry.spec.name, &entry.spec.shape)?;
            if !self.written.contains_key(&index) {
                left.push((entry, tensor));
            }
        }
        let size = |entry: &Entry| entry.bytes.end - entry.bytes.start;
        let total = left.iter().map(|(entry, _)| size(entry)).sum();
        let mut done = 0;
        for (entry, tensor) in left {
            self.write_tensor(entry, tensor, caller)?;
            done += size(entry);
            caller.report("Quantising the model", done, total);
        }

        self.file.sync_all().map_err(Error::cache(&self.target))?;
        // Windows does not rename a file that is open.
        drop(self.file);
        let renamed = self.partial.persist(&self.target);
        renamed.map_err(|failure| Error::cache(&self.target)(failure.error))
    }

    fn write_tensor(&self, entry: &Entry, tensor: &PublishedTensor, caller: &Caller) -> Result<()> {
        let mut file = &self.file;
        let failed = Error::cache(&self.target);
        file.seek(SeekFrom::Start(entry.bytes.start))
            .map_err(&failed)?;

        let count = tensor.count()?;
        let row_length = entry.spec.columns().unwrap_or(1);
        // A slice splits neither a row nor a head, since each is rearranged as a whole.
        let slice_length = SLICE_VALUES.next_multiple_of(self.head_dim * row_length);
        let mut crc = crc32fast::Hasher::new();
        for start in (0..count).step_by(slice_length) {
            caller.check()?;
            let mut bytes = self.convert(entry, tensor, start..count.min(start + slice_length))?;
            if tensor.is_interleaved {
                let row_bytes = entry.encoding.bytes_of(row_length);
                bytes = separate_halves(&bytes, self.head_dim, row_bytes);
            }
            crc.update(&bytes);
            file.write_all(&bytes).map_err(&failed)?;
        }
        file.write_all(&crc.finalize().to_le_bytes())
            .map_err(&failed)
    }

    /// Reads whole rows of a tensor, in the form in which the cache stores them.
    fn convert(
        &self,
        entry: &Entry,
        tensor: &PublishedTensor,
        range: Range<usize>,
    ) -> Result<Vec<u8>> {
        if entry.encoding == Encoding::Q4_1 {
            return tensor.read_four_bits(range);
        }
        let values = tensor.read(range)?;
        Ok(match entry.spec.columns() {
            Some(columns) => quantise(self.cpu, values, columns),
            None => values
                .iter()
                .flat_map(|value| value.to_le_bytes())
                .collect(),
        })
    }
}

/// Puts the even rows of each head before its odd rows, which is the order that `rope` expects.
fn separate_halves(bytes: &[u8], rows_per_head: usize, row_bytes: usize) -> Vec<u8> {
    let mut separated = Vec::with_capacity(bytes.len());
    for head in bytes.chunks(rows_per_head * row_bytes) {
        for first in [0, 1] {
            for row in head.chunks(row_bytes).skip(first).step_by(2) {
                separated.extend_from_slice(row);
            }
        }
    }
    separated
}
