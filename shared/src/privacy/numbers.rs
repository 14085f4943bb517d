//! Cuts the digits of a text into numbers, and finds those that are personal.
//!
//! People put spaces inside a number, and also between it and the next, as in a card that is
//! followed by its expiry. So a chain of groups is read from the left, and at each group that may
//! begin a number, the longest reading that has a known shape wins.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::kind::Kind;
use super::labels::{self, Label, pattern};
use super::shapes::Number;

/// The digits of the shortest phone number and of the longest card.
const DIGITS: Range<usize> = 7..20;

/// Groups of digits with the gaps that people put into one number. A resident id may end in `x`.
static CHAIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"[0-9]+(?:(?: {1,3}| ?- ?|\.|\)[ -]?|[ -]?\()[0-9]+)*(?:x(?-u:\b))?")
});

static GROUP: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9x]+"));

/// The cards, resident ids and phone numbers of a plain text, each with its place.
pub(super) fn find(text: &str) -> Vec<(Kind, Range<usize>)> {
    let mut all = Vec::new();
    let mut previous: Option<Chain<'_>> = None;
    for place in CHAIN.find_iter(text).map(|chain| chain.range()) {
        if place.len() < DIGITS.start {
            continue;
        }
        let mut chain = Chain::at(text, place);
        if let Some(previous) = &previous
            && chain.label.is_none()
            && chain.is_listed_after(previous)
        {
            chain.label = previous.label;
        }
        all.extend(chain.personal_numbers());
        previous = Some(chain);
    }
    all
}

/// Groups of digits that follow each other, and may be one number or several.
struct Chain<'a> {
    text: &'a str,
    place: Range<usize>,
    groups: Vec<Range<usize>>,
    /// What the words before it say of its first number.
    label: Option<Label>,
}

/// A personal number within a chain.
struct Reading {
    kind: Kind,
    /// The index of its last group.
    last: usize,
}

impl<'a> Chain<'a> {
    fn at(text: &'a str, place: Range<usize>) -> Self {
        let mut groups = Vec::new();
        for group in GROUP.find_iter(&text[place.clone()]) {
            groups.push(place.start + group.start()..place.start + group.end());
        }
        Self {
            label: labels::before(text[..place.start].trim_end_matches('+')),
            text,
            place,
            groups,
        }
    }

    /// An order number may well be followed by a phone number, so the two must look alike.
    fn is_listed_after(&self, other: &Self) -> bool {
        self.place.len() == other.place.len()
            && labels::is_list_gap(&self.text[other.place.end..self.place.start])
    }

    fn personal_numbers(&self) -> Vec<(Kind, Range<usize>)> {
        let mut all = Vec::new();
        let mut first = 0;
        let mut follows_a_number = false;
        while first < self.groups.len() {
            let reading = self.read_from(first, follows_a_number);
            follows_a_number = reading.is_some();
            match reading {
                Some(Reading { kind, last }) => {
                    all.push((kind, self.place_of(first, last)));
                    first = last + 1;
                }
                None => first += 1,
            }
        }
        all
    }

    /// The personal number that begins with the group `first`, if one does.
    fn read_from(&self, first: usize, follows_a_number: bool) -> Option<Reading> {
        let label = if first == 0 { self.label } else { None };
        if label == Some(Label::Business) || !(follows_a_number || self.may_begin_at(first)) {
            return None;
        }

        let mut readings = Vec::new();
        let mut digits = 0;
        for last in first..self.groups.len() {
            digits += self.groups[last].len();
            if digits >= DIGITS.end {
                break;
            }
            // What is said to be a card may be followed by an expiry that looks like one more group.
            let is_said = matches!(label, Some(Label::Card | Label::Phone));
            if digits >= DIGITS.start && self.may_end_at(last, is_said) {
                readings.push((last, self.number(first, last, label)));
            }
        }

        for (last, number) in readings.iter().rev() {
            if let Some(kind) = number.certain_kind() {
                return Some(Reading { kind, last: *last });
            }
        }
        let mut longest_first = readings.iter().rev();
        let (last, _) = longest_first.find(|(_, number)| number.is_said_to_be_a_phone())?;
        Some(Reading {
            kind: Kind::Phone,
            last: *last,
        })
    }

    fn number(&self, first: usize, last: usize, label: Option<Label>) -> Number<'a> {
        let groups = &self.groups[first..=last];
        let start = self.groups[first].start;
        Number {
            written: &self.text[start..self.groups[last].end],
            digits: groups.iter().map(|at| &self.text[at.clone()]).collect(),
            groups: groups.iter().map(Range::len).collect(),
            has_plus: self.text[..start].trim_end_matches('(').ends_with('+'),
            label,
        }
    }

    /// Digits that hang on letters are part of a code such as `SF1381234567`, unless the letters
    /// are their label.
    fn may_begin_at(&self, first: usize) -> bool {
        if first > 0 {
            return self.is_a_break_after(first - 1);
        }
        let before = &self.text[..self.place.start];
        let word = before.strip_suffix(['-', '_']).unwrap_or(before);
        self.label.is_some() || !word.ends_with(|c: char| c.is_ascii_alphanumeric())
    }

    fn may_end_at(&self, last: usize, at_any_space: bool) -> bool {
        if last + 1 < self.groups.len() {
            return self.is_a_break_after(last) || (at_any_space && self.has_space_after(last));
        }
        let after = &self.text[self.place.end..];
        let word = after.strip_prefix(['-', '_']).unwrap_or(after);
        !word.starts_with(|c: char| c.is_ascii_alphanumeric()) && !labels::is_business_after(after)
    }

    /// Whether one number may end with this group and another begin. Short groups of one length go
    /// on being one number, so that no card is cut out of a long tracking number.
    fn is_a_break_after(&self, index: usize) -> bool {
        let digits = self.groups[index].len();
        let goes_on = digits < DIGITS.start && digits == self.groups[index + 1].len();
        self.has_space_after(index) && !goes_on
    }

    fn has_space_after(&self, index: usize) -> bool {
        let gap = &self.text[self.groups[index].end..self.groups[index + 1].start];
        gap.starts_with(' ')
    }

    /// Where a number stands, with its `+` and with the bracket that it closes.
    fn place_of(&self, first: usize, last: usize) -> Range<usize> {
        let mut start = self.groups[first].start;
        let end = self.groups[last].end;
        let written = &self.text[start..end];
        let closes_a_bracket = written.matches(')').count() > written.matches('(').count();
        let openings: &[&str] = if closes_a_bracket {
            &["(+", "+(", "(", "+"]
        } else {
            &["+"]
        };
        let before = &self.text[..start];
        if let Some(opening) = openings.iter().find(|opening| before.ends_with(**opening)) {
            start -= opening.len();
        }
        start..end
    }
}
