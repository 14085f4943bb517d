//! Reads a number in words or in Chinese numerals. Only one with a unit is a value, since "one
//! moment" and "一下" state nothing.

use std::sync::LazyLock;

use bigdecimal::BigDecimal;
use text2num::{Language, text2digits};

use super::cursor::{Cursor, is_letter};
use super::value::{Mention, Unit, Value};
use super::words::{ARTICLES, FILLERS, RANGES, UNITS, VAGUE_LEADS};
use super::{number, numeral};

/// As in "two thousand three hundred and forty five".
const MOST_WORDS: usize = 7;

/// German and Italian write a number as one word, but none is longer than this many bytes.
const LONGEST_WORD: usize = 60;

static LANGUAGES: LazyLock<[Language; 6]> = LazyLock::new(|| {
    [
        Language::english(),
        Language::spanish(),
        Language::french(),
        Language::german(),
        Language::portugese(),
        Language::italian(),
    ]
});

/// Reads a quantity in Chinese or Japanese numerals, such as "三十天" or "三十九点五元".
pub(super) fn numerals(cursor: &mut Cursor<'_>) -> Option<Vec<Value>> {
    let start = *cursor;
    let mut number = BigDecimal::from(numeral::read(cursor)?);
    if let Some(fraction) = cursor.attempt(fraction) {
        number += fraction;
    }
    if start.before().ends_with("百分之") {
        return Some(vec![Value::Quantity(number, Some(Unit::Percent))]);
    }
    let unit = number::unit(cursor).or_else(|| number::unit_of_a_range(*cursor))?;
    // "一块" is also "together", "一分钟" is "a moment", and "十二月" is December.
    let written = cursor.since(start);
    let is_a_month = written.trim_start_matches(numeral::is_numeral) == "月";
    if VAGUE_LEADS.end(start.before()) || ["一块", "一分钟"].contains(&written) || is_a_month {
        return None;
    }
    number += number::small_change(cursor);
    Some(vec![Value::Quantity(number, Some(unit))])
}

fn fraction(cursor: &mut Cursor<'_>) -> Option<BigDecimal> {
    if !cursor.eat('点') {
        return None;
    }
    let numerals = cursor.take_while(|c| numeral::digit(c).is_some());
    if !(1..=4).contains(&numerals.chars().count()) {
        return None;
    }
    let digits = numerals.chars().filter_map(numeral::digit);
    let digits: String = digits.map(|digit| digit.to_string()).collect();
    format!("0.{digits}").parse().ok()
}

/// Reads a unit, and the number or the range in words that stands before it.
///
/// Going back from a unit spares asking six languages about every word of a text.
pub(super) fn words_before_a_unit(cursor: &mut Cursor<'_>) -> Option<Vec<Mention>> {
    let start = *cursor;
    let unit = UNITS.take(cursor)??;
    let mut before = start.before();
    for _ in 0..3 {
        if let Some((rest, ())) = FILLERS.split_end(before) {
            before = rest;
        }
    }
    let mention = |rest: &str, number: u64| Mention {
        text: cursor.since(start.back_to_end_of(rest)).trim().to_owned(),
        readings: vec![Value::Quantity(number.into(), Some(unit))],
        parts: Vec::new(),
    };

    let last = last_number(before);
    if let Some((rest, ())) = ARTICLES.split_end(before.trim_end_matches('\''))
        && last.is_none_or(|(_, number)| number == 1)
    {
        // "A day" and "an hour" are in many figures of speech, and "a week" is mostly a period.
        let is_a_period = matches!(unit, Unit::Week | Unit::Month | Unit::Year);
        let mut one = mention(rest, 1);
        if !is_a_period || VAGUE_LEADS.end(rest) {
            one.parts = std::mem::take(&mut one.readings);
        }
        return Some(vec![one]);
    }

    let (rest, number) = last?;
    // "One minute" is a moment, and the Portuguese "dos dias" is "of the days".
    let found = mention(rest, number);
    if (number == 1 && unit == Unit::Minute) || found.text == "dos dias" {
        return None;
    }
    if let Some((rest, ())) = RANGES.split_end(rest)
        && let Some((rest, lower)) = last_number(rest)
        && lower < number
    {
        return Some(vec![mention(rest, lower), found]);
    }
    Some(vec![found])
}

/// The longest number in words with which a text ends, and the text before it.
fn last_number(text: &str) -> Option<(&str, u64)> {
    let text = text.trim_end_matches(' ');
    let mut rest = text;
    let mut longest = None;
    for _ in 0..MOST_WORDS {
        let shorter = rest.trim_end_matches(is_letter);
        if !(1..=LONGEST_WORD).contains(&(rest.len() - shorter.len())) {
            break;
        }
        let words = text[shorter.len()..].replace('-', " ");
        match in_any_language(&words) {
            Some(number) => longest = Some((shorter, number)),
            None if longest.is_none() => break,
            None => {}
        }
        rest = shorter.strip_suffix([' ', '-']).unwrap_or(shorter);
    }
    longest
}

/// An ordinal is not a number here, and neither is zero, as which English reads the word "o".
fn in_any_language(words: &str) -> Option<u64> {
    LANGUAGES.iter().find_map(|language| {
        let digits = text2digits(words, language).ok()?;
        digits.parse().ok().filter(|number| *number > 0)
    })
}
