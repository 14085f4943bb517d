//! What a search needs of a language: its stems, and the words that say nothing of a subject.
//!
//! The customer's language is detected elsewhere, and with more care. A mistake here costs little,
//! because a query is stemmed in every language that the indexed texts were taken to be in.

use std::collections::HashMap;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

use super::split::{Kind, Script, Token, is_hiragana, is_kana, normalise, tokens, without_accents};

/// What people say around a question in English. The published list was made for prose.
const ENGLISH_COURTESY: &str =
    "also could dear hello hey hi many may might much must ok okay please thank thanks would yes";

/// The characters that Chinese builds sentences and questions with, simplified and traditional.
const CHINESE_GRAMMAR: &str = "的了吗呢吧啊呀嘛么什怎哪谁何我你您他她它们这那是在有和与或及也都就还很请问想要能\
    可以会个些多少几不没为被把对于从之其好谢嗎麼誰們這與還請問個幾沒為對於從會謝";

/// A text must have this many of a language's common words to be taken for it.
const MIN_COMMON_WORDS: usize = 2;

struct Facts {
    tag: &'static str,
    script: Script,
    stemmer: Option<Algorithm>,
}

const fn facts(tag: &'static str, script: Script, stemmer: Option<Algorithm>) -> Facts {
    Facts {
        tag,
        script,
        stemmer,
    }
}

/// Where two fit a text equally well, the first wins. Each script but Latin has one language, which
/// stands for all that are written in it.
const LANGUAGES: [Facts; 28] = [
    facts("en", Script::Latin, Some(Algorithm::English)),
    facts("es", Script::Latin, Some(Algorithm::Spanish)),
    facts("de", Script::Latin, Some(Algorithm::German)),
    facts("fr", Script::Latin, Some(Algorithm::French)),
    facts("pt", Script::Latin, Some(Algorithm::Portuguese)),
    facts("it", Script::Latin, Some(Algorithm::Italian)),
    facts("nl", Script::Latin, Some(Algorithm::Dutch)),
    facts("tr", Script::Latin, Some(Algorithm::Turkish)),
    facts("ro", Script::Latin, Some(Algorithm::Romanian)),
    facts("sv", Script::Latin, Some(Algorithm::Swedish)),
    facts("da", Script::Latin, Some(Algorithm::Danish)),
    facts("no", Script::Latin, Some(Algorithm::Norwegian)),
    facts("fi", Script::Latin, Some(Algorithm::Finnish)),
    facts("hu", Script::Latin, Some(Algorithm::Hungarian)),
    facts("vi", Script::Latin, None),
    facts("id", Script::Latin, None),
    facts("pl", Script::Latin, None),
    facts("cs", Script::Latin, None),
    // The Greek stemmer of `rust-stemmers` 1.2 panics on some words, such as αντίθετε.
    facts("el", Script::Greek, None),
    facts("ru", Script::Cyrillic, Some(Algorithm::Russian)),
    facts("he", Script::Hebrew, None),
    facts("ar", Script::Arabic, Some(Algorithm::Arabic)),
    facts("hi", Script::Devanagari, None),
    facts("ta", Script::Tamil, Some(Algorithm::Tamil)),
    facts("th", Script::SoutheastAsian, None),
    facts("ko", Script::Hangul, None),
    facts("zh", Script::Ideographic, None),
    // Japanese shares the script of Chinese, and is told from it by its kana.
    facts("ja", Script::Ideographic, None),
];

/// For each common word, the languages that it is common in.
static COMMON_WORDS: LazyLock<HashMap<String, Vec<Language>>> = LazyLock::new(|| {
    let mut common: HashMap<String, Vec<Language>> = HashMap::new();
    for language in Language::all() {
        for word in stop_words::lookup(language.tag()).unwrap_or_default() {
            let languages = common.entry(normalise(word)).or_default();
            if !languages.contains(&language) {
                languages.push(language);
            }
        }
    }
    for word in ENGLISH_COURTESY.split(' ') {
        let languages = common.entry(word.to_owned()).or_default();
        languages.push(Language::ENGLISH);
    }
    common
});

/// One of the languages that a search tells apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Language(usize);

/// The language whose common words a text has most of.
pub(super) struct Fit {
    pub language: Language,
    pub common_words: usize,
}

