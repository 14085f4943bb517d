//! What a question asks an index for. It mirrors [`Terms`](super::Terms), token for token.

use super::language::{Language, is_grammar};
use super::split::{Kind, Script, Token, is_hiragana, pieces, tokens};
use super::terms::{character_pairs, characters, korean_syllable, parts, stem};

/// What each kind of term adds to a score, where a word adds 1.
const COMMON_WORD_WEIGHT: f32 = 0.1;
const WORD_PAIR_WEIGHT: f32 = 0.15;
const CHARACTER_WEIGHT: f32 = 0.2;
const CHARACTER_PAIR_WEIGHT: f32 = 0.3;

/// Two characters and their pair make one word.
const CHARACTER_SUBSTANCE: f32 = 0.35;
const CHARACTER_PAIR_SUBSTANCE: f32 = 0.3;

/// A question is surely in a language if one in this many of its words is a common one of that.
const WORDS_PER_COMMON_WORD: usize = 3;

/// A question, or any other text that is compared with indexed ones.
#[derive(Debug)]
pub(crate) struct Query {
    /// Each thing that it asks for, once.
    pub sought: Vec<Sought>,
    /// Its language, if that is sure.
    pub language: Option<Language>,
    codes: Vec<Code>,
}

/// One word, number, code or pair of a query.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Sought {
    /// The terms that it may be indexed as. Any one of them is a full match.
    pub forms: Vec<String>,
    /// Its parts, which match in proportion.
    pub parts: Vec<String>,
    /// What it adds to the score of a text that has it.
    pub weight: f32,
    /// How much of the query's subject it makes up, where a word is 1. Common words and pairs have
    /// none: they help to rank, but a text that lacks them may still answer.
    pub substance: f32,
    /// Whether it is a number or a code, and so reads the same in every language.
    pub is_figure: bool,
}

impl Sought {
    fn new(forms: Vec<String>, weight: f32, substance: f32) -> Self {
        Self {
            forms,
            weight,
            substance,
            ..Self::default()
        }
    }

    fn figure(text: String) -> Self {
        Self {
            is_figure: true,
            ..Self::new(vec![text], 1.0, 1.0)
        }
    }
}

impl Query {
    /// Reads a query to texts whose words in Latin letters are in `languages`, or in English.
    pub(crate) fn new(text: &str, languages: &[Language]) -> Self {
        let tokens = tokens(text);
        let mut languages = languages.to_vec();
        if !languages.contains(&Language::ENGLISH) {
            languages.push(Language::ENGLISH);
        }
        // Only the texts' own languages count, since one language's article is another's noun.
        let fit = Language::best_fit(&tokens, languages.iter().copied());
        let latin_words = tokens
            .iter()
            .filter(|token| token.kind == Kind::Word(Script::Latin))
            .count();
        let sure = match &fit {
            Some(fit) if fit.common_words * WORDS_PER_COMMON_WORD >= latin_words => {
                Some(fit.language)
            }
            _ => None,
        };
        let mut reader = Reader {
            languages: &languages,
            latin: fit.map(|fit| fit.language),
            sought: Vec::new(),
        };
        reader.add_all(&tokens);
        Self {
            sought: reader.sought,
            language: Language::of_most(&tokens, sure),
            codes: Code::all_of(&tokens),
        }
    }

    /// Whether it has a subject besides numbers and codes. A greeting has none.
    pub(crate) fn has_words(&self) -> bool {
        let mut sought = self.sought.iter();
        sought.any(|sought| sought.substance > 0.0 && !sought.is_figure)
    }

    /// Whether a title names another product of the series that the query asks about, as `KT-2200`
    /// does to `KT-2300`, and names none of the query's own.
    pub(crate) fn is_about_a_sibling_of(&self, title: &str) -> bool {
        if self.codes.is_empty() {
            return false;
        }
        let named = Code::all_of(&tokens(title));
        let is_of_series = |code: &Code| self.codes.iter().any(|own| own.series == code.series);
        named.iter().any(is_of_series) && !named.iter().any(|code| self.codes.contains(code))
    }
}

/// The letters that a product code starts with, and the number after them.
#[derive(Debug, PartialEq)]
struct Code {
    series: String,
    number: String,
}

impl Code {
    fn all_of(tokens: &[Token]) -> Vec<Self> {
        let mut codes = Vec::new();
        for token in tokens.iter().filter(|token| token.kind == Kind::Code) {
            if let [series, number, ..] = &pieces(&token.text)[..]
                && number.kind == Kind::Number
            {
                codes.push(Self {
                    series: series.text.clone(),
                    number: number.text.clone(),
                });
            }
        }
        codes
    }
}

