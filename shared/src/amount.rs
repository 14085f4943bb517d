//! The sums and counts that caps are measured in.
//!
//! They are whole millionths, so that adding them up is exact in Rust and in both databases.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

/// How many decimal places an amount keeps.
const PLACES: i64 = 6;
/// No sum is written with more places, and an exponent could otherwise ask for gigabytes of zeros.
const MOST_PLACES_READ: u64 = 400;

/// A sum or a count that is not negative, exact to six decimal places.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "Value")]
pub struct Amount(i64);

impl Amount {
    /// What one call adds to a cap that counts calls.
    pub const ONE: Self = Self(1_000_000);
    /// The largest amount. A total that would be larger stays here.
    const MOST: Self = Self(9_000_000_000_000 * Self::ONE.0);

    /// The amount of so many whole units and so many millionths.
    #[doc(hidden)]
    pub fn of_parts(whole: i64, millionths: i64) -> Self {
        let all = whole.saturating_mul(Self::ONE.0).saturating_add(millionths);
        Self(all).min(Self::MOST)
    }

    /// The amount in millionths.
    pub fn millionths(self) -> i64 {
        self.0
    }

    /// Whether this and `more` together are above `limit`.
    pub(crate) fn passes_with(self, more: Self, limit: Self) -> bool {
        self.0.saturating_add(more.0) > limit.0
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        let millionths = amounts.fold(0, |sum: i64, more| sum.saturating_add(more.0));
        Self::of_parts(0, millionths)
    }
}

/// Reads a number, or a text that is one, since databases and APIs often give a sum as text.
impl TryFrom<Value> for Amount {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let written = crate::json::text(&value);
        let shown = crate::text::head(&written, 40);
        let decimal = match BigDecimal::from_str(written.trim()) {
            Ok(decimal) if decimal.fractional_digit_count().unsigned_abs() <= MOST_PLACES_READ => {
                decimal
            }
            _ => return Err(format!("{shown} is not a number")),
        };
        if decimal.is_negative() {
            return Err(format!("{shown} is negative"));
        }
        // Rounding up keeps many tiny sums from counting as nothing.
        let rounded = decimal.with_scale_round(PLACES, RoundingMode::Ceiling);
        let (millionths, _places) = rounded.into_bigint_and_exponent();
        match millionths.to_i64().map(Self) {
            Some(amount) if amount <= Self::MOST => Ok(amount),
            _ => Err(format!("{shown} is above {}", Self::MOST)),
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimal = BigDecimal::new(self.0.into(), PLACES);
        f.write_str(&decimal.normalized().to_plain_string())
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if self.0 % Self::ONE.0 == 0 {
            to.serialize_i64(self.0 / Self::ONE.0)
        } else {
            to.serialize_f64(self.0 as f64 / Self::ONE.0 as f64)
        }
    }
}

impl schemars::JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "number", "minimum": 0 })
    }
}
