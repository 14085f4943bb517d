//! `reach_calculate`: decimal arithmetic, so that a model need not do sums in its head.
//!
//! An expression has numbers, `+ - * /`, brackets, `%` for a hundredth, `abs(x)` and
//! `round(x, places)`. Nothing in it can make a number much longer than the expression itself.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};
use reach_shared::json;
use serde_json::Value;

/// The longest expression. It also bounds how deeply one can nest.
pub(super) const MAX_CHARS: usize = 300;

/// A result has at most this many decimals, or this many digits if it is smaller than a thousandth.
const PLACES: i64 = 6;

const WHAT_IS_ALLOWED: &str = "Write numbers without separators, with + - * / and brackets, \
    abs(x) or round(x, places).";

/// An expression that has been worked out.
pub(crate) struct Calculation {
    pub result: BigDecimal,
    /// The numbers that were written in it.
    pub figures: Vec<BigDecimal>,
}

impl Calculation {
    /// Works an expression out. The error is worded for the model.
    pub(crate) fn of(expression: &str) -> Result<Self, String> {
        let mut reader = Reader {
            rest: expression,
            figures: Vec::new(),
        };
        let exact = reader.sum()?;
        if !reader.rest.trim().is_empty() {
            return Err(reader.unexpected());
        }
        let result = if exact.abs() * BigDecimal::from(1000) < 1 {
            exact.with_prec(PLACES.unsigned_abs())
        } else {
            exact.with_scale_round(PLACES, RoundingMode::HalfUp)
        };
        Ok(Self {
            result,
            figures: reader.figures,
        })
    }
}

/// A number as JSON. One that a float would change becomes a string, as in any tool's result.
pub(crate) fn to_json(number: &BigDecimal) -> Value {
    let digits = number.normalized().to_plain_string();
    json::parse(&digits).unwrap_or_else(|_| digits.into())
}

/// Reads an expression from left to right, and works it out as it goes.
struct Reader<'a> {
    rest: &'a str,
    figures: Vec<BigDecimal>,
}

impl Reader<'_> {
    fn sum(&mut self) -> Result<BigDecimal, String> {
        let mut sum = self.product()?;
        loop {
            if self.take(&["+"]) {
                sum += self.product()?;
            } else if self.take(&["-", "−"]) {
                sum -= self.product()?;
            } else {
                return Ok(sum);
            }
        }
    }

    fn product(&mut self) -> Result<BigDecimal, String> {
        let mut product = self.factor()?;
        loop {
            if self.take(&["*", "×"]) {
                product *= self.factor()?;
            } else if self.take(&["/", "÷"]) {
                let divisor = self.factor()?;
                if divisor.is_zero() {
                    return Err("This divides by zero.".into());
                }
                product = product / divisor;
            } else {
                return Ok(product);
            }
        }
    }

    fn factor(&mut self) -> Result<BigDecimal, String> {
        if self.take(&["-", "−"]) {
            return Ok(-self.factor()?);
        }
        let value = if self.take(&["abs", "ABS"]) {
            self.bracket()?.abs()
        } else if self.take(&["round", "ROUND"]) {
            self.rounded()?
        } else if self.rest.starts_with('(') {
            self.bracket()?
        } else {
            self.number()?
        };
        if self.take(&["%"]) {
            return Ok(value / BigDecimal::from(100));
        }
        Ok(value)
    }

    fn bracket(&mut self) -> Result<BigDecimal, String> {
        self.require("(")?;
        let value = self.sum()?;
        self.require(")")?;
        Ok(value)
    }

    fn rounded(&mut self) -> Result<BigDecimal, String> {
        self.require("(")?;
        let value = self.sum()?;
        let mut places = 0;
        if self.take(&[","]) {
            places = self.number()?.to_i64().unwrap_or(PLACES).min(PLACES);
        }
        self.require(")")?;
        Ok(value.with_scale_round(places, RoundingMode::HalfUp))
    }

    fn number(&mut self) -> Result<BigDecimal, String> {
        let text = self.rest.trim_start();
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let digits = &text[..text.len() - rest.len()];
        let number: BigDecimal = digits.parse().map_err(|_| self.unexpected())?;
        self.rest = rest;
        self.figures.push(number.clone());
        Ok(number)
    }

    /// Skips any spaces, and then one of these spellings if it comes next.
    fn take(&mut self, spellings: &[&str]) -> bool {
        self.rest = self.rest.trim_start();
        for spelling in spellings {
            if let Some(rest) = self.rest.strip_prefix(spelling) {
                self.rest = rest;
                return true;
            }
        }
        false
    }

    fn require(&mut self, spelling: &str) -> Result<(), String> {
        if self.take(&[spelling]) {
            Ok(())
        } else {
            Err(self.unexpected())
        }
    }

    fn unexpected(&self) -> String {
        match self.rest.trim() {
            "" => format!("The expression ends too soon. {WHAT_IS_ALLOWED}"),
            rest => format!("The expression cannot be read from {rest:?} on. {WHAT_IS_ALLOWED}"),
        }
    }
}
