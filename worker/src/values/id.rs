//! Reads an id: letters and digits, or groups of digits, as in `A-1001` and `400-820-8820`.

use super::cursor::Cursor;
use super::number;
use super::value::Value;
use super::words::{CURRENCIES_IN_FRONT, MAGNITUDES, MEASURES, ORDINAL_ENDINGS, UNITS};

/// A longer chain is read as several ids, so that looking ahead stays cheap.
const MOST_GROUPS: usize = 8;

/// Without a unit, two longer numbers with a hyphen between them are an id and not a range.
const MOST_DIGITS_IN_A_RANGE: usize = 3;

pub(super) fn read(cursor: &mut Cursor<'_>) -> Option<Vec<Value>> {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    let mut groups = vec![cursor.take_while(alphanumeric)];
    while groups.len() < MOST_GROUPS {
        let mut ahead = *cursor;
        if !ahead.eat_any("-_") || !ahead.peek().is_some_and(alphanumeric) {
            break;
        }
        groups.push(ahead.take_while(alphanumeric));
        *cursor = ahead;
    }
    if !groups.iter().any(|group| group.contains(is_digit)) || is_a_quantity(&groups, *cursor) {
        return None;
    }
    Some(vec![Value::Id(groups.concat())])
}

/// Whether the groups are a number with its unit, such as `5kg`, `30-day`, `2-4` or `USD39`.
fn is_a_quantity(groups: &[&str], mut after: Cursor<'_>) -> bool {
    let Some(first) = digits_before_a_unit(groups[0]) else {
        let letters = groups[0].trim_end_matches(is_digit);
        return groups.len() == 1 && CURRENCIES_IN_FRONT.get(letters).is_some();
    };
    let Some(second) = groups.get(1) else {
        return true;
    };
    let is_short = |digits: &str| digits.len() <= MOST_DIGITS_IN_A_RANGE;
    let is_a_word = |group: &str| group.len() > 2 && !group.contains(is_digit);
    if is_short(first) && is_a_word(second) {
        return true;
    }

    let Some(second) = digits_before_a_unit(second) else {
        return false;
    };
    let ascends = (first.len(), first) < (second.len(), second) && !second.starts_with('0');
    let ends_there = groups.get(2).is_none_or(|third| is_a_word(third));
    ascends && ends_there && (is_short(second) || number::unit(&mut after).is_some())
}

/// The digits with which a group begins, if nothing but a unit or the like follows them.
fn digits_before_a_unit(group: &str) -> Option<&str> {
    let letters = group.trim_start_matches(is_digit);
    let digits = &group[..group.len() - letters.len()];
    if digits.is_empty() {
        return None;
    }
    let is_known = letters.is_empty()
        || UNITS.get(letters).is_some()
        || MEASURES.get(letters).is_some()
        || MAGNITUDES.get(letters).is_some()
        || ORDINAL_ENDINGS.get(letters).is_some();
    is_known.then_some(digits)
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}