impl Language {
    /// Words in Latin letters are taken for English where nothing tells their language.
    pub(crate) const ENGLISH: Self = Self(0);
    const JAPANESE: Self = Self(LANGUAGES.len() - 1);

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..LANGUAGES.len()).map(Self)
    }

    /// Its ISO 639-1 code.
    pub(crate) fn tag(self) -> &'static str {
        LANGUAGES[self.0].tag
    }

    /// The language that most of a text is in, if that can be told.
    pub(crate) fn of_text(text: &str) -> Option<Self> {
        let tokens = tokens(text);
        Self::of_most(&tokens, Self::of_latin_words(&tokens))
    }

    /// The language of the script that most words are in. For Latin letters that is `latin`.
    pub(super) fn of_most(tokens: &[Token], latin: Option<Self>) -> Option<Self> {
        let mut words = [0; LANGUAGES.len()];
        for token in tokens {
            if let Kind::Word(script) = token.kind
                && let Some(language) = Self::of_script(script)
            {
                words[language.0] += match script {
                    Script::Ideographic => token.text.chars().count().div_ceil(2),
                    _ => 1,
                };
            }
        }
        let most = Self::all().max_by_key(|language| words[language.0])?;
        match LANGUAGES[most.0].script {
            _ if words[most.0] == 0 => None,
            Script::Latin => latin,
            Script::Ideographic if tokens.iter().any(|token| token.text.contains(is_kana)) => {
                Some(Self::JAPANESE)
            }
            _ => Some(most),
        }
    }

    /// The first language that is written in a script.
    pub(super) fn of_script(script: Script) -> Option<Self> {
        Self::all().find(|language| LANGUAGES[language.0].script == script)
    }

    /// The language of those tokens that are in Latin letters, if they show one.
    pub(super) fn of_latin_words(tokens: &[Token]) -> Option<Self> {
        let fit = Self::best_fit(tokens, Self::all())?;
        (fit.common_words >= MIN_COMMON_WORDS).then_some(fit.language)
    }

    /// Finds which of some languages fits the words in Latin letters best, if any does at all.
    pub(super) fn best_fit(tokens: &[Token], among: impl Iterator<Item = Self>) -> Option<Fit> {
        let mut counts = [0; LANGUAGES.len()];
        for token in tokens {
            if token.kind == Kind::Word(Script::Latin) {
                for language in common_in(&token.text) {
                    counts[language.0] += 1;
                }
            }
        }
        let language =
            among.min_by_key(|language| (usize::MAX - counts[language.0], language.0))?;
        let common_words = counts[language.0];
        (common_words > 0).then_some(Fit {
            language,
            common_words,
        })
    }

    /// Whether a word is too common in it to say what a text is about.
    ///
    /// The lists have `como` and `ποτε`, but not the accented forms with which one asks.
    pub(super) fn is_common(self, word: &str) -> bool {
        common_in(word).contains(&self)
            || (!word.is_ascii() && common_in(&without_accents(word)).contains(&self))
    }

    /// What a word shares with its other forms. Without a stemmer that is the word itself.
    pub(super) fn stem(self, word: &str) -> String {
        match LANGUAGES[self.0].stemmer {
            Some(algorithm) => without_accents(&Stemmer::create(algorithm).stem(word)),
            None if LANGUAGES[self.0].script == Script::Greek => greek_stem(word),
            None => word.to_owned(),
        }
    }
}

/// The ending of a Greek noun or adjective is vowels, and perhaps an s or an n after them.
fn greek_stem(word: &str) -> String {
    const MIN_STEM_LETTERS: usize = 3;

    let word = without_accents(word);
    let stem = word.strip_suffix(['σ', 'ν']).unwrap_or(&word);
    let stem = stem.trim_end_matches(['α', 'ε', 'η', 'ι', 'ο', 'υ', 'ω']);
    if stem.chars().count() >= MIN_STEM_LETTERS {
        stem.to_owned()
    } else {
        word
    }
}

fn common_in(word: &str) -> &'static [Language] {
    COMMON_WORDS.get(word).map_or(&[], Vec::as_slice)
}

/// Whether a Chinese or Japanese character mostly serves the grammar.
pub(super) fn is_grammar(c: char) -> bool {
    is_hiragana(c) || CHINESE_GRAMMAR.contains(c)
}
