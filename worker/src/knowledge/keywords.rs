//! Scores passages by the words that they share with a query.
//!
//! The query's rarest terms pick a shortlist, which takes about as long in a large index as in a
//! small one. All its terms then score the passages on that list, by BM25.

use tantivy::collector::TopDocs;
use tantivy::postings::{Postings, SegmentPostings};
use tantivy::query::{BooleanQuery, BoostQuery, TermQuery};
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{DocId, DocSet, Result, SegmentReader, Term};

use super::index::Index;
use crate::words::{Query, Sought};

/// BM25's usual constants: how soon a repeated word stops adding, and how much length counts.
const K1: f32 = 1.2;
const B: f32 = 0.75;

/// The terms that pick the shortlist may occur in this many passages between them.
const MAX_POSTINGS: u32 = 20_000;
/// This many terms pick it, however common they are.
const MIN_TERMS: usize = 3;
/// A word of which a passage has fewer parts than this share is another word.
const MIN_SHARE_OF_PARTS: f32 = 0.5;
/// A long question has words that no answer repeats, so the same share of it counts for more.
const LENGTH_BONUS_EXPONENT: f32 = 0.25;

/// How well one passage matches a query.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Match {
    /// Its BM25 score, where one occurrence of a word that no other passage has gives about 1.
    pub score: f32,
    /// The share of the query's substance that it has, with rare words counting for more. Words
    /// that it repeats can take this above 1.
    pub share: f32,
    /// That share, raised for a long query. It is what `min_match` is compared with.
    pub strength: f32,
    /// Whether it is surely in the query's language, and so has had the chance to share its words.
    pub is_same_language: bool,
}

/// A query whose terms have been looked up in an index that is not empty.
pub(super) struct Keywords<'a> {
    index: &'a Index,
    segment: &'a SegmentReader,
    words: Vec<Word<'a>>,
    /// The mark of the query's language, if that is sure and some passage has it.
    language: Option<Known>,
}

struct Word<'a> {
    sought: &'a Sought,
    forms: Vec<Known>,
    parts: Vec<Known>,
}

/// A term that some passage has.
struct Known {
    term: Term,
    passages: u32,
}

impl<'a> Keywords<'a> {
    pub(super) fn new(
        index: &'a Index,
        segment: &'a SegmentReader,
        query: &'a Query,
    ) -> Result<Self> {
        let mut words = Vec::new();
        for sought in &query.sought {
            words.push(Word {
                sought,
                forms: look_up(segment, index.fields.words, &sought.forms)?,
                parts: look_up(segment, index.fields.parts, &sought.parts)?,
            });
        }
        let tag = Vec::from_iter(query.language.map(|language| language.tag().to_owned()));
        Ok(Self {
            index,
            segment,
            words,
            language: look_up(segment, index.fields.language, &tag)?.pop(),
        })
    }

    /// The passages that the rarest terms speak for most.
    pub(super) fn shortlist(&self, length: usize) -> Result<Vec<DocId>> {
        let mut terms = Vec::new();
        for word in &self.words {
            let weight = word.sought.weight;
            let part_weight = weight / word.sought.parts.len().max(1) as f32;
            terms.extend(word.forms.iter().map(|form| (form, weight)));
            terms.extend(word.parts.iter().map(|part| (part, part_weight)));
        }
        // A term earns its place by what it adds for each passage that it makes the index visit.
        let cost = |(known, weight): &(&Known, f32)| known.passages as f32 / weight;
        terms.sort_by(|a, b| cost(a).total_cmp(&cost(b)));

        let mut clauses: Vec<Box<dyn tantivy::query::Query>> = Vec::new();
        let mut postings = 0;
        for (known, weight) in terms {
            postings += known.passages;
            if postings > MAX_POSTINGS && clauses.len() >= MIN_TERMS {
                break;
            }
            let term = TermQuery::new(known.term.clone(), IndexRecordOption::WithFreqs);
            clauses.push(Box::new(BoostQuery::new(Box::new(term), weight)));
        }
        let best = TopDocs::with_limit(length).order_by_score();
        let searcher = &self.index.searcher;
        let found = searcher.search(&BooleanQuery::union(clauses), &best)?;
        Ok(found.iter().map(|(_, address)| address.doc_id).collect())
    }

