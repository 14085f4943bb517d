//! What a short text is about, for an index in which every term weighs the same.
//!
//! Such an index cannot let pairs of words, single characters and parts of words count for a
//! little, so it gets only the terms that tell a subject by themselves. Nor does it know which
//! languages its texts are in, so a query is stemmed in all of them.

use unicode_segmentation::UnicodeSegmentation;

use super::language::Language;
use super::query::{Query, Sought};
use super::split::{Kind, Script, tokens};

/// This is the weight of a pair of characters, the lightest term that tells a subject.
const LEAST_WEIGHT: f32 = 0.3;

/// Words that begin with as many of the same parts, which is five letters, count as one.
const PARTS_OF_A_BEGINNING: usize = 3;

/// The terms under which a text is kept.
pub(crate) fn subjects_to_keep(text: &str) -> Vec<String> {
    let latin = Language::of_latin_words(&tokens(text));
    let query = Query::new(text, latin.as_slice());
    terms(query.sought.iter(), latin)
}

/// The terms by which a text finds those that are about the same.
pub(crate) fn subjects_to_seek(text: &str) -> Vec<String> {
    let latin = Language::of_latin_words(&tokens(text));
    let languages = match latin {
        Some(language) => vec![language],
        None => Language::all().collect(),
    };
    let query = Query::new(text, &languages);
    let substantial = query.sought.iter().filter(|sought| sought.substance > 0.0);
    terms(substantial, latin)
}

fn terms<'a>(sought: impl Iterator<Item = &'a Sought>, latin: Option<Language>) -> Vec<String> {
    let mut terms = Vec::new();
    for sought in sought.filter(|sought| sought.weight >= LEAST_WEIGHT) {
        terms.extend_from_slice(&sought.forms);
        // A word's beginning finds the forms that no stemmer knows, of which English has few.
        if latin != Some(Language::ENGLISH)
            && let Some(beginning) = sought.parts.get(..PARTS_OF_A_BEGINNING)
        {
            terms.push(beginning.concat());
        }
    }
    terms
}

/// A text with a space in place of each word that is too common in its language to tell a subject.
pub(crate) fn without_common_words(text: &str) -> String {
    let latin = Language::of_latin_words(&tokens(text));
    let is_common = |word: &str| {
        let [token] = &tokens(word)[..] else {
            return false;
        };
        let language = match token.kind {
            Kind::Word(Script::Latin) => latin,
            Kind::Word(Script::Ideographic) | Kind::Number | Kind::Code => None,
            Kind::Word(script) => Language::of_script(script),
        };
        language.is_some_and(|language| language.is_common(&token.text))
    };
    let words = text.split_word_bounds();
    words
        .map(|word| if is_common(word) { " " } else { word })
        .collect()
}
