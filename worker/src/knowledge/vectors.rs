//! The embeddings of a library's texts, in a file that they are appended to as they are made.
//!
//! They are kept under a digest of their text, so a text is embedded once, whatever file it moves
//! to. A record holds one vector for each of the text's sentences:
//!
//! | Bytes | |
//! |---|---|
//! | 8, 4, 4 | The digest, the number of vectors and their dimensions, little-endian |
//! | For each vector, 8 for every 64 dimensions | Its signs, by which it is compared quickly |
//! | For each vector, 1 for every dimension | Its values, scaled to fit |
//! | 4 | A CRC-32 of all that |

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::Path;

use sha2::{Digest as _, Sha256};

const HEADER_BYTES: usize = 16;
const CHECKSUM_BYTES: usize = 4;

/// The start of a text's SHA-256.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Digest(pub u64);

impl Digest {
    pub(super) fn of(text: &str) -> Self {
        let mut start = [0; 8];
        start.copy_from_slice(&Sha256::digest(text)[..8]);
        Self(u64::from_le_bytes(start))
    }
}

/// The signs of a vector's first 128 dimensions, by which very many can be compared at once.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sketch(u128);

impl Sketch {
    pub(super) fn of(signs: impl Iterator<Item = u64>) -> Self {
        Self(
            signs
                .take(2)
                .fold(0, |bits, word| bits << 64 | u128::from(word)),
        )
    }

    /// In how many dimensions the two have other signs.
    pub(super) fn distance(self, other: Self) -> u8 {
        (self.0 ^ other.0).count_ones() as u8
    }
}

/// Where the vectors of one text are.
#[derive(Debug, Clone, Copy)]
pub(super) struct Record {
    start: usize,
    count: usize,
    pub dimensions: usize,
}

impl Record {
    fn sign_bytes(self) -> usize {
        self.dimensions.div_ceil(64) * 8
    }

    fn signs(self) -> Range<usize> {
        let start = self.start + HEADER_BYTES;
        start..start + self.count * self.sign_bytes()
    }

    fn values(self) -> Range<usize> {
        let start = self.signs().end;
        start..start + self.count * self.dimensions
    }

    fn end(self) -> usize {
        self.values().end + CHECKSUM_BYTES
    }
}

/// All the records of a file, in memory.
#[derive(Default)]
pub(super) struct Vectors {
    bytes: Vec<u8>,
    records: HashMap<Digest, Record>,
}

impl Vectors {
    /// Reads the file, and returns it open for appending. The caller must hold its lock.
    ///
    /// It is cut at the first damaged record, and written afresh once most of it is not `wanted`.
    pub(super) fn open(path: &Path, wanted: &HashSet<Digest>) -> io::Result<(Self, File)> {
        let mut options = File::options();
        options.create(true).read(true).append(true);
        let mut bytes = Vec::new();
        options.open(path)?.read_to_end(&mut bytes)?;
        let length = bytes.len();
        let mut vectors = Self::default();
        vectors.take_in(bytes);

        vectors.records.retain(|digest, _| wanted.contains(digest));
        let records = vectors.records.values();
        let used: usize = records.map(|record| record.end() - record.start).sum();
        if vectors.bytes.len() < length || used < length / 2 {
            vectors = vectors.compacted();
            fs::write(path, &vectors.bytes)?;
        }
        Ok((vectors, options.open(path)?))
    }

    fn compacted(&self) -> Self {
        let mut bytes = Vec::new();
        for record in self.records.values() {
            bytes.extend(&self.bytes[record.start..record.end()]);
        }
        let mut compacted = Self::default();
        compacted.take_in(bytes);
        compacted
    }

    /// Adds the records that `bytes` starts with, as far as they are sound.
    fn take_in(&mut self, bytes: Vec<u8>) {
        let mut start = self.bytes.len();
        if start == 0 {
            self.bytes = bytes;
        } else {
            self.bytes.extend(bytes);
        }
        while let Some((digest, record)) = parse(&self.bytes, start) {
            self.records.insert(digest, record);
            start = record.end();
        }
        self.bytes.truncate(start);
    }

