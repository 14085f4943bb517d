//! Tells a conversation's language from its messages.
//!
//! A message's script settles most languages. Those in Latin letters are [`latin`]'s to tell apart.

use encoding_rs::{BIG5, Encoding, GBK, SHIFT_JIS};
use unicode_normalization::UnicodeNormalization;
use whatlang::{Detector, Lang};

use super::latin::{self, Guess};
use super::tag::Language;
use crate::text;

/// More of a message would cost time and tell nothing new.
const CHARS_READ: usize = 400;

/// Words of shopping that Japanese has and Chinese lacks, though it has their characters.
const JAPANESE_WORDS: [&str; 12] = [
    "注文", "返金", "返品", "配達", "未着", "至急", "在庫", "納期", "解約", "送料", "担当", "届",
];

/// Of the languages that share a script, these are the ones that a short message is likely in.
const MOST_WRITTEN: [Lang; 5] = [Lang::Rus, Lang::Ara, Lang::Hin, Lang::Heb, Lang::Amh];

/// Letters that tell a language from the most written one of its script.
const TELLING_LETTERS: [(&str, Lang); 4] = [
    ("ў", Lang::Bel),
    ("іїєґ", Lang::Ukr),
    ("ٹڈڑںےھ", Lang::Urd),
    ("پچژگکی", Lang::Pes),
];

/// What one message shows of its language.
enum Sign {
    /// Enough to change a conversation's language.
    Clear(Language),
    /// Enough only where no message shows more.
    Faint(Language),
    /// Characters that Chinese and Japanese share, and nothing else.
    Ideographs,
    Nothing,
}

/// The language of the latest message that shows one, or else the shop's `usual` one.
pub fn of_messages<'a>(
    newest_first: impl IntoIterator<Item = &'a str>,
    usual: Language,
) -> Language {
    let mut clear = None;
    let mut faint = None;
    let mut has_ideographs = false;
    for message in newest_first {
        match sign_of(message, usual) {
            Sign::Clear(language) => {
                clear = Some(language);
                break;
            }
            // The oldest is kept, so that a short reply never changes the language.
            Sign::Faint(language) => faint = Some(language),
            Sign::Ideographs => has_ideographs = true,
            Sign::Nothing => {}
        }
    }
    if has_ideographs && clear.unwrap_or(usual) == Language::JAPANESE {
        Language::JAPANESE
    } else if has_ideographs {
        Language::CHINESE
    } else {
        clear.or(faint).unwrap_or(usual)
    }
}

fn sign_of(message: &str, usual: Language) -> Sign {
    let message: String = text::head(message, CHARS_READ).nfkc().collect();
    let words = latin::Words::of(&message);
    let other: String = message
        .chars()
        .map(|c| if is_other_script(c) { c } else { ' ' })
        .collect();

    // A product's name in Latin letters has few common words, and a person's name in another
    // script has few characters. So the sentence is in whichever has more.
    let east_asian = other.chars().filter(|c| is_han(*c) || is_kana(*c)).count();
    let other_words = other.split_whitespace().count();
    if east_asian.max(other_words) <= words.common() {
        return match words.guess(usual) {
            Guess::Sure(language) => Sign::Clear(language),
            Guess::Likely(language) => Sign::Faint(language),
            Guess::None => Sign::Nothing,
        };
    }
    if east_asian > 0 {
        chinese_or_japanese(&other)
    } else {
        by_script(&other)
    }
}

fn chinese_or_japanese(text: &str) -> Sign {
    let han: String = text.chars().filter(|c| is_han(*c)).collect();
    let kana = text.chars().filter(|c| is_kana(*c)).count();
    // One kana alone is part of a drawn face.
    if han.is_empty() && kana < 2 {
        return Sign::Nothing;
    }
    // Each country's own encoding holds the characters that are written there.
    let may_be_japanese = fits(SHIFT_JIS, &han);
    if kana > 1 || (kana == 1 && may_be_japanese) {
        return Sign::Clear(Language::JAPANESE);
    }
    if !may_be_japanese {
        return Sign::Clear(Language::CHINESE);
    }
    let may_be_chinese = is_simplified_chinese(&han) || fits(BIG5, &han);
    if !may_be_chinese || JAPANESE_WORDS.iter().any(|word| text.contains(word)) {
        return Sign::Clear(Language::JAPANESE);
    }
    Sign::Ideographs
}

fn fits(encoding: &'static Encoding, text: &str) -> bool {
    let (_bytes, _encoding, has_unmappable) = encoding.encode(text);
    !has_unmappable
}

/// GBK has nearly every ideograph. Those of everyday Chinese are the ones with two high bytes.
fn is_simplified_chinese(han: &str) -> bool {
    let (bytes, _encoding, _has_unmappable) = GBK.encode(han);
    bytes.iter().all(|byte| *byte >= 0xa1)
}

fn by_script(text: &str) -> Sign {
    // One letter is a unit or a part of a drawn face.
    if !text.split_whitespace().any(|word| word.chars().count() > 1) {
        return Sign::Nothing;
    }
    let lowercase = text.to_lowercase();
    let has_any_of = |letters: &str| lowercase.contains(|c| letters.contains(c));
    let found = match whatlang::detect(text) {
        Some(info) if info.is_reliable() => Some(info.lang()),
        _ => match TELLING_LETTERS.iter().find(|(own, _)| has_any_of(own)) {
            Some((_letters, language)) => Some(*language),
            None => Detector::with_allowlist(MOST_WRITTEN.into()).detect_lang(text),
        },
    };
    match found.and_then(|found| Language::from_tag(found.code())) {
        Some(language) => Sign::Clear(language),
        None => Sign::Nothing,
    }
}

fn is_other_script(c: char) -> bool {
    c.is_alphabetic() && !latin::is_letter(c)
}

fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}')
}

fn is_kana(c: char) -> bool {
    matches!(c, 'ぁ'..='ゖ' | 'ァ'..='ヺ')
}
