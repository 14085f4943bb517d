//! The passages of one library and their terms, in a tantivy index on disk.
//!
//! The index is derived from the files, and brought up to date when it is opened. Each passage
//! carries its file's stamp, so comparing stamps tells what to add and what to remove. An open
//! [`Index`] never changes, whatever another process does to the folder meanwhile.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use reach_shared::article::Unreadable;
use tantivy::directory::MmapDirectory;
use tantivy::merge_policy::NoMergePolicy;
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions, Value,
};
use tantivy::{
    DocId, IndexWriter, ReloadPolicy, Result, Searcher, SegmentReader, TantivyDocument,
    TantivyError, Term,
};

use super::files::{ArticleFile, Listing};
use super::job::Job;
use super::passage::Passage;
use super::vectors::Digest;
use crate::words::{Language, Terms};

const WRITER_MEMORY_BYTES: usize = 100 << 20;
/// A title says what its passages are about, so its words count this many times.
const TITLE_REPEATS: usize = 2;

const STAMP: &str = "stamp";
const TEXT_DIGEST: &str = "text_digest";
const TITLE_DIGEST: &str = "title_digest";

/// The fields of the index.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    /// See [`Terms::words`].
    pub words: Field,
    /// See [`Terms::parts`].
    pub parts: Field,
    /// See [`Terms::latin`].
    latin: Field,
    /// See [`Terms::language`].
    pub language: Field,
    /// The whole [`Passage`], as JSON.
    passage: Field,
    stamp: Field,
    text_digest: Field,
    title_digest: Field,
}

impl Fields {
    fn with_schema() -> (Self, Schema) {
        let indexing = TextFieldIndexing::default()
            .set_tokenizer("whitespace")
            .set_index_option(IndexRecordOption::WithFreqs);
        let terms = TextOptions::default().set_indexing_options(indexing);
        let mut schema = Schema::builder();
        let fields = Self {
            words: schema.add_text_field("words", terms.clone()),
            parts: schema.add_text_field("parts", terms.clone()),
            latin: schema.add_text_field("latin", terms.clone()),
            language: schema.add_text_field("language", terms),
            passage: schema.add_text_field("passage", STORED),
            stamp: schema.add_u64_field(STAMP, INDEXED | FAST),
            text_digest: schema.add_u64_field(TEXT_DIGEST, FAST),
            title_digest: schema.add_u64_field(TITLE_DIGEST, FAST),
        };
        (fields, schema.build())
    }

    fn document(self, passage: &Passage, stamp: u64) -> Result<TantivyDocument> {
        let found = &passage.found;
        let title = format!("{}\n", found.title);
        let terms = Terms::of(&(title.repeat(TITLE_REPEATS) + &found.text));
        let mut document = TantivyDocument::new();
        document.add_text(self.words, terms.words.join(" "));
        document.add_text(self.parts, terms.parts.join(" "));
        if let Some(latin) = terms.latin {
            document.add_text(self.latin, latin.tag());
        }
        if let Some(language) = terms.language {
            document.add_text(self.language, language.tag());
        }
        document.add_text(self.passage, serde_json::to_string(passage)?);
        document.add_u64(self.stamp, stamp);
        document.add_u64(self.text_digest, Digest::of(&found.text).0);
        if passage.is_titled {
            document.add_u64(self.title_digest, Digest::of(&found.title).0);
        }
        Ok(document)
    }
}

/// What a passage's vectors are kept under.
pub(super) struct Digests {
    pub text: Digest,
    /// The name of a file is not worth embedding, so only an article's own title has one.
    pub title: Option<Digest>,
}

/// A library's passages, numbered from 0.
pub(super) struct Index {
    pub searcher: Searcher,
    pub fields: Fields,
    /// The languages that its words in Latin letters were stemmed in.
    pub languages: Vec<Language>,
}

impl Index {
    /// Opens the index in `folder`, and makes it agree with the files. It blocks.
    pub(super) fn open(folder: &Path, listing: &Listing, job: &Job) -> Result<Self> {
        listing.unreadable.iter().for_each(warn);
        let _lock = job.lock(&folder.join("keywords.lock"))?;
        let folder = folder.join("keywords");
        match Self::update(&folder, &listing.files, job) {
            Ok(index) => Ok(index),
            Err(error) => {
                tracing::warn!(tool = job.tool, %error, "the index is damaged, and is built again");
                fs::remove_dir_all(&folder)?;
                Self::update(&folder, &listing.files, job)
            }
        }
    }

