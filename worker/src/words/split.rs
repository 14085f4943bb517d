//! Splits text into words, numbers and product codes.

#[cfg(feature = "knowledge")]
use icu_segmenter::{WordSegmenter, options::WordBreakInvariantOptions};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// A word, number or code, in its [normal](normalise) spelling.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Token {
    pub text: String,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// One word. In the script [`Script::Ideographic`] it is a whole run of them.
    Word(Script),
    Number,
    /// Letters and digits together, such as `kt-2200`.
    Code,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Script {
    Latin,
    Greek,
    Cyrillic,
    Hebrew,
    Arabic,
    Devanagari,
    Tamil,
    /// Thai, Lao, Burmese and Khmer, whose words only a dictionary can tell apart.
    SoutheastAsian,
    Hangul,
    /// Chinese characters, and the kana that Japanese mixes with them.
    Ideographic,
    Other,
}

impl Script {
    fn of(c: char) -> Self {
        match c {
            '\0'..='\u{24f}' | '\u{1e00}'..='\u{1eff}' => Self::Latin,
            '\u{370}'..='\u{3ff}' | '\u{1f00}'..='\u{1fff}' => Self::Greek,
            '\u{400}'..='\u{52f}' => Self::Cyrillic,
            '\u{590}'..='\u{5ff}' => Self::Hebrew,
            '\u{600}'..='\u{6ff}' => Self::Arabic,
            '\u{900}'..='\u{97f}' => Self::Devanagari,
            '\u{b80}'..='\u{bff}' => Self::Tamil,
            '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => {
                Self::SoutheastAsian
            }
            '\u{ac00}'..='\u{d7af}' => Self::Hangul,
            '\u{3005}'..='\u{3007}'
            | '\u{3040}'..='\u{30ff}'
            | '\u{3400}'..='\u{9fff}'
            | '\u{f900}'..='\u{faff}'
            | '\u{20000}'..='\u{323af}' => Self::Ideographic,
            _ => Self::Other,
        }
    }

    /// Whether a word of it ends where a digit or a letter of another script begins.
    fn stands_apart(self) -> bool {
        matches!(
            self,
            Self::SoutheastAsian | Self::Hangul | Self::Ideographic
        )
    }
}

/// Whether a character is Chinese or Japanese, or is punctuation of theirs. No space goes between
/// two of these.
pub(crate) fn is_unspaced(c: char) -> bool {
    Script::of(c) == Script::Ideographic
        || matches!(c, '\u{3001}'..='\u{303f}' | '\u{ff01}'..='\u{ff60}')
}

pub(super) fn is_hiragana(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{309f}')
}

pub(super) fn is_kana(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}')
}

/// Spells a text in one way, whatever its case, its width and the marks that writers may leave out.
pub(super) fn normalise(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut normal = String::with_capacity(text.len());
    for c in text.nfkc().flat_map(char::to_lowercase) {
        match c {
            // These are a soft hyphen, joiners, and the dot that is left of a Turkish İ.
            '\u{ad}' | '\u{200c}' | '\u{200d}' | '\u{2060}' | '\u{feff}' | '\u{307}' => {}
            // These are the stretching stroke and the short vowels of Arabic.
            '\u{640}' | '\u{64b}'..='\u{652}' => {}
            '\u{2010}' => normal.push('-'),
            'ς' => normal.push('σ'),
            'ё' => normal.push('е'),
            'ș' => normal.push('ş'),
            'ț' => normal.push('ţ'),
            _ => normal.push(c),
        }
    }
    // NFKC takes this Thai vowel apart, but the dictionary has it whole.
    normal.replace("\u{e4d}\u{e32}", "\u{e33}")
}

/// A word without its accents, as someone in a hurry types it.
pub(super) fn without_accents(word: &str) -> String {
    if word.is_ascii() {
        return word.to_owned();
    }
    let mut plain = String::with_capacity(word.len());
    for c in word.nfd() {
        match c {
            // The marks of other scripts are vowels, except for Arabic's hamza and Hindi's nukta.
            '\u{300}'..='\u{36f}' | '\u{653}'..='\u{655}' | '\u{93c}' => {}
            'ı' => plain.push('i'),
            'đ' => plain.push('d'),
            'ł' => plain.push('l'),
            'ß' => plain.push_str("ss"),
            _ => plain.push(c),
        }
    }
    plain
}

