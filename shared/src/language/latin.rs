//! Tells apart the languages that are written in Latin letters.
//!
//! `lingua` weighs a message's letters, and is the best at this on a few words. It is still misled
//! by terse English and by the names of products, so each [common word](super::common_words) counts
//! for its language as well. `whatlang` knows many more languages, but needs a whole sentence.

use std::sync::LazyLock;

use lingua::{LanguageDetector, LanguageDetectorBuilder};

use super::common_words::{KNOWN, Known};
use super::tag::Language;
use crate::text;

/// How many times likelier each of its common words makes a language.
const WORD_WEIGHT: f64 = 8.0;

/// `lingua` rules a language out for one foreign letter, which a name may have brought in.
const LEAST_CONFIDENCE: f64 = 0.01;

/// The share of all likelihood that makes a language sure.
const SURE_SHARE: f64 = 0.75;

/// The confidence that makes a library sure where no common word bears it out.
const CONFIDENCE_ALONE: f64 = 0.75;

/// The confidence that makes a language likely there.
const LIKELY_CONFIDENCE: f64 = 0.35;

/// How many times likelier than English and the shop's own language another must then be.
const ODDS_AGAINST_EXPECTED: f64 = 4.0;

/// The letters beyond ASCII that the known languages have.
const KNOWN_LETTERS: &str = "àáâãäçèéêëìíîïñòóôõöùúûüÿœß";

/// It reads its models in place when first asked and never changes, so runtimes can share it.
static DETECTOR: LazyLock<LanguageDetector> = LazyLock::new(|| {
    let languages = KNOWN.each_ref().map(|known| known.model);
    LanguageDetectorBuilder::from_languages(&languages).build()
});

/// What some words say of their language.
pub(super) enum Guess {
    Sure(Language),
    Likely(Language),
    None,
}

/// The words of a message that are in Latin letters, without ids, numbers and addresses.
pub(super) struct Words {
    /// The words in lowercase, with spaces between them.
    text: String,
    /// The same words without their accents, as the lists have them.
    folded: Vec<String>,
}

/// How well one language explains the words.
struct Candidate {
    language: Language,
    confidence: f64,
    common_words: usize,
}

impl Candidate {
    fn likelihood(&self) -> f64 {
        let weight = WORD_WEIGHT.powf(self.common_words as f64);
        self.confidence.max(LEAST_CONFIDENCE) * weight
    }
}

impl Words {
    pub(super) fn of(message: &str) -> Self {
        let lowercase = message.to_lowercase();
        let is_in_token = |c: char| is_letter(c) || c.is_ascii_digit() || "-_@/.".contains(c);
        let is_in_id = |c: char| c.is_ascii_digit() || "_@/".contains(c);
        let mut words = Vec::new();
        for token in lowercase.split(|c| !is_in_token(c)) {
            if !token.contains(is_in_id) {
                words.extend(token.split(['-', '.']));
            }
        }
        // People say "ok" in every language.
        words.retain(|word| !matches!(*word, "" | "ok" | "okay"));
        Self {
            text: words.join(" "),
            folded: words.into_iter().map(text::fold).collect(),
        }
    }

    /// How many of them are common words of any known language.
    pub(super) fn common(&self) -> usize {
        let is_common = |word: &&String| KNOWN.iter().any(|known| known.has(word));
        self.folded.iter().filter(is_common).count()
    }

    /// The language of the words, in a shop whose usual one is `usual`.
    pub(super) fn guess(&self, usual: Language) -> Guess {
        // "Ja", "no" and "si" belong to too many languages.
        if self.text.chars().count() < 4 {
            return Guess::None;
        }
        // Most English needs no library, which then is never loaded.
        let [english, ..] = &KNOWN;
        let english_words = self.common_in(english);
        let common = self.common();
        if english_words >= 2 && english_words == common && self.text.is_ascii() {
            return Guess::Sure(Language::ENGLISH);
        }
        let is_unknown = |c: char| !c.is_ascii() && !KNOWN_LETTERS.contains(c);
        let has_unknown_letter = self.text.contains(is_unknown);
        if let Some(language) = self.another_language(has_unknown_letter) {
            return Guess::Sure(language);
        }
        if has_unknown_letter && common < 2 {
            return Guess::None;
        }
        self.known_language(english_words, usual)
    }

    /// A language that `lingua` has no model of here, if the words are plainly in one.
    fn another_language(&self, has_unknown_letter: bool) -> Option<Language> {
        let most_common = KNOWN.iter().map(|known| self.common_in(known)).max()?;
        if self.folded.len() < 3 || most_common * 4 > self.folded.len() {
            return None;
        }
        let info = whatlang::detect(&self.text)?;
        let language = Language::from_tag(info.lang().code())?;
        let needed = if has_unknown_letter {
            CONFIDENCE_ALONE / 3.0
        } else {
            CONFIDENCE_ALONE
        };
        // Without an accent, a few rare English words can look like anything.
        let may_be_english = self.text.is_ascii() && self.folded.len() < 6;
        let is_known = KNOWN.iter().any(|known| known.language == language);
        if is_known || may_be_english || info.confidence() < needed {
            return None;
        }
        Some(language)
    }

    fn known_language(&self, english_words: usize, usual: Language) -> Guess {
        let candidates = self.candidates();
        let by_likelihood =
            |a: &&Candidate, b: &&Candidate| a.likelihood().total_cmp(&b.likelihood());
        let Some(best) = candidates.iter().max_by(by_likelihood) else {
            return Guess::None;
        };
        let is_english = best.language == Language::ENGLISH;
        if !is_english && english_words > 0 && english_words >= best.common_words {
            return Guess::Likely(Language::ENGLISH);
        }

        let words = self.folded.len();
        if best.common_words > 0 {
            let total: f64 = candidates.iter().map(Candidate::likelihood).sum();
            if words >= 2 && best.likelihood() / total >= SURE_SHARE {
                return Guess::Sure(best.language);
            }
            return Guess::Likely(best.language);
        }
        // Such words may be no more than the name of a product, which is most often English.
        let fewest_words = if is_english { 3 } else { 2 };
        if self.text.is_ascii() && words < fewest_words {
            return Guess::None;
        }
        let is_close_rival = |other: &Candidate| {
            let is_expected = other.language == usual || other.language == Language::ENGLISH;
            let is_close = other.confidence * ODDS_AGAINST_EXPECTED > best.confidence;
            other.language != best.language && is_expected && is_close
        };
        if best.confidence < LIKELY_CONFIDENCE || candidates.iter().any(is_close_rival) {
            Guess::None
        } else if words >= 5 && best.confidence >= CONFIDENCE_ALONE {
            Guess::Sure(best.language)
        } else {
            Guess::Likely(best.language)
        }
    }

    fn candidates(&self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        let confidences = DETECTOR.compute_language_confidence_values(&self.text);
        for known in &KNOWN {
            let own = confidences.iter().find(|(model, _)| *model == known.model);
            candidates.push(Candidate {
                language: known.language,
                confidence: own.map_or(0.0, |(_, confidence)| *confidence),
                common_words: self.common_in(known),
            });
        }
        candidates
    }

    fn common_in(&self, known: &Known) -> usize {
        self.folded.iter().filter(|word| known.has(word)).count()
    }
}

/// Whether a character is a Latin letter, with or without an accent.
pub(super) fn is_letter(c: char) -> bool {
    c.is_alphabetic() && matches!(c, 'A'..='\u{24f}' | '\u{1e00}'..='\u{1eff}')
}
