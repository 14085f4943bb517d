//! Tests of tags, and of detection on messages as customers write them.

use super::{Language, of_messages};

/// The language after these messages, oldest first, in a shop whose usual one is `usual`.
fn after(messages: &[&str], usual: &str) -> &'static str {
    let usual = Language::from_tag(usual).unwrap();
    of_messages(messages.iter().rev().copied(), usual).tag()
}

#[test]
fn a_first_message_is_read_in_its_language() {
    let mut wrong = Vec::new();
    for line in include_str!("messages.txt").lines() {
        let (expected, message) = line.split_once(' ').unwrap();
        let found = after(&[message], "en");
        if found != expected {
            wrong.push(format!("{line}: {found}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_message_too_short_to_tell_keeps_the_conversations_language_or_the_shops() {
    let short = [
        "A-1001",
        "ａ－１００１",
        "ok",
        "ja",
        "no",
        "12,50 €",
        "👍",
        "",
        "a@b.example",
    ];
    for message in short
        .into_iter()
        .chain(["Bluetooth speaker", r"¯\_(ツ)_/¯"])
    {
        assert_eq!(
            after(&["Où est mon colis ?", message], "de"),
            "fr",
            "{message}"
        );
        assert_eq!(after(&[message], "it"), "it", "{message}");
    }
    assert_eq!(after(&["Wo ist mein Paket?", "ok thanks"], "en"), "de");
    assert_eq!(after(&["Hola", "thanks"], "en"), "es");
}

#[test]
fn a_customer_may_change_language() {
    assert_eq!(
        after(&["我的订单到哪了", "refund A-3001 please"], "zh"),
        "en"
    );
    assert_eq!(
        after(&["where is my order", "wo ist mein Paket"], "en"),
        "de"
    );
    assert_eq!(after(&["where is my order", "人工客服"], "en"), "zh");
}

#[test]
fn ideographs_alone_stay_japanese_where_that_is_spoken() {
    assert_eq!(after(&["荷物はどこですか", "了解"], "en"), "ja");
    assert_eq!(after(&["了解"], "ja"), "ja");
    assert_eq!(after(&["了解"], "en"), "zh");
    assert_eq!(after(&["我的订单到哪了"], "ja"), "zh");
}

#[test]
fn a_tag_is_reduced_to_its_language() {
    for (given, tag, name) in [
        ("zh-Hant-TW", "zh", "Chinese"),
        ("pt_BR.UTF-8", "pt", "Portuguese"),
        (" DE", "de", "German"),
        ("fil", "fil", "Filipino"),
    ] {
        let language = Language::from_tag(given).unwrap();
        assert_eq!([language.tag(), language.name()], [tag, name]);
    }
    for given in ["", "auto", "und", "jp", "42", "中文"] {
        assert_eq!(Language::from_tag(given), None, "{given}");
    }
}