/// The tokens of a text, in order.
pub(super) fn tokens(text: &str) -> Vec<Token> {
    let chars: Vec<char> = normalise(text).chars().collect();
    let mut tokens = Vec::new();
    let mut start = 0;
    while start < chars.len() {
        if !chars[start].is_alphanumeric() {
            start += 1;
            continue;
        }
        let mut end = start + 1;
        while continues(&chars[start..], end - start) {
            end += 1;
        }
        add_run(&String::from_iter(&chars[start..end]), &mut tokens);
        start = end;
    }
    tokens
}

/// Whether the character at `at` belongs to the run that `chars` starts with.
fn continues(chars: &[char], at: usize) -> bool {
    let Some(&c) = chars.get(at) else {
        return false;
    };
    let script = Script::of(chars[0]);
    let belongs = |c: char| {
        let other = Script::of(c);
        let may_mix = !script.stands_apart() && !other.stands_apart();
        c.is_alphanumeric() && (other == script || may_mix)
    };
    let next = chars.get(at + 1).copied().unwrap_or(' ');
    match c {
        '-' => !script.stands_apart() && belongs(next),
        '.' | ',' => chars[at - 1].is_ascii_digit() && next.is_ascii_digit(),
        _ => belongs(c) || (!c.is_ascii() && is_combining_mark(c)),
    }
}

fn add_run(run: &str, tokens: &mut Vec<Token>) {
    // The dictionaries are large, so a build without help articles keeps such a run whole.
    #[cfg(feature = "knowledge")]
    if script_of(run) == Script::SoutheastAsian {
        let segmenter = WordSegmenter::new_dictionary(WordBreakInvariantOptions::default());
        let bounds: Vec<usize> = segmenter.segment_str(run).collect();
        for word in bounds.windows(2) {
            tokens.push(Token::of_piece(&run[word[0]..word[1]]));
        }
        return;
    }
    let pieces = pieces(run);
    let numbers = pieces.iter().filter(|piece| piece.kind == Kind::Number);
    let leading = pieces.iter().take_while(|piece| piece.kind == Kind::Number);
    // A quantity such as `5kg`, `30-day` or `2-4` has all its digits in front.
    if numbers.count() == leading.count() {
        tokens.extend(pieces);
    } else {
        tokens.push(Token {
            text: run.to_owned(),
            kind: Kind::Code,
        });
    }
}

/// The words and numbers that a run or a code is made of.
pub(super) fn pieces(run: &str) -> Vec<Token> {
    let is_of_number = |c: &char| c.is_ascii_digit() || matches!(c, '.' | ',');
    let mut pieces = Vec::new();
    for part in run.split('-') {
        let chars: Vec<char> = part.chars().collect();
        for piece in chars.chunk_by(|a, b| is_of_number(a) == is_of_number(b)) {
            pieces.push(Token::of_piece(&String::from_iter(piece)));
        }
    }
    pieces
}

fn script_of(word: &str) -> Script {
    word.chars().next().map_or(Script::Other, Script::of)
}

impl Token {
    fn of_piece(piece: &str) -> Self {
        if piece.starts_with(|c: char| c.is_ascii_digit()) {
            Self {
                text: plain_number(piece),
                kind: Kind::Number,
            }
        } else {
            Self {
                text: piece.to_owned(),
                kind: Kind::Word(script_of(piece)),
            }
        }
    }
}

/// Spells `1,000.50` and `1.000,50` alike. A separator before three digits stands for thousands.
fn plain_number(number: &str) -> String {
    let mut groups = number.split(['.', ',']);
    let mut plain = groups.next().unwrap_or_default().to_owned();
    for group in groups {
        if group.len() != 3 || plain == "0" {
            plain.push('.');
        }
        plain.push_str(group);
    }
    plain
}
