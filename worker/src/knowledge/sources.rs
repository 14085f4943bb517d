//! Tells which of the passages that a model was shown its answer rests on.
//!
//! The model is not asked, since a small one cannot cite and any can cite wrongly. A sentence rests
//! on a passage if it says something that the passage says and the question did not. That is why
//! "I do not know whether gift cards can be topped up" has no source, though it is on the subject
//! of one. Within a language this is told by words, and across languages by figures and meaning.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use reach_shared::article::{Found, Source};
use reach_shared::sentence::sentences;
use reach_shared::text::head;

use super::meanings::Meanings;
use super::vectors::{dot, unit};
use crate::model::Embedder;
use crate::words::{Language, Query, Sought, Terms};

/// Of a longer question or answer, only the start is compared.
const MAX_CHARS: usize = 4000;

/// A sentence rests on a passage that has this many of its words, which make up this share of it,
/// if this many of those are not the question's.
const MIN_WORDS: f32 = 3.0;
const MIN_SHARE: f32 = 0.4;
const MIN_NEW_WORDS: f32 = 2.0;
/// A short answer such as "Yes, we ship to Norway" adds nothing, but the passage has nearly all of it.
const MIN_SHARE_TO_CONFIRM: f32 = 0.7;
/// A figure is seldom the same by chance, so it counts as this many words.
const FIGURE_WORDS: f32 = 2.0;
/// With this share of its parts, a word counts as another form of one in the passage.
const MIN_SHARE_OF_PARTS: f32 = 0.7;

/// A sentence is taken for the translation of another at this cosine, if that is also this much
/// more than the question has with it.
const MIN_COSINE: f32 = 0.55;
const MIN_GAIN: f32 = 0.02;
/// The answer waits for its sources, so only this many sentences are embedded, and for this long.
const MAX_EMBEDDED_SENTENCES: usize = 8;
const MAX_EMBEDDING_TIME: Duration = Duration::from_secs(3);

/// A passage that a search found.
pub(super) struct Shown {
    pub found: Found,
    /// The vectors of its library, if that has any.
    pub meanings: Option<Arc<Meanings>>,
}

/// An answer, and all that it may have come from.
pub(super) struct Attribution {
    pub question: String,
    pub answer: String,
    /// Where two passages fit equally well, the earlier one is taken.
    pub shown: Vec<Shown>,
    pub embedder: Option<Arc<Embedder>>,
}

impl Attribution {
    /// The articles that the answer rests on, each once, in the order in which they were found.
    pub(super) async fn sources(self) -> Vec<Source> {
        let question = head(&self.question, MAX_CHARS);
        let answer = head(&self.answer, MAX_CHARS);
        let comparison = Comparison::new(question, &self.shown);

        let mut cited = Vec::new();
        let mut unexplained = Vec::new();
        // What the answer asks in return, it does not claim.
        let is_statement = |sentence: &&str| !sentence.ends_with(['?', '？', '؟']);
        let statements: Vec<&str> = sentences(answer).into_iter().filter(is_statement).collect();
        for &sentence in &statements {
            let places = comparison.by_words(sentence);
            if places.is_empty() {
                unexplained.push(sentence);
            }
            cited.extend(places);
        }
        if cited.is_empty() {
            cited.extend(comparison.confirming(&statements.join(" ")));
        }
        let language = Language::of_text(answer);
        cited.extend(self.translated(&comparison, unexplained, language).await);

        let mut sources = Vec::new();
        for (place, shown) in self.shown.iter().enumerate() {
            let source = shown.found.as_source();
            let is_linked = source.url.as_ref().is_some_and(|url| links_to(answer, url));
            if (cited.contains(&place) || is_linked) && !sources.contains(&source) {
                sources.push(source);
            }
        }
        sources
    }

    /// The places of the passages, in other languages than the answer's, that some sentences render.
    async fn translated(
        &self,
        comparison: &Comparison,
        mut sentences: Vec<&str>,
        language: Option<Language>,
    ) -> Vec<usize> {
        let is_foreign = |place: &usize| {
            language.is_none() || Language::of_text(&self.shown[*place].found.text) != language
        };
        let foreign: Vec<usize> = (0..self.shown.len()).filter(is_foreign).collect();
        if foreign.is_empty() || sentences.is_empty() {
            return Vec::new();
        }
        sentences.truncate(MAX_EMBEDDED_SENTENCES);
        let vectors = self.embed(&sentences).await.unwrap_or_default();

        let mut places = Vec::new();
        for (index, sentence) in sentences.iter().enumerate() {
            let with_figures = comparison.with_figures_of(sentence, &foreign);
            let Some((question, answer)) = vectors.split_first() else {
                places.extend(with_figures.first());
                continue;
            };
            // Where its figures narrow the choice, meaning only has to pick among those passages.
            let has_figures = !with_figures.is_empty();
            let among = if has_figures { &with_figures } else { &foreign };
            if let Some(nearest) = self.nearest(&answer[index], question, among)
                && (has_figures || nearest.is_translation())
            {
                places.push(nearest.place);
            }
        }
        places
    }

    /// The vectors of the question, and then of some sentences.
    async fn embed(&self, sentences: &[&str]) -> Option<Vec<Vec<f32>>> {
        let embedder = self.embedder.as_ref()?;
        if self.shown.iter().any(|shown| shown.meanings.is_none()) {
            return None;
        }
        let texts = [&[head(&self.question, MAX_CHARS)], sentences].concat();
        let vectors = tokio::time::timeout(MAX_EMBEDDING_TIME, embedder.embed_all(&texts));
        let vectors = vectors.await.ok()?.ok()?;
        Some(vectors.into_iter().map(unit).collect())
    }

