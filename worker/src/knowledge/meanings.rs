//! Scores passages by how near their meaning is to a query's.
//!
//! Each sentence has a vector of its own, and so has each title. A question is about one sentence,
//! which a whole passage's vector would blur, and small models read only a text's start.
//!
//! A search narrows the passages down in three steps, each dearer and more exact than the last: by
//! the sketches of all vectors, by all their signs, and by their values.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use reach_shared::sentence::sentences;
use tantivy::DocId;

use super::index::{Digests, Index};
use super::job::{Job, blocking};
use super::vectors::{Digest, Record, Sketch, Vectors, dot, signs_of, unit};
use crate::model::Embedder;

/// How many texts are embedded before their vectors are saved.
const TEXTS_PER_GROUP: usize = 8;
const GROUPS_AT_ONCE: usize = 4;
/// About this many vectors pass the comparison of sketches. In a smaller library all do.
const MAX_COMPARED: usize = 8192;

/// The vectors of all passages of an index.
#[derive(Default)]
pub(super) struct Meanings {
    vectors: Vectors,
    /// The records of each passage's text and title, by its id.
    passages: Vec<[Option<Record>; 2]>,
    /// The sketch of every vector, and beside that the passage that it belongs to.
    sketches: Vec<Sketch>,
    owners: Vec<DocId>,
    /// The lengths of the vectors. There is one, unless a service has changed its model.
    dimensions: HashSet<usize>,
}

/// A text that has no vectors yet.
struct Missing {
    digest: Digest,
    text: String,
}

impl Missing {
    /// Its sentences. A text without any, such as a row of symbols, is embedded as it stands.
    fn sentences(&self) -> Vec<&str> {
        let sentences = sentences(&self.text);
        if sentences.is_empty() {
            vec![&self.text]
        } else {
            sentences
        }
    }
}

/// The file of vectors while this process has the lock on it.
struct Opened {
    _lock: File,
    file: File,
    vectors: Vectors,
    digests: Vec<Digests>,
    missing: Vec<Missing>,
}

impl Meanings {
    /// Reads the vectors in `folder`, and embeds the texts that have none.
    pub(super) async fn open(
        folder: &Path,
        index: Arc<Index>,
        embedder: &Embedder,
        job: &Job,
    ) -> Result<Self, String> {
        let prepared = embedder.prepare(&job.progress).await;
        prepared.map_err(|error| error.to_string())?;
        let model = Digest::of(&embedder.identity());
        let path = folder.join(format!("vectors-{:016x}", model.0));
        let mut opened = {
            let job = job.clone();
            blocking(move || Opened::new(&path, &index, &job).map_err(|error| error.to_string()))
        }
        .await?;
        opened.embed_missing(embedder, job).await?;

        blocking(move || Ok(Self::new(opened.vectors, &opened.digests))).await
    }

    fn new(vectors: Vectors, digests: &[Digests]) -> Self {
        let mut meanings = Self::default();
        for (id, Digests { text, title }) in (0..).zip(digests) {
            let records = [
                vectors.get(*text),
                title.and_then(|title| vectors.get(title)),
            ];
            for record in records.into_iter().flatten() {
                meanings.dimensions.insert(record.dimensions);
                meanings.sketches.extend(vectors.sketches(record));
            }
            meanings.owners.resize(meanings.sketches.len(), id);
            meanings.passages.push(records);
        }
        Self {
            vectors,
            ..meanings
        }
    }

    fn records(&self, id: DocId) -> impl Iterator<Item = Record> {
        self.passages[id as usize].into_iter().flatten()
    }

    /// Whether a vector has as many dimensions as the passages' have.
    pub(super) fn is_comparable(&self, vector: &[f32]) -> bool {
        self.dimensions.iter().all(|length| *length == vector.len())
    }

    /// The passages with a sentence or title whose signs are most like those of `query`.
    pub(super) fn shortlist(&self, query: &[f32], length: usize) -> Vec<DocId> {
        let signs = signs_of(query);
        let mut nearest = Vec::new();
        for id in self.sketched_like(Sketch::of(signs.iter().copied())) {
            let records = self.records(id);
            let distances = records.map(|record| self.vectors.distance(record, &signs));
            nearest.push((distances.min().unwrap_or(u32::MAX), id));
        }
        if nearest.len() > length {
            nearest.select_nth_unstable(length);
            nearest.truncate(length);
        }
        nearest.into_iter().map(|(_, id)| id).collect()
    }