/// Turns a query's tokens into what is sought.
struct Reader<'a> {
    /// The languages that words in Latin letters are stemmed in.
    languages: &'a [Language],
    /// The language whose common words those are taken for.
    latin: Option<Language>,
    sought: Vec<Sought>,
}

impl Reader<'_> {
    fn add(&mut self, sought: Sought) {
        if !self.sought.iter().any(|known| known.forms == sought.forms) {
            self.sought.push(sought);
        }
    }

    fn add_all(&mut self, tokens: &[Token]) {
        let mut previous: Option<Leader<'_>> = None;
        for token in tokens {
            let text = &token.text;
            let leader = previous.take();
            match token.kind {
                Kind::Word(Script::Ideographic) => self.add_ideographs(text),
                Kind::Word(Script::Hangul) => self.add_korean(text),
                Kind::Word(script) => previous = self.add_word(text, script, leader),
                Kind::Number => {
                    self.add(Sought::figure(text.clone()));
                    if let Some(leader) = leader {
                        let pair = format!("{}{text}", leader.word);
                        self.add(Sought::new(vec![pair], WORD_PAIR_WEIGHT, 0.0));
                    }
                }
                Kind::Code => {
                    let pieces = pieces(text).into_iter();
                    self.add(Sought::figure(pieces.map(|piece| piece.text).collect()));
                }
            }
        }
        // Hiragana is mostly grammar, but some nouns are spelt in it too.
        if self.sought.iter().all(|sought| sought.substance == 0.0) {
            for sought in &mut self.sought {
                if sought.forms[0].chars().all(is_hiragana) {
                    sought.substance = CHARACTER_PAIR_SUBSTANCE;
                }
            }
        }
    }

    /// Adds a word, and returns it if the next token may form a pair with it.
    fn add_word<'a>(
        &mut self,
        word: &'a str,
        script: Script,
        leader: Option<Leader<'_>>,
    ) -> Option<Leader<'a>> {
        let mut language = self.latin;
        let mut stems = Vec::new();
        if script == Script::Latin {
            for language in self.languages {
                stems.push(stem(word, Some(*language)));
            }
        } else {
            language = Language::of_script(script);
            stems.push(stem(word, language));
        }
        if language.is_some_and(|language| language.is_common(word)) {
            self.add(Sought::new(distinct(&stems), COMMON_WORD_WEIGHT, 0.0));
            return None;
        }
        self.add(Sought {
            parts: parts(word, script),
            ..Sought::new(distinct(&stems), 1.0, 1.0)
        });
        if let Some(leader) = leader {
            let both = leader.stems.into_iter().zip(&stems);
            let pairs: Vec<String> = both.map(|(first, second)| first + second).collect();
            self.add(Sought::new(distinct(&pairs), WORD_PAIR_WEIGHT, 0.0));
        }
        Some(Leader { word, stems })
    }

    fn add_ideographs(&mut self, run: &str) {
        for c in characters(run).filter(|c| !is_grammar(*c)) {
            let forms = vec![c.into()];
            self.add(Sought::new(forms, CHARACTER_WEIGHT, CHARACTER_SUBSTANCE));
        }
        for pair in character_pairs(run) {
            let substance = if pair.contains(is_grammar) {
                0.0
            } else {
                CHARACTER_PAIR_SUBSTANCE
            };
            self.add(Sought::new(vec![pair], CHARACTER_PAIR_WEIGHT, substance));
        }
    }

    /// A Korean word starts with its subject, and goes on with particles and endings.
    fn add_korean(&mut self, word: &str) {
        let mut pairs = character_pairs(word).into_iter();
        let forms = pairs.next().into_iter().chain(korean_syllable(word));
        let language = Language::of_script(Script::Hangul);
        if language.is_some_and(|language| language.is_common(word)) {
            self.add(Sought::new(forms.collect(), COMMON_WORD_WEIGHT, 0.0));
        } else {
            self.add(Sought::new(forms.collect(), 1.0, 1.0));
        }
        for pair in pairs {
            self.add(Sought::new(vec![pair], CHARACTER_PAIR_WEIGHT, 0.0));
        }
    }
}

/// A word that may be the first of a pair, with its stem in each language.
struct Leader<'a> {
    word: &'a str,
    stems: Vec<String>,
}

fn distinct(forms: &[String]) -> Vec<String> {
    let mut forms = forms.to_vec();
    forms.sort();
    forms.dedup();
    forms
}
