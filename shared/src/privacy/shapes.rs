//! Tells cards, resident ids and phone numbers by their digits, and by how those are grouped.

use std::sync::LazyLock;

use chrono::NaiveDate;
use regex::Regex;

use super::kind::Kind;
use super::labels::{Label, pattern};

/// The first digits and the lengths of the numbers that card schemes issue.
static ISSUED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^(?:
            (?: 4\d | 5[0-8] | 2[2-7] | 35 | 6\d ) \d{14}  # Visa, Mastercard, JCB, Discover and others
          | 3[47] \d{13}                                   # American Express
          | 3[068] \d{12}                                  # Diners Club
          | 62 \d{15,17}                                   # UnionPay
        )$",
    )
});

/// Dates, times and sums, whose digits may be as many as a phone number's.
static DATE_OR_SUM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^(?:
            (?: \d{4}[-.]\d\d?[-.]\d\d? | \d\d?[-.]\d\d?[-.](?:19|20)\d\d ) (?:\D|$)
          | (?:19|20)\d\d (?:0[1-9]|1[0-2]) [0-3]\d $
          | \d+\.\d+ (?:[\x20-]|$)
          | \d{1,3} (?:\.\d{3})+ $
        )",
    )
});

/// Digits that may be one number.
pub(super) struct Number<'a> {
    /// It as it was written, from its first digit to its last.
    pub written: &'a str,
    pub digits: String,
    /// How many digits each of its groups has.
    pub groups: Vec<usize>,
    pub has_plus: bool,
    pub label: Option<Label>,
}

impl Number<'_> {
    /// What its check digit or its numbering plan shows it to be.
    pub(super) fn certain_kind(&self) -> Option<Kind> {
        if is_resident_id(&self.digits) {
            Some(Kind::ResidentId)
        } else if self.label == Some(Label::Id) || DATE_OR_SUM.is_match(self.written) {
            None
        } else if self.is_card() {
            Some(Kind::Card)
        } else if self.fits_a_numbering_plan() {
            Some(Kind::Phone)
        } else {
            None
        }
    }

    /// Whether it is a phone number by its `+` or its label, in a plan that is not known here.
    pub(super) fn is_said_to_be_a_phone(&self) -> bool {
        let lengths = if self.has_plus {
            8..=15
        } else if self.label == Some(Label::Phone) {
            7..=14
        } else {
            return false;
        };
        // A group of one digit at the end, or any after a long one, is the sentence's next number.
        let (last, earlier) = self.groups.split_last().unwrap_or((&0, &[]));
        let runs_on = *last < 2 || earlier.iter().any(|digits| *digits >= 7);
        lengths.contains(&self.digits.len()) && !runs_on && !DATE_OR_SUM.is_match(self.written)
    }

    fn is_card(&self) -> bool {
        if self.has_plus || !(13..=19).contains(&self.digits.len()) || !luhn::valid(&self.digits) {
            return false;
        }
        // One number in ten passes the check digit, so that alone would take too many.
        let is_written_as_one = self.groups.len() == 1 || self.groups[0].is_multiple_of(2);
        self.label == Some(Label::Card) || (is_written_as_one && ISSUED.is_match(&self.digits))
    }

    fn fits_a_numbering_plan(&self) -> bool {
        let digits = self.digits.as_str();
        if self.label == Some(Label::Card) || self.groups.last().is_some_and(|last| *last < 2) {
            return false;
        }
        let in_china = digits.strip_prefix("0086").or(digits.strip_prefix("86"));
        if in_china.is_some_and(is_chinese_mobile) {
            return true;
        }
        if self.has_plus {
            return digits.len() == 11 && digits.starts_with('1');
        }

        let is_north_american = match self.groups[..] {
            [3, 3, 4] => !digits.starts_with(['0', '1']),
            [1, 3, 3, 4] => digits.starts_with('1'),
            _ => false,
        };
        // Most other countries dial a zero before the area code.
        let has_area_code = self.groups.len() > 1 && (2..=5).contains(&self.groups[0]);
        let is_national = has_area_code
            && (10..=12).contains(&digits.len())
            && digits.starts_with('0')
            && !digits.starts_with("00");
        let is_british_mobile = digits.len() == 11 && digits.starts_with("07");
        let is_chinese = is_chinese_mobile(digits) && self.groups[0] >= 3;
        is_chinese || is_north_american || is_national || is_british_mobile
    }
}

fn is_chinese_mobile(digits: &str) -> bool {
    digits.len() == 11 && matches!(digits.as_bytes(), [b'1', b'3'..=b'9', ..])
}

/// Whether these are a region, a date of birth and three digits, with their check character by
/// ISO 7064 MOD 11-2, in which `x` is ten.
fn is_resident_id(digits: &str) -> bool {
    if digits.len() != 18 || digits.starts_with(['0', '9']) {
        return false;
    }
    let birth = &digits[6..14];
    let is_born = birth.starts_with("19") || birth.starts_with("20");
    let values = digits.chars().map(|digit| digit.to_digit(10).unwrap_or(10));
    let remainder = values.fold(0, |sum, value| (sum * 2 + value) % 11);
    is_born && remainder == 1 && NaiveDate::parse_from_str(birth, "%Y%m%d").is_ok()
}