    /// The passages that have one of the vectors whose sketches are nearest to `query`.
    fn sketched_like(&self, query: Sketch) -> Vec<DocId> {
        let sketches = self.sketches.iter();
        let distances: Vec<u8> = sketches.map(|sketch| sketch.distance(query)).collect();
        // There are few distances, so counting them finds the limit sooner than sorting would.
        let mut counts = [0; 1 + u128::BITS as usize];
        for distance in &distances {
            counts[*distance as usize] += 1;
        }
        let mut limit = 0;
        let mut passing = 0;
        for count in counts {
            passing += count;
            if passing >= MAX_COMPARED {
                break;
            }
            limit += 1;
        }
        let mut ids = Vec::new();
        for (place, distance) in distances.iter().enumerate() {
            if *distance <= limit {
                ids.push(self.owners[place]);
            }
        }
        ids.dedup();
        ids
    }

    /// The mean of two cosines: with the passage's nearest sentence, and with its sentences' sum.
    /// The first finds the answer, and the second whether the rest is on the same subject.
    pub(super) fn similarity(&self, id: DocId, query: &[f32]) -> f32 {
        let mut nearest: f32 = -1.0;
        let mut sum = vec![0.0; query.len()];
        for record in self.records(id) {
            for vector in self.vectors.unit_vectors(record) {
                nearest = nearest.max(dot(&vector, query));
                sum.iter_mut().zip(vector).for_each(|(sum, x)| *sum += x);
            }
        }
        nearest.midpoint(dot(&unit(sum), query))
    }

    /// The vectors of the sentences of a passage's text. A text that is not indexed has none.
    pub(super) fn sentences_of(&self, text: &str) -> Vec<Vec<f32>> {
        match self.vectors.get(Digest::of(text)) {
            Some(record) => self.vectors.unit_vectors(record).collect(),
            None => Vec::new(),
        }
    }
}

impl Opened {
    fn new(path: &Path, index: &Index, job: &Job) -> tantivy::Result<Self> {
        let lock = job.lock(&path.with_extension("lock"))?;
        let digests = index.digests()?;
        let mut wanted = HashSet::new();
        for Digests { text, title } in &digests {
            wanted.insert(*text);
            wanted.extend(title);
        }
        let (vectors, file) = Vectors::open(path, &wanted)?;

        let mut missing = Vec::new();
        // Each text is listed once, though many passages may have it.
        let mut is_missing = |digest| vectors.get(digest).is_none() && wanted.remove(&digest);
        for (id, Digests { text, title }) in (0..).zip(&digests) {
            if is_missing(*text) {
                missing.push(Missing {
                    digest: *text,
                    text: index.passage(id)?.found.text,
                });
            }
            if let Some(title) = *title
                && is_missing(title)
            {
                missing.push(Missing {
                    digest: title,
                    text: index.passage(id)?.found.title,
                });
            }
        }
        Ok(Self {
            _lock: lock,
            file,
            vectors,
            digests,
            missing,
        })
    }

    /// Embeds what is missing. What is done before a failure is kept for the next attempt.
    async fn embed_missing(&mut self, embedder: &Embedder, job: &Job) -> Result<(), String> {
        let bytes = self.missing.iter().map(|missing| missing.text.len() as u64);
        let mut meter = job.begin("Embedding", bytes.sum());
        let mut requests = Vec::new();
        for group in self.missing.chunks(TEXTS_PER_GROUP) {
            requests.push(async move {
                let sentences: Vec<&str> = group.iter().flat_map(Missing::sentences).collect();
                let vectors = embedder.embed_all(&sentences).await?;
                Ok::<_, String>((group, vectors))
            });
        }
        let mut replies = stream::iter(requests).buffer_unordered(GROUPS_AT_ONCE);
        while let Some((group, vectors)) = replies.try_next().await? {
            let mut rest = &vectors[..];
            for missing in group {
                let own;
                (own, rest) = rest.split_at(missing.sentences().len());
                let added = self.vectors.add(missing.digest, own, &mut self.file);
                added.map_err(|error| format!("the vectors cannot be saved: {error}"))?;
                meter.advance(missing.text.len() as u64);
            }
        }
        Ok(())
    }
}
