//! The arithmetic that rules and templates share. It is decimal, so `19.9 * 3` is 59.7.
//!
//! A float stands for the decimal that it prints as. Each operation is done on those decimals, and
//! its result becomes the plainest [`Number`] that holds it.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

use crate::long_number::{self, FLOAT_DIGITS};

/// No operand or result has more digits or places than this, so that no input can stall a run.
const MAX_DIGITS: u64 = 400;

/// A number as rules and templates hold it.
#[derive(Debug, Clone)]
pub(super) enum Number {
    Whole(i128),
    Float(f64),
    /// The digits of a [long number](crate::long_number).
    Long(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// CEL's `%`, whose result has the sign of the left side.
    Remainder,
    /// Jinja's `%`, whose result has the sign of the right side.
    Modulo,
    /// Jinja's `//`.
    FloorDivide,
}

impl Number {
    /// The long number that a text is, if it is one. No other text counts as a number.
    pub(super) fn of_text(text: &str) -> Option<Self> {
        long_number::is_long(text).then(|| Self::Long(text.into()))
    }

    pub(super) fn apply(&self, operation: Operation, other: &Self) -> Result<Self, String> {
        let a = self.decimal()?;
        let b = other.decimal()?;
        let mut is_exact = !self.is_approximate() && !other.is_approximate();
        let result = match operation {
            Operation::Add => a + b,
            Operation::Subtract => a - b,
            Operation::Multiply => a * b,
            _ if b.is_zero() => return Err("division by zero".into()),
            Operation::Divide => {
                let quotient = &a / &b;
                is_exact &= &quotient * &b == a;
                quotient
            }
            Operation::Remainder => a % b,
            Operation::Modulo => &a - floor(&a / &b) * &b,
            Operation::FloorDivide => floor(a / b),
        };
        Self::of_decimal(&result, is_exact)
    }

    pub(super) fn compare(&self, other: &Self) -> Result<Ordering, String> {
        Ok(self.decimal()?.cmp(&other.decimal()?))
    }

    /// Rounds to so many places after the point. With -2 it rounds to hundreds.
    pub(super) fn round(&self, places: i64, mode: RoundingMode) -> Result<Self, String> {
        if places.unsigned_abs() > MAX_DIGITS {
            return Err(too_long());
        }
        Self::of_decimal(&self.decimal()?.with_scale_round(places, mode), true)
    }

    /// Whether this is a float that has used up its digits, as the result of `10 / 3` has.
    fn is_approximate(&self) -> bool {
        let is_full = |decimal: BigDecimal| decimal.normalized().digits() > FLOAT_DIGITS as u64;
        matches!(self, Self::Float(_)) && self.decimal().is_ok_and(is_full)
    }

    fn decimal(&self) -> Result<BigDecimal, String> {
        let digits = match self {
            Self::Whole(whole) => return Ok((*whole).into()),
            Self::Float(float) => &format!("{float:e}"),
            Self::Long(digits) => digits,
        };
        if digits.len() as u64 > MAX_DIGITS {
            return Err(too_long());
        }
        digits
            .parse()
            .map_err(|_| format!("{digits} is not a number"))
    }

    /// A result that is not exact becomes the nearest float, since more digits would mean nothing.
    fn of_decimal(decimal: &BigDecimal, is_exact: bool) -> Result<Self, String> {
        let digits = decimal.normalized().to_plain_string();
        if digits.len() as u64 > MAX_DIGITS {
            return Err(too_long());
        }
        if is_exact && long_number::is_long(&digits) {
            return Ok(Self::Long(digits));
        }
        if decimal.is_integer()
            && let Some(whole) = decimal.to_i128()
            && !long_number::is_long(&digits)
        {
            return Ok(Self::Whole(whole));
        }
        match digits.parse::<f64>() {
            Ok(float) if float.is_finite() => Ok(Self::Float(float)),
            _ => Err(too_long()),
        }
    }
}

fn floor(decimal: BigDecimal) -> BigDecimal {
    decimal.with_scale_round(0, RoundingMode::Floor)
}

fn too_long() -> String {
    format!("a number may have at most {MAX_DIGITS} digits")
}
