//! Reads a number in digits, with its unit and whatever else it may mean where it stands.

use bigdecimal::BigDecimal;

use super::cursor::{Cursor, is_letter};
use super::numeral;
use super::value::{Date, Mention, Unit, Value};
use super::words::{
    COUNTERS, CURRENCIES_IN_FRONT, DAY_LEADS, FILLERS, ID_LABELS, MAGNITUDES, MEASURES, NOT_NOUNS,
    ORDINAL_ENDINGS, RANGES, STEP_LABELS, UNITS, YEAR_LEADS,
};

/// A number with more digits than this is an id. Arithmetic on it would not be linear either.
const MOST_DIGITS: usize = 40;

/// From this many digits on, a number may be an id or a phone number without its hyphens.
const FEWEST_DIGITS_OF_AN_ID: usize = 5;

/// The most letters before the space of an id such as "A 1001".
const LONGEST_ID_PREFIX: usize = 3;

/// The digits of a number, before it is known what they mean.
struct Digits<'a> {
    /// Those before the decimal mark, in their groups of thousands.
    groups: Vec<&'a str>,
    /// What stands between the groups, if there are several.
    separator: Option<char>,
    fraction: &'a str,
}

/// Reads the number at the cursor. It has no readings if it only numbers a part of the text.
pub(super) fn read(cursor: &mut Cursor<'_>) -> Mention {
    let start = *cursor;
    let digits = Digits::read(cursor);
    if cursor.is_at_digit_after('.') || digits.is_an_id() {
        while cursor.is_at_digit_after('.') {
            cursor.eat('.');
            cursor.digits();
        }
        let id = cursor.since(start).replace([' ', ','], "");
        return vec![Value::Id(id)].into();
    }
    if let Some(whole) = digits.plain()
        && let Some(readings) = cursor.attempt(|ahead| ordinal(whole, ahead))
    {
        return readings.into();
    }

    let magnitude = MAGNITUDES.take(cursor).unwrap_or(1);
    let mut own_unit = unit(cursor).or_else(|| unit_of_a_range(*cursor));
    if CURRENCIES_IN_FRONT.end(start.before()) {
        own_unit = Some(Unit::Money);
    } else if start.before().ends_with("百分之") {
        own_unit = Some(Unit::Percent);
    }
    let change = small_change(cursor);

    let mut mention = Mention::default();
    for number in digits.numbers(own_unit) {
        let number = number * BigDecimal::from(magnitude) + &change;
        mention.readings.push(Value::Quantity(number, own_unit));
    }
    if let Some(whole) = digits.plain()
        && magnitude == 1
    {
        if own_unit.is_none() && whole.len() == 1 && STEP_LABELS.end(start.before()) {
            return Mention::default();
        }
        let others = other_readings(whole, own_unit, start.before(), *cursor);
        mention.readings.extend(others);
    }
    // In a table that a command prints, `100 200` is two numbers.
    if digits.separator == Some(' ') && digits.fraction.is_empty() && own_unit.is_none() {
        let numbers = digits.groups.iter().filter_map(|group| group.parse().ok());
        mention.parts = numbers.map(|n| Value::Quantity(n, None)).collect();
    }
    mention
}

impl<'a> Digits<'a> {
    fn read(cursor: &mut Cursor<'a>) -> Self {
        let behind = cursor.behind().strip_suffix(',');
        let is_in_a_list = behind.is_some_and(|text| text.ends_with(|c: char| c.is_ascii_digit()));
        let first = cursor.digits();
        let mut digits = Self {
            groups: vec![first],
            separator: None,
            fraction: "",
        };
        if first.len() <= 3 && !first.starts_with('0') {
            digits.read_thousands(cursor);
        }
        let fraction = cursor.attempt(|ahead| {
            let mark = ahead.peek()?;
            if Some(mark) == digits.separator || !ahead.eat_any(".,") {
                return None;
            }
            let fraction = ahead.digits();
            // The commas of `1,2,3` and of `2,39.5` part the items of a list.
            let goes_on = ahead.is_at_digit_after(',') || ahead.is_at_digit_after('.');
            if fraction.is_empty() || (mark == ',' && (is_in_a_list || goes_on)) {
                return None;
            }
            Some(fraction)
        });
        digits.fraction = fraction.unwrap_or_default();
        digits
    }

    fn read_thousands(&mut self, cursor: &mut Cursor<'a>) {
        let Some(separator) = cursor.peek().filter(|c| ",. '".contains(*c)) else {
            return;
        };
        while self.groups.len() * 3 < MOST_DIGITS {
            let mut ahead = *cursor;
            if !ahead.eat(separator) {
                break;
            }
            let group = ahead.digits();
            if group.len() != 3 {
                break;
            }
            self.groups.push(group);
            self.separator = Some(separator);
            *cursor = ahead;
        }
    }

    /// `007` is not the number 7.
    fn is_an_id(&self) -> bool {
        let first = self.groups[0];
        let is_padded = first.len() > 1 && first.starts_with('0');
        is_padded || first.len() + self.fraction.len() > MOST_DIGITS
    }

