//! What a piece of text can mean, and which meanings bear out which.
//!
//! A value in a source gives some [`Key`]s, and a value in an answer needs one of some. That is
//! not symmetric: `2026-12-31` bears out "31 December", and "31 December" bears out no sum of 31.

use bigdecimal::BigDecimal;

/// One value in a text.
#[derive(Debug, Default)]
pub(super) struct Mention {
    /// How it was written.
    pub text: String,
    /// What it may mean. `1.234` and `01/02/2027` have two readings each.
    pub readings: Vec<Value>,
    /// What else it bears out as a source, such as the host of a link.
    pub parts: Vec<Value>,
}

impl From<Vec<Value>> for Mention {
    fn from(readings: Vec<Value>) -> Self {
        Self {
            readings,
            ..Self::default()
        }
    }
}

/// One meaning of a piece of text.
#[derive(Debug, Clone)]
pub(super) enum Value {
    Quantity(BigDecimal, Option<Unit>),
    /// A whole number before a noun, which may count the rows of a result.
    Count(u32),
    /// A place in a row, as in "3rd".
    Ordinal(u32),
    Date(Date),
    /// The minutes since midnight.
    Time(u32),
    /// In lower case, and without its hyphens.
    Id(String),
    /// The digits of "order 1001", which may be short for `A-1001`.
    IdEnding(String),
    /// A web or email address, without its scheme.
    Link(String),
}

/// The parts of a date that were written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Date {
    pub year: Option<u32>,
    pub month: Option<u32>,
    pub day: Option<u32>,
}

/// What a number measures. Currencies are not told apart, since results seldom name theirs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Unit {
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Year,
    Money,
    Percent,
}

/// What a source and an answer must have in common.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// The number, with any unit or none.
    Number(BigDecimal),
    /// The number without a unit, as a result's field has it. It may measure anything.
    Bare(BigDecimal),
    /// The number in the smallest unit of its kind, so that two years are 24 months.
    Measure(BigDecimal, Unit),
    Rows(usize),
    /// A date that has at least these parts.
    Date(Date),
    /// A date that was written without its year, and so fits any.
    Yearless(Date),
    Time(u32),
    Id(String),
    IdEnding(String),
    Link(String),
}

/// How many digits people give of an id, as in "ending in 1001".
const LAST_DIGITS: usize = 4;

impl Value {
    /// The keys that this value bears out when a source has it.
    pub(super) fn gives(&self) -> Vec<Key> {
        match self {
            Self::Quantity(number, None) => {
                vec![Key::Number(number.clone()), Key::Bare(number.clone())]
            }
            Self::Quantity(number, Some(unit)) => {
                vec![Key::Number(number.clone()), measure(number, *unit)]
            }
            Self::Count(_) | Self::Ordinal(_) | Self::IdEnding(_) => Vec::new(),
            Self::Date(date) => date.parts(),
            Self::Time(minutes) => vec![Key::Time(*minutes)],
            Self::Id(id) => {
                let stem = id.trim_end_matches(|c: char| c.is_ascii_digit());
                let digits = &id[stem.len()..];
                let last = &digits[digits.len().saturating_sub(LAST_DIGITS)..];
                vec![
                    Key::Id(id.clone()),
                    Key::IdEnding(digits.into()),
                    Key::IdEnding(last.into()),
                ]
            }
            Self::Link(link) => vec![Key::Link(link.clone())],
        }
    }

    /// The keys of which a source must give one, for an answer to state this value.
    pub(super) fn needs(&self) -> Vec<Key> {
        match self {
            Self::Quantity(number, None) => vec![Key::Number(number.clone())],
            Self::Quantity(number, Some(unit)) => {
                let mut keys = vec![Key::Bare(number.clone()), measure(number, *unit)];
                if *unit == Unit::Percent {
                    keys.push(Key::Bare(number / BigDecimal::from(100)));
                }
                keys
            }
            Self::Count(count) => vec![Key::Rows(*count as usize), Key::Number((*count).into())],
            Self::Ordinal(place) => vec![Key::Number((*place).into())],
            Self::Date(date) => {
                let yearless = Date {
                    year: None,
                    ..*date
                };
                vec![Key::Date(*date), Key::Yearless(yearless)]
            }
            Self::Time(minutes) => vec![Key::Time(*minutes)],
            Self::Id(id) => vec![Key::Id(id.clone())],
            Self::IdEnding(digits) => vec![Key::IdEnding(digits.clone())],
            Self::Link(link) => vec![Key::Link(link.clone())],
        }
    }
}

impl Date {
    /// Every shorter way to state this date, and the date itself.
    fn parts(self) -> Vec<Key> {
        let mut keys = Vec::new();
        for year in [self.year, None] {
            for month in [self.month, None] {
                for day in [self.day, None] {
                    keys.push(Key::Date(Self { year, month, day }));
                }
            }
        }
        if self.year.is_none() && self.month.is_some() && self.day.is_some() {
            keys.push(Key::Yearless(self));
        }
        keys
    }
}

fn measure(number: &BigDecimal, unit: Unit) -> Key {
    let (factor, smallest) = match unit {
        Unit::Hour => (60, Unit::Minute),
        Unit::Day => (24 * 60, Unit::Minute),
        Unit::Week => (7 * 24 * 60, Unit::Minute),
        Unit::Year => (12, Unit::Month),
        Unit::Minute | Unit::Month | Unit::Money | Unit::Percent => (1, unit),
    };
    Key::Measure(number * BigDecimal::from(factor), smallest)
}