    fn update(folder: &Path, files: &[ArticleFile], job: &Job) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let (fields, schema) = Fields::with_schema();
        let index = tantivy::Index::open_or_create(MmapDirectory::open(folder)?, schema)?;
        check(&index)?;
        let before = Self::snapshot(&index, fields)?;

        let mut outdated = before.stamps()?;
        let mut new = Vec::new();
        for file in files {
            if !outdated.remove(&file.stamp) {
                new.push(file);
            }
        }
        // A process may have died between its commit and its merge.
        if new.is_empty() && outdated.is_empty() && is_merged(&index)? {
            return Ok(before);
        }

        let mut writer: IndexWriter = index.writer_with_num_threads(1, WRITER_MEMORY_BYTES)?;
        writer.set_merge_policy(Box::new(NoMergePolicy));
        for stamp in outdated {
            writer.delete_term(Term::from_field_u64(fields.stamp, stamp));
        }
        add_files(&writer, fields, &new, job)?;
        writer.commit()?;
        if !is_merged(&index)? {
            writer.merge(&index.searchable_segment_ids()?).wait()?;
        }
        writer.wait_merging_threads()?;
        Self::snapshot(&index, fields)
    }

    fn snapshot(index: &tantivy::Index, fields: Fields) -> Result<Self> {
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual);
        let searcher = reader.try_into()?.searcher();
        let mut languages = Vec::new();
        for language in Language::all() {
            if searcher.doc_freq(&Term::from_field_text(fields.latin, language.tag()))? > 0 {
                languages.push(language);
            }
        }
        Ok(Self {
            searcher,
            fields,
            languages,
        })
    }

    /// The stamps of the files that it holds.
    fn stamps(&self) -> Result<HashSet<u64>> {
        let mut stamps = HashSet::new();
        for segment in self.searcher.segment_readers() {
            let column = segment.fast_fields().u64(STAMP)?;
            stamps.extend(segment.doc_ids_alive().filter_map(|id| column.first(id)));
        }
        Ok(stamps)
    }

    /// Its one segment, unless it is empty.
    pub(super) fn segment(&self) -> Option<&SegmentReader> {
        self.searcher.segment_readers().first()
    }

    pub(super) fn passage(&self, id: DocId) -> Result<Passage> {
        let document: TantivyDocument = self.searcher.doc(tantivy::DocAddress::new(0, id))?;
        let json = document.get_first(self.fields.passage);
        let json = json.and_then(|json| json.as_str()).unwrap_or_default();
        Ok(serde_json::from_str(json)?)
    }

    /// The digests of each passage, in order.
    pub(super) fn digests(&self) -> Result<Vec<Digests>> {
        let Some(segment) = self.segment() else {
            return Ok(Vec::new());
        };
        let texts = segment.fast_fields().u64(TEXT_DIGEST)?;
        let titles = segment.fast_fields().column_opt::<u64>(TITLE_DIGEST)?;
        let digests = |id| Digests {
            text: Digest(texts.first(id).unwrap_or_default()),
            title: titles.as_ref().and_then(|all| all.first(id)).map(Digest),
        };
        Ok((0..segment.max_doc()).map(digests).collect())
    }
}

/// Fails if a file of the index is not as it was written.
fn check(index: &tantivy::Index) -> Result<()> {
    let damaged = |what: &str| Err(TantivyError::InternalError(what.into()));
    // Only the files on this list have their checksums compared.
    if index.directory().list_managed_files().is_empty() {
        return damaged("its list of files is missing");
    }
    if !index.validate_checksum()?.is_empty() {
        return damaged("a checksum does not match");
    }
    Ok(())
}

/// Whether it is one segment with nothing deleted. Only then do removed passages no longer count
/// towards how rare a word is, and does one number name a passage.
fn is_merged(index: &tantivy::Index) -> Result<bool> {
    let segments = index.searchable_segment_metas()?;
    Ok(segments.len() <= 1 && !segments.iter().any(|segment| segment.has_deletes()))
}

/// Adds the passages of some files. At a shutdown it stops early, and the next start goes on.
fn add_files(
    writer: &IndexWriter,
    fields: Fields,
    files: &[&ArticleFile],
    job: &Job,
) -> Result<()> {
    let mut meter = job.begin("Indexing", files.iter().map(|file| file.bytes).sum());
    for file in files.iter().take_while(|_| !job.stop.is_cancelled()) {
        let passages = file.passages().inspect_err(warn).unwrap_or_default();
        for passage in &passages {
            writer.add_document(fields.document(passage, file.stamp)?)?;
            meter.advance(file.bytes / passages.len() as u64);
        }
    }
    Ok(())
}

fn warn(file: &Unreadable) {
    tracing::warn!("{} is left out: {}", file.source, file.cause);
}
