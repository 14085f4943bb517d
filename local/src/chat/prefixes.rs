//! Prompts already computed: recent ones in memory, and their static parts on disk.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::cache::weights::Fingerprint;
use crate::llama::sequence::{Kv, LANES, Row};

/// Changes with the page layout or the arithmetic of the forward pass.
const FORMAT: &str = "kv-1";
const MAX_SEQUENCES: usize = 32;

/// Recent sequences, oldest first.
pub(crate) struct Memory {
    sequences: VecDeque<Kv>,
    limit: usize,
}

impl Memory {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            sequences: VecDeque::new(),
            limit,
        }
    }

    /// The longest known prefix of `tokens`.
    pub(crate) fn longest(&self, tokens: &[u32]) -> Option<Kv> {
        let common = |kv: &Kv| {
            kv.tokens
                .iter()
                .zip(tokens)
                .take_while(|(a, b)| a == b)
                .count()
        };
        self.sequences
            .iter()
            .max_by_key(|kv| common(kv))
            .map(|kv| kv.prefix(common(kv)))
    }

    pub(crate) fn keep(&mut self, kv: Kv) {
        self.sequences
            .retain(|old| !kv.tokens.starts_with(&old.tokens));
        self.sequences.push_back(kv);
        // The newest stays whatever its size: the next step most likely continues it.
        while self.sequences.len() > MAX_SEQUENCES
            || (self.sequences.len() > 1 && self.bytes() > self.limit)
        {
            self.sequences.pop_front();
        }
    }

    fn bytes(&self) -> usize {
        let mut seen = HashSet::new();
        let pages = self.sequences.iter().flat_map(|kv| &kv.pages);
        pages
            .filter(|page| seen.insert(Arc::as_ptr(page)))
            .map(|page| page.len() * size_of::<Row>())
            .sum()
    }
}

/// One file per prefix, shared by all models and processes: its pages, then their CRC-32.
/// A file's modification time is its last use.
pub(crate) struct Disk {
    folder: PathBuf,
    model: Fingerprint,
    limit: u64,
}

impl Disk {
    pub(crate) fn new(folder: PathBuf, model: Fingerprint, limit: u64) -> Self {
        Self {
            folder,
            model,
            limit,
        }
    }

    fn path(&self, tokens: &[u32]) -> PathBuf {
        let hash = Sha256::new_with_prefix(FORMAT)
            .chain_update(self.model)
            .chain_update(bytemuck::cast_slice(tokens));
        self.folder.join(format!("{:.32x}.kv", hash.finalize()))
    }

    /// Marks the prefix as just used, and tells whether it is there.
    pub(crate) fn touch(&self, tokens: &[u32]) -> bool {
        let path = self.path(tokens);
        let _ = File::options()
            .write(true)
            .open(&path)
            .and_then(|file| file.set_modified(SystemTime::now()));
        path.exists()
    }

    /// Fills `empty` with the saved prefix. A damaged file is removed, so that it is saved afresh.
    pub(crate) fn load(&self, tokens: &[u32], empty: Kv) -> Option<Kv> {
        let path = self.path(tokens);
        let file = File::open(&path).ok()?;
        read(file, tokens, empty)
            .inspect_err(|error| {
                tracing::warn!(%error, path = %path.display(), "dropping a damaged prompt prefix");
                let _ = fs::remove_file(&path);
            })
            .ok()
    }

    /// A failure only costs time later, so it is logged and not returned.
    pub(crate) fn save(&self, kv: &Kv) {
        if let Err(error) = self.write(kv) {
            tracing::warn!(%error, folder = %self.folder.display(), "could not save a prompt prefix");
        }
    }

    fn write(&self, kv: &Kv) -> io::Result<()> {
        let size = kv.pages.len() * kv.page_rows() * size_of::<Row>() + size_of::<u32>();
        let Some(room) = self.limit.checked_sub(size as u64) else {
            return Ok(());
        };
        fs::create_dir_all(&self.folder)?;
        self.shrink_to(room)?;
        let mut file = tempfile::Builder::new()
            .suffix(".kv")
            .tempfile_in(&self.folder)?;
        let mut crc = crc32fast::Hasher::new();
        for page in &kv.pages {
            let bytes = bytemuck::cast_slice(page.as_flattened());
            crc.update(bytes);
            file.write_all(bytes)?;
        }
        file.write_all(&crc.finalize().to_le_bytes())?;
        file.persist(self.path(&kv.tokens))?;
        Ok(())
    }

    /// Removes the least recently used files, including any that a killed process left half written.
    fn shrink_to(&self, room: u64) -> io::Result<()> {
        let entries = fs::read_dir(&self.folder)?
            .flatten()
            .map(|entry| entry.path());
        let mut files: Vec<_> = entries
            .filter(|path| path.extension().is_some_and(|extension| extension == "kv"))
            .filter_map(|path| {
                path.metadata()
                    .and_then(|m| Ok((m.modified()?, m.len(), path)))
                    .ok()
            })
            .collect();
        files.sort();
        let mut total = 0;
        for (_, size, path) in files.into_iter().rev() {
            total += size;
            if total > room {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn read(mut file: File, tokens: &[u32], mut kv: Kv) -> io::Result<Kv> {
    let mut crc = crc32fast::Hasher::new();
    for _ in tokens.chunks(LANES) {
        let mut page = vec![[0u16; LANES]; kv.page_rows()];
        let bytes = bytemuck::cast_slice_mut(page.as_flattened_mut());
        file.read_exact(bytes)?;
        crc.update(bytes);
        kv.pages.push(Arc::new(page));
    }
    let mut saved = [0; 4];
    file.read_exact(&mut saved)?;
    if saved != crc.finalize().to_le_bytes() {
        return Err(io::Error::other("its checksum is wrong"));
    }
    kv.tokens = tokens.into();
    Ok(kv)
}
