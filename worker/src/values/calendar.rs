//! Reads dates and times of day.

use std::ops::RangeInclusive;

use super::cursor::{Cursor, is_letter};
use super::value::{Date, Unit, Value};
use super::words::{
    DATE_JOINERS, DAY_LEADS, DOUBTFUL_MONTHS, HALVES_OF_THE_DAY, MONTHS, NIGHT, ORDINAL_ENDINGS,
};
use super::{number, numeral};

const YEARS: RangeInclusive<u32> = 1900..=2199;

/// Reads a date that begins with a digit or a numeral.
pub(super) fn date(cursor: &mut Cursor<'_>) -> Option<Vec<Value>> {
    cursor
        .attempt(in_digits)
        .or_else(|| cursor.attempt(in_chinese))
        .or_else(|| cursor.attempt(day_first))
}

fn valid(year: Option<u32>, month: u32, day: Option<u32>) -> Option<Value> {
    let fits = (1..=12).contains(&month) && day.is_none_or(|day| (1..=31).contains(&day));
    let month = Some(month);
    fits.then_some(Value::Date(Date { year, month, day }))
}

/// Moves past a number of one or two digits.
fn short(cursor: &mut Cursor<'_>) -> Option<u32> {
    cursor.attempt(|ahead| {
        let digits = ahead.digits();
        if digits.len() > 2 {
            return None;
        }
        digits.parse().ok()
    })
}

/// Moves past a number of one or two digits, or one in numerals.
fn short_or_numerals(cursor: &mut Cursor<'_>) -> Option<u32> {
    short(cursor).or_else(|| cursor.attempt(|ahead| numeral::read(ahead)?.try_into().ok()))
}

fn year(cursor: &mut Cursor<'_>) -> Option<u32> {
    cursor.attempt(|ahead| {
        let digits = ahead.digits();
        let year = digits.parse().ok()?;
        (digits.len() == 4 && YEARS.contains(&year)).then_some(year)
    })
}

/// Reads `2026-12-31`, `2026-12`, `31.12.2026`, `12/31/26`, `12/31` or `am 31.12.`.
fn in_digits(cursor: &mut Cursor<'_>) -> Option<Vec<Value>> {
    let before = cursor.before();
    let leading_year = year(cursor);
    let first = leading_year.or_else(|| short(cursor))?;
    let mark = cursor.peek().filter(|c| "-./".contains(*c))?;
    cursor.eat(mark);
    let second = short(cursor)?;
    let mut third = None;
    if cursor.is_at_digit_after(mark) {
        cursor.eat(mark);
        third = Some(cursor.digits());
    }
    if cursor.is_at_digit_after(mark) {
        return None;
    }

    if leading_year.is_some() {
        let day = match third {
            Some(digits) => Some(digits.parse().ok()?),
            None if mark == '.' => return None,
            None => None,
        };
        // The time of a timestamp is a value of its own.
        if cursor.is_at_digit_after('t') {
            cursor.eat('t');
        }
        return Some(vec![valid(leading_year, second, day)?]);
    }
    let year = match third {
        Some(digits) if digits.len() == 4 => Some(digits.parse().ok()?),
        Some(digits) if digits.len() == 2 => Some(2000 + digits.parse::<u32>().ok()?),
        None if mark == '/' => None,
        // Without such a word before it, `31.12.` is a sum at the end of a sentence.
        None if mark == '.' && DAY_LEADS.end(before) && cursor.eat('.') => None,
        _ => return None,
    };
    let mut readings = Vec::from_iter(valid(year, second, Some(first)));
    if mark != '.' {
        readings.extend(valid(year, first, Some(second)));
    }
    (!readings.is_empty()).then_some(readings)
}

/// Reads `2026年12月31日`, any start of it, or `12月31日`, also in numerals.
fn in_chinese(cursor: &mut Cursor<'_>) -> Option<Vec<Value>> {
    let is_in_digits = cursor.is_at_digit();
    let year = marked(cursor, "年", |ahead| {
        year(ahead).or_else(|| year_in_numerals(ahead))
    });
    let Some(month) = marked(cursor, "月", short_or_numerals) else {
        let date = Date {
            year: Some(year?),
            ..Date::default()
        };
        return Some(vec![Value::Date(date)]);
    };
    let day = marked(cursor, "日号號", short_or_numerals).or_else(|| short(cursor));
    if !is_in_digits && year.is_none() && day.is_none() {
        return None;
    }
    Some(vec![valid(year, month, day)?])
}