    /// Adds the vectors of a text, which all have one length, here and to the file.
    pub(super) fn add(
        &mut self,
        digest: Digest,
        vectors: &[Vec<f32>],
        file: &mut File,
    ) -> io::Result<()> {
        let mut bytes = Vec::from(digest.0.to_le_bytes());
        bytes.extend((vectors.len() as u32).to_le_bytes());
        bytes.extend((vectors.first().map_or(0, Vec::len) as u32).to_le_bytes());
        for vector in vectors {
            bytes.extend(signs_of(vector).iter().flat_map(|word| word.to_le_bytes()));
        }
        for vector in vectors {
            let largest = vector.iter().fold(0.0, |most: f32, x| most.max(x.abs()));
            let scale = f32::from(i8::MAX) / largest;
            bytes.extend(vector.iter().map(|x| (x * scale).round() as i8 as u8));
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        file.write_all(&bytes)?;
        self.take_in(bytes);
        Ok(())
    }

    pub(super) fn get(&self, digest: Digest) -> Option<Record> {
        self.records.get(&digest).copied()
    }

    /// The vectors of a record, each of length 1.
    pub(super) fn unit_vectors(&self, record: Record) -> impl Iterator<Item = Vec<f32>> {
        let vectors = self.bytes[record.values()].chunks_exact(record.dimensions);
        vectors.map(|bytes| unit(bytes.iter().map(|byte| f32::from(*byte as i8)).collect()))
    }

    /// The sketch of each of a record's vectors.
    pub(super) fn sketches(&self, record: Record) -> impl Iterator<Item = Sketch> {
        let signs = self.bytes[record.signs()].chunks_exact(record.sign_bytes());
        signs.map(|own| Sketch::of(own.as_chunks().0.iter().copied().map(u64::from_le_bytes)))
    }

    /// In how few dimensions one of a record's vectors has another sign than `signs`.
    pub(super) fn distance(&self, record: Record, signs: &[u64]) -> u32 {
        let mut least = u32::MAX;
        for own in self.bytes[record.signs()].chunks_exact(record.sign_bytes()) {
            let mut distance = 0;
            for (own, other) in own.as_chunks().0.iter().zip(signs) {
                distance += (u64::from_le_bytes(*own) ^ other).count_ones();
            }
            least = least.min(distance);
        }
        least
    }
}

/// Reads the record at `start`, unless it is incomplete or damaged.
fn parse(bytes: &[u8], start: usize) -> Option<(Digest, Record)> {
    let (digest, rest) = bytes.get(start..)?.split_first_chunk()?;
    let (count, rest) = rest.split_first_chunk()?;
    let (dimensions, rest) = rest.split_first_chunk()?;
    let record = Record {
        start,
        count: u32::from_le_bytes(*count) as usize,
        dimensions: u32::from_le_bytes(*dimensions) as usize,
    };
    let values = record.count.checked_mul(record.dimensions)?;
    if values == 0 || values > rest.len() {
        return None;
    }
    let (content, checksum) = bytes.get(start..record.end())?.split_last_chunk()?;
    let is_sound = crc32fast::hash(content) == u32::from_le_bytes(*checksum);
    is_sound.then_some((Digest(u64::from_le_bytes(*digest)), record))
}

/// One bit for each dimension, which is set if the value is positive.
pub(super) fn signs_of(vector: &[f32]) -> Vec<u64> {
    let word = |values: &[f32]| {
        values
            .iter()
            .fold(0, |bits, x| bits << 1 | u64::from(*x > 0.0))
    };
    vector.chunks(64).map(word).collect()
}

/// Scales a vector to length 1. One of zeros stays as it is, and is then like no other.
pub(super) fn unit(mut vector: Vec<f32>) -> Vec<f32> {
    let length = dot(&vector, &vector).sqrt();
    if length > 0.0 {
        vector.iter_mut().for_each(|x| *x /= length);
    }
    vector
}

pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
