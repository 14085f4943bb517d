//! Reads a whole number in Chinese or Japanese numerals.

use super::cursor::Cursor;

/// No number that people write has more numerals, and so many cannot overflow.
const MOST_NUMERALS: usize = 20;

/// The value of a numeral from zero to nine.
pub(super) fn digit(c: char) -> Option<u64> {
    match c {
        '零' => Some(0),
        '两' | '兩' => Some(2),
        _ => {
            let place = "〇一二三四五六七八九"
                .chars()
                .position(|known| known == c)?;
            Some(place as u64)
        }
    }
}

fn place(c: char) -> Option<u64> {
    match c {
        '十' => Some(10),
        '百' => Some(100),
        '千' => Some(1_000),
        '万' | '萬' => Some(10_000),
        '亿' | '億' => Some(100_000_000),
        _ => None,
    }
}

pub(super) fn is_numeral(c: char) -> bool {
    !c.is_ascii() && (digit(c).is_some() || place(c).is_some())
}

/// Two digits in a row are two numbers, as in "两三天", so the second is left unread.
pub(super) fn read(cursor: &mut Cursor<'_>) -> Option<u64> {
    cursor.peek().filter(|c| is_numeral(*c))?;
    let mut myriads = 0;
    let mut below = 0;
    let mut pending = None;
    // "一百五" is 150, since a last digit takes the next place down. "一百零五" is 105.
    let mut next_place = 1;
    for _ in 0..MOST_NUMERALS {
        let Some(c) = cursor.peek() else { break };
        match (digit(c), place(c)) {
            (Some(_), _) if pending.is_some() => break,
            (Some(0), _) => next_place = 1,
            (Some(digit), _) => pending = Some(digit),
            (_, Some(place)) if place < 10_000 => {
                below += pending.take().unwrap_or(1) * place;
                next_place = place / 10;
            }
            (_, Some(place)) => {
                myriads += (below + pending.take().unwrap_or(0)).max(1) * place;
                below = 0;
                next_place = place / 10;
            }
            (None, None) => break,
        }
        cursor.eat(c);
    }
    Some(myriads + below + pending.unwrap_or(0) * next_place)
}