    /// The digits, if they have no separator and no fraction.
    fn plain(&self) -> Option<&'a str> {
        match self.groups[..] {
            [whole] if self.fraction.is_empty() => Some(whole),
            _ => None,
        }
    }

    /// `1.234` and `1,234` may each be a little over one or over a thousand. `1,200` and `1.200 €`
    /// are not 1.2, since nobody writes that so.
    fn numbers(&self, unit: Option<Unit>) -> Vec<BigDecimal> {
        let mut spellings = vec![format!("{}.{}0", self.groups.concat(), self.fraction)];
        if let [whole, fraction] = self.groups[..]
            && self.fraction.is_empty()
        {
            let may_be_decimal = match self.separator {
                Some('.') => !fraction.ends_with('0') || unit != Some(Unit::Money),
                Some(',') => !fraction.ends_with('0'),
                _ => false,
            };
            if may_be_decimal {
                spellings.push(format!("{whole}.{fraction}"));
            }
        }
        let numbers = spellings.iter().filter_map(|text| text.parse().ok());
        numbers.collect()
    }
}

/// Moves past the unit that comes next, if one does.
pub(super) fn unit(cursor: &mut Cursor<'_>) -> Option<Unit> {
    cursor.attempt(|ahead| {
        let is_apart = ahead.peek() == Some(' ');
        // "A 3-business-day wait" has the most that may come first.
        for _ in 0..3 {
            if FILLERS.take(ahead).is_none() {
                break;
            }
        }
        let unit = UNITS.take(ahead)??;
        // The sign in "2 $39.50" belongs to the next number.
        if unit == Unit::Money && is_apart && ahead.is_at_digit() {
            return None;
        }
        Some(unit)
    })
}

/// The unit of "4 days", for a cursor after the 2 of "2 to 4 days".
pub(super) fn unit_of_a_range(mut cursor: Cursor<'_>) -> Option<Unit> {
    if !cursor.peek().is_some_and(numeral::is_numeral) {
        RANGES.take(&mut cursor)?;
    }
    cursor.skip_spaces();
    if cursor.is_at_digit() {
        Digits::read(&mut cursor);
    } else {
        numeral::read(&mut cursor)?;
    }
    unit(&mut cursor)
}

/// Moves past the tenths of "十八块五" and "49元9角", and returns their value. "6元一件" has none.
pub(super) fn small_change(cursor: &mut Cursor<'_>) -> BigDecimal {
    let tenths = cursor.attempt(|ahead| {
        if !ahead.behind().ends_with(['元', '块']) {
            return None;
        }
        let c = ahead.peek()?;
        let tenths = numeral::digit(c).or(c.to_digit(10).map(u64::from))?;
        ahead.eat(c);
        let ends_there = !ahead.peek().is_some_and(char::is_alphanumeric);
        (ahead.eat_any("毛角") || ends_there).then_some(tenths)
    });
    BigDecimal::new(tenths.unwrap_or(0).into(), 1)
}

/// "The 31st" and "31号" may be a day. "Your 2nd order" states no figure.
fn ordinal(whole: &str, cursor: &mut Cursor<'_>) -> Option<Vec<Value>> {
    let place = whole.parse().ok()?;
    let is_chinese = cursor.eat_any("号號");
    if !is_chinese {
        ORDINAL_ENDINGS.get(cursor.word())?;
        if is_at_noun(*cursor) && unit(cursor).is_none() {
            return Some(Vec::new());
        }
    }
    Some(vec![day(place), Value::Ordinal(place)])
}

/// What a whole number may be besides a quantity. That takes a word beside it which says so, or
/// else a part of any date or id would bear out a sum.
fn other_readings(whole: &str, unit: Option<Unit>, before: &str, after: Cursor<'_>) -> Vec<Value> {
    let number: Option<u32> = whole.parse().ok();
    let mut readings = Vec::new();
    if unit.is_some() {
        if after
            .behind()
            .strip_suffix('日')
            .is_some_and(|text| text.ends_with(whole))
        {
            readings.extend(number.map(day));
        }
        return readings;
    }

    if is_at_noun(after) {
        readings.extend(number.map(Value::Count));
    }
    if whole.len() <= 2 && DAY_LEADS.end(before) {
        readings.extend(number.map(day));
    }
    if whole.len() == 4 && YEAR_LEADS.end(before) {
        readings.push(Value::Date(Date {
            year: number,
            ..Date::default()
        }));
    }
    let label = before.trim_end_matches([' ', '.', ':']);
    if ID_LABELS.end(label.strip_suffix(" in").unwrap_or(label)) {
        readings.push(Value::IdEnding(whole.into()));
    }
    if whole.len() >= FEWEST_DIGITS_OF_AN_ID {
        readings.push(Value::Id(whole.into()));
    }
    if let Some(text) = before.strip_suffix(' ') {
        let prefix = &text[text.trim_end_matches(is_letter).len()..];
        if (1..=LONGEST_ID_PREFIX).contains(&prefix.len()) {
            readings.push(Value::Id(format!("{prefix}{whole}")));
        }
    }
    readings
}

fn day(day: u32) -> Value {
    Value::Date(Date {
        day: Some(day),
        ..Date::default()
    })
}

fn is_at_noun(mut cursor: Cursor<'_>) -> bool {
    if COUNTERS.follow(cursor) {
        return true;
    }
    cursor.skip_spaces();
    let word = cursor.word();
    !word.is_empty() && NOT_NOUNS.get(word).is_none() && MEASURES.get(word).is_none()
}