    /// Scores each of some passages, whose ids must ascend.
    pub(super) fn score(&self, ids: &[DocId]) -> Result<Vec<Match>> {
        let lengths = self.relative_lengths(ids)?;
        let mut matches = vec![Match::default(); ids.len()];
        let mut whole = 0.0;
        for word in &self.words {
            let passages = word.forms.iter().map(|form| form.passages).max();
            let substance = word.sought.substance * self.rarity(passages.unwrap_or(0));
            whole += substance;
            let found = self.find(word, ids, &lengths)?;
            for (sum, found) in matches.iter_mut().zip(found) {
                sum.score += word.sought.weight * found.score;
                sum.share += substance * found.share;
            }
        }
        if let Some(language) = &self.language {
            for (place, _) in self.counts(language, ids)? {
                matches[place].is_same_language = true;
            }
        }
        if whole > 0.0 {
            for sum in &mut matches {
                sum.share /= whole;
                sum.strength = sum.share * whole.max(1.0).powf(LENGTH_BONUS_EXPONENT);
            }
        }
        Ok(matches)
    }

    /// How each passage matches one word: by the best of its forms, or else by its parts.
    fn find(&self, word: &Word<'_>, ids: &[DocId], lengths: &[f32]) -> Result<Vec<Match>> {
        let mut matches = vec![Match::default(); ids.len()];
        let all_parts = word.sought.parts.len() as f32;
        for part in &word.parts {
            let rarity = self.rarity(part.passages);
            for (place, count) in self.counts(part, ids)? {
                matches[place].score += rarity * saturate(count, lengths[place]) / all_parts;
                matches[place].share += 1.0 / all_parts;
            }
        }
        for found in &mut matches {
            if found.share < MIN_SHARE_OF_PARTS {
                found.share = 0.0;
            }
        }
        for form in &word.forms {
            let rarity = self.rarity(form.passages);
            for (place, count) in self.counts(form, ids)? {
                let found = &mut matches[place];
                found.score = found.score.max(rarity * saturate(count, lengths[place]));
                found.share = found.share.max(saturate(count, 1.0));
            }
        }
        Ok(matches)
    }

    /// For each passage that has a term, its place among `ids` and how often it has it.
    fn counts(&self, known: &Known, ids: &[DocId]) -> Result<Vec<(usize, u32)>> {
        let terms = self.segment.inverted_index(known.term.field())?;
        let postings = terms.read_postings(&known.term, IndexRecordOption::WithFreqs)?;
        let mut postings = postings.unwrap_or_else(SegmentPostings::empty);
        let mut counts = Vec::new();
        for (place, &id) in ids.iter().enumerate() {
            if postings.doc() <= id && postings.seek(id) == id {
                counts.push((place, postings.term_freq()));
            }
        }
        Ok(counts)
    }

    /// The length of each passage, where the average is 1.
    fn relative_lengths(&self, ids: &[DocId]) -> Result<Vec<f32>> {
        let field = self.index.fields.words;
        let total = self.segment.inverted_index(field)?.total_num_tokens();
        let average = total.max(1) as f32 / self.segment.max_doc() as f32;
        let lengths = self.segment.get_fieldnorms_reader(field)?;
        let relative = |id: &DocId| lengths.fieldnorm(*id) as f32 / average;
        Ok(ids.iter().map(relative).collect())
    }

    /// BM25's inverse document frequency, scaled to 1 for a term of one passage or of none. In this
    /// way a threshold means the same among ten passages as among a million.
    fn rarity(&self, passages: u32) -> f32 {
        let all = self.segment.max_doc() as f32;
        let idf = |having: f32| ((all + 1.0) / (having + 0.5)).ln();
        idf(passages.max(1) as f32) / idf(1.0)
    }
}

fn look_up(segment: &SegmentReader, field: Field, texts: &[String]) -> Result<Vec<Known>> {
    let terms = segment.inverted_index(field)?;
    let mut known = Vec::new();
    for text in texts {
        let term = Term::from_field_text(field, text);
        let passages = terms.doc_freq(&term)?;
        if passages > 0 {
            known.push(Known { term, passages });
        }
    }
    Ok(known)
}

/// What a word's occurrences count for. One in a passage of average length counts 1.
fn saturate(count: u32, relative_length: f32) -> f32 {
    let count = count as f32;
    count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * relative_length))
}
