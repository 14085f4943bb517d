//! Keeps prompts that are already computed, since reading a prompt is most of a request's time.
//!
//! [`RecentSequences`] holds whole conversations in memory, so that a task's next step reads only
//! what is new. [`SavedPrefixes`] holds the part of a prompt that no run changes on disk, so that a
//! new process does not read it again.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::files::Fingerprint;
use crate::math::sequence::{LANES, Sequence};

/// Goes into each file's name. It changes with the page layout or the forward pass's arithmetic.
const FORMAT: &str = "kv-4";
/// The most sequences in memory, however small they are.
const MAX_SEQUENCES: usize = 32;

/// The sequences of the latest requests.
pub(crate) struct RecentSequences {
    /// The sequences, oldest first.
    sequences: VecDeque<Sequence>,
    max_bytes: usize,
}

impl RecentSequences {
    pub(crate) fn new(max_bytes: usize) -> Self {
        Self {
            sequences: VecDeque::new(),
            max_bytes,
        }
    }

    /// The longest start of `tokens` that any of the sequences shares.
    pub(crate) fn longest(&self, tokens: &[u32]) -> Option<Sequence> {
        let shared = |sequence: &&Sequence| common_length(&sequence.tokens, tokens);
        let best = self.sequences.iter().max_by_key(shared)?;
        Some(best.prefix(shared(&best)))
    }

    /// Adds a sequence in place of those that it continues, and drops the oldest beyond the limits.
    pub(crate) fn keep(&mut self, sequence: Sequence) {
        self.sequences
            .retain(|old| !sequence.tokens.starts_with(&old.tokens));
        self.sequences.push_back(sequence);
        // The newest stays whatever its size, since the next step most likely continues it.
        while self.sequences.len() > 1 && self.is_over_limits() {
            self.sequences.pop_front();
        }
    }

    fn is_over_limits(&self) -> bool {
        self.sequences.len() > MAX_SEQUENCES || self.bytes() > self.max_bytes
    }

    /// The memory that the pages take. A page that sequences share counts once.
    fn bytes(&self) -> usize {
        let mut counted = HashSet::new();
        let mut bytes = 0;
        for sequence in &self.sequences {
            for page in &sequence.pages {
                if counted.insert(Arc::as_ptr(page)) {
                    bytes += sequence.bytes_per_page();
                }
            }
        }
        bytes
    }
}

/// How many tokens both start with.
pub(super) fn common_length(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// A folder with one file for each prefix, which all models and processes share.
///
/// A file holds the prefix's pages, and then their CRC-32. Its name is a hash of the model and the
/// tokens, and its modification time is that of its last use.
pub(crate) struct SavedPrefixes {
    folder: PathBuf,
    model: Fingerprint,
    max_bytes: u64,
}

/// What decides whether a file of a prefix is removed. These sort by their last use.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SavedFile {
    last_used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

impl SavedPrefixes {
    pub(crate) fn new(folder: PathBuf, model: Fingerprint, max_bytes: u64) -> Self {
        Self {
            folder,
            model,
            max_bytes,
        }
    }

    /// Marks the prefix as just used, and tells whether it is there.
    pub(crate) fn touch(&self, tokens: &[u32]) -> bool {
        let path = self.path(tokens);
        // A file that cannot be marked can still be read.
        if let Ok(file) = File::options().write(true).open(&path) {
            let _ = file.set_modified(SystemTime::now());
        }
        path.exists()
    }

    /// Fills `empty` with the saved prefix. A damaged file is removed, so that it is saved afresh.
    pub(crate) fn load(&self, tokens: &[u32], empty: Sequence) -> Option<Sequence> {
        let path = self.path(tokens);
        let file = File::open(&path).ok()?;
        match read_pages(file, tokens, empty) {
            Ok(sequence) => Some(sequence),
            Err(error) => {
                tracing::warn!(%error, path = %path.display(), "dropping a damaged prompt prefix");
                let _ = fs::remove_file(&path);
                None
            }
        }
    }

    /// Saves a prefix. A failure only costs time later, so it is logged and not returned.
    pub(crate) fn save(&self, prefix: &Sequence) {
        if let Err(error) = self.try_save(prefix) {
            let folder = self.folder.display();
            tracing::warn!(%error, %folder, "could not save a prompt prefix");
        }
    }

    fn try_save(&self, prefix: &Sequence) -> io::Result<()> {
        let bytes = (prefix.pages.len() * prefix.bytes_per_page() + size_of::<u32>()) as u64;
        if bytes > self.max_bytes {
            return Ok(());
        }
        fs::create_dir_all(&self.folder)?;
        self.shrink_to(self.max_bytes - bytes)?;

        // With this suffix, a file that a killed process left half written is removed in its turn.
        let mut file = tempfile::Builder::new()
            .suffix(".kv")
            .tempfile_in(&self.folder)?;
        write_pages(&mut file, prefix)?;
        file.persist(self.path(&prefix.tokens))?;
        Ok(())
    }

    /// Removes the least recently used files, until the rest take at most `max_bytes`.
    fn shrink_to(&self, max_bytes: u64) -> io::Result<()> {
        let mut files = self.files()?;
        files.sort();
        let mut total = 0;
        for file in files.into_iter().rev() {
            total += file.bytes;
            if total > max_bytes {
                let _ = fs::remove_file(file.path);
            }
        }
        Ok(())
    }

    /// The files of all models' prefixes, except any that another process has just removed.
    fn files(&self) -> io::Result<Vec<SavedFile>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let path = entry.path();
            if path.extension().is_some_and(|extension| extension == "kv")
                && let Ok(metadata) = path.metadata()
                && let Ok(last_used) = metadata.modified()
            {
                files.push(SavedFile {
                    last_used,
                    bytes: metadata.len(),
                    path,
                });
            }
        }
        Ok(files)
    }

    fn path(&self, tokens: &[u32]) -> PathBuf {
        let hash = Sha256::new_with_prefix(FORMAT)
            .chain_update(self.model)
            .chain_update(bytemuck::cast_slice(tokens))
            .finalize();
        self.folder.join(format!("{}.kv", hex::encode(&hash[..16])))
    }
}

fn write_pages(file: &mut impl Write, sequence: &Sequence) -> io::Result<()> {
    let mut crc = crc32fast::Hasher::new();
    for page in &sequence.pages {
        let bytes = bytemuck::cast_slice(page.as_flattened());
        crc.update(bytes);
        file.write_all(bytes)?;
    }
    file.write_all(&crc.finalize().to_le_bytes())
}

/// Reads the pages of `tokens` into an empty `sequence`.
fn read_pages(mut file: File, tokens: &[u32], mut sequence: Sequence) -> io::Result<Sequence> {
    let mut crc = crc32fast::Hasher::new();
    for _ in 0..tokens.len().div_ceil(LANES) {
        let mut page = sequence.blank_page();
        let bytes = bytemuck::cast_slice_mut(page.as_flattened_mut());
        file.read_exact(bytes)?;
        crc.update(bytes);
        sequence.pages.push(Arc::new(page));
    }

    let mut stored_crc = [0; size_of::<u32>()];
    file.read_exact(&mut stored_crc)?;
    if stored_crc != crc.finalize().to_le_bytes() {
        return Err(io::Error::other("its checksum is wrong"));
    }
    sequence.tokens = tokens.into();
    Ok(sequence)
}
