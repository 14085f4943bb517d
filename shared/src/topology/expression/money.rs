//! The templates' filter `money`, which prints a sum as its reader writes it.

use std::str::FromStr;

use bigdecimal::BigDecimal;
use minijinja::{Error, ErrorKind, State, Value};

/// The filter's name.
pub(super) const FILTER: &str = "money";

/// The variable by which a rendering tells the filter its decimal separator.
pub(super) const SEPARATOR: &str = "reach_decimal_separator";

/// No sum has more digits, and an exponent could otherwise ask for gigabytes of zeros.
const MOST_DIGITS: u64 = 100;

/// A sum with two decimals, or with all that it has: a customer must see the sum that is sent.
///
/// Thousands are not grouped, since `1,200` and `1.200` each mean two things.
pub(super) fn money(state: &State, sum: Value) -> Result<String, Error> {
    // Databases and APIs often give a sum as text.
    let parsed = BigDecimal::from_str(sum.to_string().trim()).map(|sum| sum.normalized());
    let decimal = match parsed {
        Ok(decimal) if decimal.fractional_digit_count().unsigned_abs() <= MOST_DIGITS => decimal,
        _ => {
            let cause = format!("`money` needs a number, and this {} is none", sum.kind());
            return Err(Error::new(ErrorKind::InvalidOperation, cause));
        }
    };
    let places = decimal.fractional_digit_count().max(2);
    let text = decimal.with_scale(places).to_plain_string();
    Ok(match state.lookup(SEPARATOR) {
        Some(separator) => text.replace('.', &separator.to_string()),
        None => text,
    })
}