    /// Finds the sentence of some passages that is nearest to one of the answer's.
    fn nearest(&self, answer: &[f32], question: &[f32], among: &[usize]) -> Option<Nearest> {
        let mut nearest: Option<Nearest> = None;
        for &place in among {
            let Shown { found, meanings } = &self.shown[place];
            for sentence in meanings.as_ref()?.sentences_of(&found.text) {
                let to_answer = dot(&sentence, answer);
                if nearest
                    .as_ref()
                    .is_none_or(|so_far| to_answer > so_far.to_answer)
                {
                    nearest = Some(Nearest {
                        place,
                        to_answer,
                        to_question: dot(&sentence, question),
                    });
                }
            }
        }
        nearest
    }
}

/// The cosines of one sentence of the passage at `place`.
struct Nearest {
    place: usize,
    to_answer: f32,
    to_question: f32,
}

impl Nearest {
    fn is_translation(&self) -> bool {
        self.to_answer >= MIN_COSINE && self.to_answer >= self.to_question + MIN_GAIN
    }
}

/// Whether a text has this URL, and not just a longer one that starts with it.
fn links_to(text: &str, url: &str) -> bool {
    let finder = linkify::LinkFinder::new();
    let is_same = |link: &str| match link.strip_prefix(url) {
        Some(rest) => !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || "-_/".contains(c)),
        None => false,
    };
    finder.links(text).any(|link| is_same(link.as_str()))
}

/// The terms of one text, to look words up in.
struct Vocabulary {
    words: HashSet<String>,
    parts: HashSet<String>,
}

impl Vocabulary {
    fn new(terms: Terms) -> Self {
        Self {
            words: terms.words.into_iter().collect(),
            parts: terms.parts.into_iter().collect(),
        }
    }

    fn has(&self, word: &Sought) -> bool {
        let parts = word.parts.iter().filter(|part| self.parts.contains(*part));
        word.forms.iter().any(|form| self.words.contains(form))
            || parts.count() as f32 > MIN_SHARE_OF_PARTS * word.parts.len() as f32
    }
}

/// Compares sentences with the question and the passages, word by word.
struct Comparison {
    question: Vocabulary,
    passages: Vec<Vocabulary>,
    languages: Vec<Language>,
}

/// How many of a sentence's words the passage at `place` has, and how many of those are new.
struct Overlap {
    place: usize,
    shared: f32,
    new: f32,
}

impl Comparison {
    fn new(question: &str, shown: &[Shown]) -> Self {
        let mut languages = Vec::new();
        let mut vocabulary = |text: &str| {
            let terms = Terms::of(text);
            languages.extend(terms.latin.filter(|latin| !languages.contains(latin)));
            Vocabulary::new(terms)
        };
        let question = vocabulary(question);
        let mut passages = Vec::new();
        for Shown { found, .. } in shown {
            passages.push(vocabulary(&format!("{}\n{}", found.title, found.text)));
        }
        Self {
            question,
            passages,
            languages,
        }
    }

    fn words_of(&self, sentence: &str) -> Vec<Sought> {
        let mut words = Query::new(sentence, &self.languages).sought;
        words.retain(|word| word.substance > 0.0);
        words
    }

    /// The passage that has most of some words.
    fn best_overlap(&self, words: &[Sought]) -> Option<Overlap> {
        let mut best: Option<Overlap> = None;
        for (place, passage) in self.passages.iter().enumerate() {
            let shared = || words.iter().filter(|word| passage.has(word));
            let overlap = Overlap {
                place,
                shared: count(shared()),
                new: count(shared().filter(|word| !self.question.has(word))),
            };
            if overlap.shared > best.as_ref().map_or(0.0, |best| best.shared) {
                best = Some(overlap);
            }
        }
        best
    }

    /// The places of the passages that a sentence has taken its words from.
    fn by_words(&self, sentence: &str) -> Vec<usize> {
        let mut words = self.words_of(sentence);
        let mut places = Vec::new();
        while let Some(best) = self.best_overlap(&words)
            && best.shared >= MIN_WORDS
            && best.new >= MIN_NEW_WORDS
            && best.shared >= MIN_SHARE * count(words.iter())
        {
            places.push(best.place);
            // A second passage counts only for what the first does not say.
            words.retain(|word| !self.passages[best.place].has(word));
        }
        places
    }

    /// The place of the passage that has nearly all words of a whole answer.
    fn confirming(&self, answer: &str) -> Option<usize> {
        let words = self.words_of(answer);
        let best = self.best_overlap(&words)?;
        (best.shared >= MIN_SHARE_TO_CONFIRM * count(words.iter())).then_some(best.place)
    }

    /// Those of some passages that have every figure which a sentence adds to the question.
    fn with_figures_of(&self, sentence: &str, among: &[usize]) -> Vec<usize> {
        let mut figures = self.words_of(sentence);
        figures.retain(|word| word.is_figure && !self.question.has(word));
        if figures.is_empty() {
            return Vec::new();
        }
        let has_all = |place: &usize| figures.iter().all(|word| self.passages[*place].has(word));
        among.iter().copied().filter(has_all).collect()
    }
}

fn count<'a>(words: impl Iterator<Item = &'a Sought>) -> f32 {
    let weight = |word: &Sought| {
        if word.is_figure {
            FIGURE_WORDS
        } else {
            word.substance
        }
    };
    words.map(weight).sum()
}