/// Moves past a number and one of the `marks` after it.
fn marked(
    cursor: &mut Cursor<'_>,
    marks: &str,
    read: impl FnOnce(&mut Cursor<'_>) -> Option<u32>,
) -> Option<u32> {
    cursor.attempt(|ahead| {
        ahead.skip_spaces();
        let number = read(ahead)?;
        ahead.skip_spaces();
        ahead.eat_any(marks).then_some(number)
    })
}

/// A year is read digit by digit, as in "二〇二六".
fn year_in_numerals(cursor: &mut Cursor<'_>) -> Option<u32> {
    let mut year = 0;
    for _ in 0..4 {
        let c = cursor.peek()?;
        year = year * 10 + numeral::digit(c)? as u32;
        cursor.eat(c);
    }
    Some(year)
}

/// Reads `31 December`, `31st of Dec. 2026`, `31. Dezember` or `31 de diciembre de 2026`.
fn day_first(cursor: &mut Cursor<'_>) -> Option<Vec<Value>> {
    let day = short(cursor)?;
    skip_ordinal_ending(cursor);
    let has_dot = cursor.eat('.');
    let is_joined = DATE_JOINERS.take(cursor).is_some();
    cursor.skip_spaces();
    let start = *cursor;
    let month = MONTHS.take(cursor)?;
    let name = cursor.since(start);
    // In "You paid 20. November 5 is the day", the month belongs to the next sentence.
    if has_dot && day_after_a_month(&mut cursor.clone()).is_some() {
        return None;
    }
    let year = trailing_year(cursor);
    if is_doubtful(name) && !is_joined && year.is_none() {
        return None;
    }
    Some(vec![valid(year, month, Some(day))?])
}

/// Reads `December 31`, `Dec. 31st, 2026` or `diciembre de 2026`.
pub(super) fn month_first(cursor: &mut Cursor<'_>) -> Option<Vec<Value>> {
    let start = *cursor;
    let month = MONTHS.take(cursor)?;
    let name = cursor.since(start);
    if is_doubtful(name) {
        return None;
    }
    // After a longer name, a dot ends the sentence.
    if name.len() <= "sept".len() {
        cursor.eat('.');
    }
    let day = cursor.attempt(day_after_a_month);
    let year = trailing_year(cursor);
    day.or(year)?;
    Some(vec![valid(year, month, day)?])
}

fn is_doubtful(name: &str) -> bool {
    name != "May" && DOUBTFUL_MONTHS.get(&name.to_lowercase()).is_some()
}

fn day_after_a_month(cursor: &mut Cursor<'_>) -> Option<u32> {
    DATE_JOINERS.take(cursor);
    cursor.skip_spaces();
    let day = short(cursor)?;
    skip_ordinal_ending(cursor);
    (!is_within_a_number(*cursor) && !cursor.is_at_digit_after(':')).then_some(day)
}

fn trailing_year(cursor: &mut Cursor<'_>) -> Option<u32> {
    cursor.attempt(|ahead| {
        ahead.eat('.');
        ahead.eat(',');
        DATE_JOINERS.take(ahead);
        ahead.skip_spaces();
        let year = year(ahead)?;
        (!is_within_a_number(*ahead)).then_some(year)
    })
}

/// Whether the digits before the cursor have a fraction or a unit, and so are no part of a date.
fn is_within_a_number(mut cursor: Cursor<'_>) -> bool {
    cursor.is_at_digit_after('.') || number::unit(&mut cursor).is_some()
}

fn skip_ordinal_ending(cursor: &mut Cursor<'_>) {
    cursor.attempt(|ahead| ORDINAL_ENDINGS.get(ahead.word()));
    cursor.eat('°');
}

/// Reads a time of day.
pub(super) fn time(cursor: &mut Cursor<'_>) -> Option<Vec<Value>> {
    let lead = HALVES_OF_THE_DAY.split_end(cursor.before());
    let half = lead.map(|(_, hours)| hours);
    cursor
        .attempt(|ahead| clock(ahead, half))
        .or_else(|| cursor.attempt(|ahead| clock_in_chinese(ahead, half)))
}

fn time_of_day(hour: u32, minute: u32, half: Option<u32>) -> Option<Value> {
    if hour > 24 || minute > 59 {
        return None;
    }
    let hour = match half {
        Some(NIGHT) if hour < 12 => hour + 12,
        Some(NIGHT) if hour == 12 => 0,
        Some(half) if hour <= 12 => hour % 12 + half,
        _ => hour % 24,
    };
    Some(Value::Time(hour * 60 + minute))
}

/// Reads `15:30`, `15:30:00+08:00`, `3.30 p.m.`, `3pm`, `15h30`, `15 Uhr` or `3 o'clock`.
fn clock(cursor: &mut Cursor<'_>, half: Option<u32>) -> Option<Vec<Value>> {
    let hour = short(cursor)?;
    let mark = cursor.peek();
    let minutes = cursor.attempt(|ahead| two_digits_after(":.h", ahead));
    let minute = minutes.unwrap_or(0);
    if minutes.is_some() && mark == Some(':') {
        skip_seconds(cursor);
    }

    let suffix = cursor.attempt(|ahead| {
        ahead.skip_spaces();
        let suffixes = ["a.m.", "p.m.", "am", "pm", "uhr", "o'clock", "heures", "h"];
        let suffix = suffixes.into_iter().find(|s| ahead.rest().starts_with(s))?;
        ahead.advance(suffix.len());
        (!ahead.peek().is_some_and(is_letter)).then_some(suffix)
    });
    let readings = match suffix {
        Some("a.m." | "am") if hour <= 12 => vec![time_of_day(hour, minute, Some(0))?],
        Some("p.m." | "pm") if hour <= 12 => vec![time_of_day(hour, minute, Some(12))?],
        Some("uhr") => vec![time_of_day(hour, minute, None)?],
        Some("o'clock") => in_either_half(hour, minute)?,
        Some("heures" | "h") if minutes.is_none() => {
            let period = Value::Quantity(hour.into(), Some(Unit::Hour));
            vec![time_of_day(hour, 0, None)?, period]
        }
        _ if minutes.is_none() || mark == Some('.') => return None,
        // "订单1：30元" has a colon too.
        _ if number::unit(&mut cursor.clone()) == Some(Unit::Money) => return None,
        _ => vec![time_of_day(hour, minute, half)?],
    };
    Some(readings)
}

fn in_either_half(hour: u32, minute: u32) -> Option<Vec<Value>> {
    let morning = time_of_day(hour, minute, Some(0))?;
    Some(vec![morning, time_of_day(hour, minute, Some(12))?])
}

/// Moves past one of the `marks` and two digits.
fn two_digits_after(marks: &str, cursor: &mut Cursor<'_>) -> Option<u32> {
    if !cursor.eat_any(marks) {
        return None;
    }
    let digits = cursor.digits();
    digits.parse().ok().filter(|_| digits.len() == 2)
}

/// Moves past a timestamp's seconds and zone, whose digits must bear out nothing.
fn skip_seconds(cursor: &mut Cursor<'_>) {
    if cursor
        .attempt(|ahead| two_digits_after(":", ahead))
        .is_none()
    {
        return;
    }
    if cursor.is_at_digit_after('.') {
        cursor.eat('.');
        cursor.digits();
    }
    cursor.attempt(|ahead| {
        two_digits_after("+-", ahead)?;
        two_digits_after(":", ahead)?;
        (ahead.peek() != Some(':')).then_some(())
    });
}

/// Reads `下午3点半`, `15時30分` or `九点整`.
fn clock_in_chinese(cursor: &mut Cursor<'_>, half: Option<u32>) -> Option<Vec<Value>> {
    let is_in_digits = cursor.is_at_digit();
    let hour = marked(cursor, "点點時时", short_or_numerals)?;
    if cursor.eat_any("間间") {
        return None;
    }
    let means_when = cursor.behind().ends_with('时');
    let minutes = if cursor.eat('半') {
        Some(30)
    } else if cursor.eat_any("整钟鐘") {
        Some(0)
    } else {
        marked(cursor, "分", short_or_numerals)
    };
    // On their own, "一点" is "a little" and "满20时" is "when it reaches 20".
    let is_bare = half.is_none() && minutes.is_none();
    if is_bare && (!is_in_digits || means_when) {
        return None;
    }
    let minute = minutes.unwrap_or(0);
    if half.is_some() {
        return Some(vec![time_of_day(hour, minute, half)?]);
    }
    let mut readings = in_either_half(hour, minute)?;
    // Japanese counts goods in 点.
    if is_bare && cursor.behind().ends_with('点') {
        readings.push(Value::Count(hour));
    }
    Some(readings)
}
