//! The terms that an index keeps of a text.
//!
//! | Of | It keeps |
//! |---|---|
//! | A word | Its stem, that joined to the stem before it, and its parts |
//! | A number | Itself, and that joined to the word before it, so that `KT 2200` is a code too |
//! | A code | Itself without hyphens, and the words and numbers in it |
//! | Chinese and Japanese | Each character but kana, and each two that stand together |
//! | Korean | Each two syllables that stand together in a word |

use super::language::Language;
use super::split::{Kind, Script, Token, is_kana, pieces, tokens, without_accents};

/// The length of a word's parts. A mark for its start or its end counts as a character.
const PART_CHARS: usize = 4;
/// The scripts that leave vowels unwritten have shorter words, and so shorter parts.
const SHORT_PART_CHARS: usize = 3;

/// A longer word is a key or an encoded picture, whose parts nobody searches for.
const MAX_WORD_BYTES: usize = 120;

/// The endings that mark a Korean noun's role in its sentence.
const KOREAN_PARTICLES: &str =
    "은 는 이 가 을 를 에 의 도 로 와 과 으로 에서 에게 에는 에도 까지 부터 이랑 하고";

/// The terms of one text. None has a space in it.
#[derive(Debug, Default)]
pub(crate) struct Terms {
    /// Stems, numbers, codes and pairs.
    pub words: Vec<String>,
    /// The overlapping parts of its words, which find compounds, and forms that no stemmer knows.
    /// English has few of either and gains nothing by them, so it is spared their cost.
    pub parts: Vec<String>,
    /// The language of its words in Latin letters, if they show one.
    pub latin: Option<Language>,
    /// The language that most of it is in, if that can be told.
    pub language: Option<Language>,
}

impl Terms {
    pub(crate) fn of(text: &str) -> Self {
        let tokens = tokens(text);
        let latin = Language::of_latin_words(&tokens);
        let mut terms = Self {
            latin,
            language: Language::of_most(&tokens, latin),
            ..Self::default()
        };
        let mut previous: Option<Leader<'_>> = None;
        for token in &tokens {
            previous = terms.add(token, previous);
        }
        terms
    }

    /// Adds a token's terms, and returns it if the next token may form a pair with it.
    fn add<'a>(&mut self, token: &'a Token, previous: Option<Leader<'_>>) -> Option<Leader<'a>> {
        let text = &token.text;
        match token.kind {
            Kind::Word(Script::Ideographic) => {
                self.words.extend(characters(text).map(String::from));
                self.words.extend(character_pairs(text));
            }
            Kind::Word(Script::Hangul) => {
                self.words.extend(korean_syllable(text));
                self.words.extend(character_pairs(text));
            }
            Kind::Word(script) => return self.add_word(text, script, previous),
            Kind::Number => {
                self.words.push(text.clone());
                if let Some(previous) = previous {
                    self.words.push(format!("{}{text}", previous.word));
                }
            }
            Kind::Code => self.add_code(text),
        }
        None
    }

    fn add_word<'a>(
        &mut self,
        word: &'a str,
        script: Script,
        previous: Option<Leader<'_>>,
    ) -> Option<Leader<'a>> {
        let language = match script {
            Script::Latin => Some(self.latin.unwrap_or(Language::ENGLISH)),
            _ => Language::of_script(script),
        };
        let stem = stem(word, language);
        self.words.push(stem.clone());
        if language.is_some_and(|language| language.is_common(word)) {
            return None;
        }
        if let Some(previous) = previous {
            self.words.push(previous.stem + &stem);
        }
        if script != Script::Latin || self.latin != Some(Language::ENGLISH) {
            self.parts.extend(parts(word, script));
        }
        Some(Leader { word, stem })
    }

    /// Adds a code, and each start of it that ends in a number: `KT-2200-B` is a `KT-2200` too.
    fn add_code(&mut self, code: &str) {
        let pieces = pieces(code);
        let mut start = String::new();
        for (index, piece) in pieces.iter().enumerate() {
            self.add(piece, None);
            start += &piece.text;
            if index > 0 && (piece.kind == Kind::Number || index + 1 == pieces.len()) {
                self.words.push(start.clone());
            }
        }
    }
}

/// A word that may be the first of a pair.
struct Leader<'a> {
    word: &'a str,
    stem: String,
}

pub(super) fn stem(word: &str, language: Option<Language>) -> String {
    match language {
        Some(language) if word.len() <= MAX_WORD_BYTES => language.stem(word),
        _ => word.to_owned(),
    }
}

/// The overlapping parts of a word: those of `kosten` are `^kos`, `kost`, `oste`, `sten` and `ten$`.
pub(super) fn parts(word: &str, script: Script) -> Vec<String> {
    if word.len() > MAX_WORD_BYTES {
        return Vec::new();
    }
    let chars: Vec<char> = format!("^{}$", without_accents(word)).chars().collect();
    let length = match script {
        Script::Arabic | Script::Hebrew | Script::Devanagari => SHORT_PART_CHARS,
        _ => PART_CHARS,
    };
    let parts = chars.windows(length.min(chars.len()));
    parts.map(String::from_iter).collect()
}

/// The characters of Chinese or Japanese text that have a meaning of their own.
pub(super) fn characters(run: &str) -> impl Iterator<Item = char> {
    run.chars().filter(|c| !is_kana(*c))
}

pub(super) fn character_pairs(run: &str) -> Vec<String> {
    let chars: Vec<char> = run.chars().collect();
    chars.windows(2).map(String::from_iter).collect()
}

/// The one syllable of a Korean word that has no more, or that may be one and a particle.
pub(super) fn korean_syllable(word: &str) -> Option<String> {
    let first = word.chars().next()?;
    let ending = &word[first.len_utf8()..];
    let is_particle = KOREAN_PARTICLES
        .split(' ')
        .any(|particle| particle == ending);
    (ending.is_empty() || is_particle).then(|| first.into())
}
