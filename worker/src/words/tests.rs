//! Tests of how text is split, and of which spellings count as one.

use super::split::{Kind, tokens};
use super::*;

fn texts(text: &str) -> Vec<String> {
    tokens(text).into_iter().map(|token| token.text).collect()
}

#[test]
fn text_is_split_at_scripts_and_keeps_numbers_and_codes_whole() {
    let cases: [(&str, &[&str]); 6] = [
        ("ＫＴ－２２００的盖子", &["kt-2200", "的盖子"]),
        ("30-day, 5kg.", &["30", "day", "5", "kg"]),
        ("1.000,50 1,000.50 0.125", &["1000.50", "1000.50", "0.125"]),
        ("l'Été İADE", &["l", "été", "iade"]),
        ("वापसी की नीति", &["वापसी", "की", "नीति"]),
        ("คืนสินค้าภายใน30วัน", &["คืน", "สินค้า", "ภายใน", "30", "วัน"]),
    ];
    for (text, expected) in cases {
        assert_eq!(texts(text), expected);
    }
    assert_eq!(tokens("X200b")[0].kind, Kind::Code);
}

#[test]
fn a_language_is_told_by_its_script_or_its_common_words() {
    let cases = [
        ("You can return it within a month.", Some("en")),
        ("Sie können die Ware an uns zurücksenden.", Some("de")),
        ("Bạn có thể trả lại hàng cho chúng tôi.", Some("vi")),
        ("iPhone 可以在三十天内退货", Some("zh")),
        ("返品は三十日以内です", Some("ja")),
        ("Возврат товара", Some("ru")),
        ("KT-2200 lid", None),
    ];
    for (text, expected) in cases {
        assert_eq!(Language::of_text(text).map(Language::tag), expected);
    }
}

#[test]
fn a_greeting_or_a_bare_code_has_no_words() {
    for text in ["Hello, thanks!", "你好", "KT-2200", "", "?!"] {
        assert!(!Query::new(text, &[]).has_words(), "{text}");
    }
    for text in ["hat", "退货", "はさみ"] {
        assert!(Query::new(text, &[]).has_words(), "{text}");
    }
}

#[test]
fn the_forms_of_a_greek_word_have_one_stem() {
    for word in ["αντίθετε", "αντίθετος", "ΑΝΤΙΘΕΤΩΝ", "αντίθετους"]
    {
        assert_eq!(Terms::of(word).words, ["αντιθετ"]);
    }
}

#[test]
fn no_word_of_any_script_makes_a_stemmer_panic() {
    let alphabets = [
        "αβγδεζηθικλμνξοπρστυφχψωάέήίόύώϊ",
        "абвгдеийклмнопрстуыьюя",
        "ابتةلمنهويكفأإءى",
        "aeiıoöuünmlrdtksşçğyăâîţ-1.",
        "கஙசடணதநபமயரலவளனாிுைோ்",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let languages: Vec<Language> = Language::all().collect();
    for alphabet in alphabets {
        let letters: Vec<char> = alphabet.chars().collect();
        for _ in 0..1000 {
            let length = random.usize(1..10);
            let word: String = (0..length)
                .map(|_| letters[random.usize(..letters.len())])
                .collect();
            let terms = Terms::of(&word);
            let query = Query::new(&word, &languages);
            for sought in query.sought.iter().filter(|sought| sought.substance > 0.0) {
                let is_indexed = sought.forms.iter().any(|form| terms.words.contains(form));
                assert!(is_indexed, "{word}");
            }
        }
    }
}
