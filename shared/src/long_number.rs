//! Numbers with more digits than a machine's number holds, such as a 22-digit payment id.
//!
//! serde_json would round such a *long number* to a float. So JSON from outside is first passed
//! through [`quote_all`], and inside the runtime the number is the string of its digits. Where a
//! tool's schema asks for a number, that string is marked just before the call leaves, and
//! [`unquote_marked`] makes it a number again in the text that is sent.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use serde::de::IgnoredAny;
use serde_json::{Number, Value};

/// A float keeps this many significant digits of any number.
pub(crate) const FLOAT_DIGITS: usize = 15;

/// What a marked number starts with. It is random, so that no model can mark a text of its own.
static MARK: LazyLock<String> =
    LazyLock::new(|| format!("number-{:016x}:", RandomState::new().hash_one(())));

/// Whether a text is a JSON number that reading it as one would change.
pub(crate) fn is_long(text: &str) -> bool {
    let is_number = text.len() > FLOAT_DIGITS
        && text.bytes().all(is_number_byte)
        && serde_json::from_str::<IgnoredAny>(text).is_ok();
    if !is_number {
        return false;
    }
    if !text.contains(['.', 'e', 'E']) {
        return text.parse::<i64>().is_err() && text.parse::<u64>().is_err();
    }
    match nearest_float(text) {
        Some(float) => significant_digits(&float.to_string()) != significant_digits(text),
        None => false,
    }
}

/// Whether there is a long number anywhere in a value.
pub(crate) fn occurs_in(value: &Value) -> bool {
    match value {
        Value::String(text) => is_long(text),
        Value::Array(items) => items.iter().any(occurs_in),
        Value::Object(fields) => fields.values().any(occurs_in),
        _ => false,
    }
}

/// The float that is nearest to a number, unless that is zero or beyond the range of floats.
pub(crate) fn nearest_float(number: &str) -> Option<Number> {
    let float: f64 = number.parse().ok()?;
    Number::from_f64(float).filter(|_| float.is_normal())
}

/// A number's digits without its sign, point and exponent, and without the zeros around them.
fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').into()
}

fn is_number_byte(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E')
}

/// Puts quotes around each long number of a JSON text, so that any reader keeps its digits.
pub fn quote_all(json: &str) -> Cow<'_, str> {
    let bytes = json.as_bytes();
    let mut quoted = String::new();
    let mut copied = 0;
    let mut at = 0;
    while at < bytes.len() {
        let start = at;
        at += 1;
        match bytes[start] {
            b'"' => at = end_of_string(bytes, at),
            b'-' | b'0'..=b'9' => {
                while at < bytes.len() && is_number_byte(bytes[at]) {
                    at += 1;
                }
                // A number is no key, and quotes must not make it one.
                if is_long(&json[start..at]) && !json[at..].trim_start().starts_with(':') {
                    quoted.extend([&json[copied..start], "\"", &json[start..at], "\""]);
                    copied = at;
                }
            }
            _ => {}
        }
    }
    if copied == 0 {
        return json.into();
    }
    (quoted + &json[copied..]).into()
}

/// The position after the quote that ends the string whose content starts at `at`.
pub(crate) fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while at < bytes.len() && bytes[at] != b'"' {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}

/// Makes the string that stands for a long number which is to be sent as a number.
pub(crate) fn mark(digits: &str) -> Value {
    format!("{}{digits}", *MARK).into()
}

/// The digits of a marked number, or `None` for any other text.
pub fn marked(text: &str) -> Option<&str> {
    text.strip_prefix(MARK.as_str())
}

/// Turns each marked string of a JSON text into the number that it stands for.
pub fn unquote_marked(json: String) -> String {
    if !json.contains(MARK.as_str()) {
        return json;
    }
    let opening = format!("\"{}", *MARK);
    let mut pieces = json.split(&opening);
    let mut unquoted = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        unquoted += &piece.replacen('"', "", 1);
    }
    unquoted
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_number_is_long_if_reading_it_would_change_it() {
        for (text, expected) in [
            ("4200001234202612261357", true),
            ("-9223372036854775809", true),
            ("1000000000000000000000", true),
            ("12345678901234567.89", true),
            ("0.1234567890123456789", true),
            ("18446744073709551615", false),
            ("0.30000000000000004", false),
            ("19.900000000000000000", false),
            ("1.7976931348623157e308", false),
            ("04200001234202612261357", false),
            ("2026-01-31-2026-01-31", false),
        ] {
            assert_eq!(is_long(text), expected, "{text}");
        }
    }

    #[test]
    fn only_long_numbers_outside_strings_are_quoted() {
        let long = "4200001234202612261357";
        let json = format!(r#"{{"已\" {long}": [{long}, 1.5, -{long}]}}"#);
        let quoted = format!(r#"{{"已\" {long}": ["{long}", 1.5, "-{long}"]}}"#);
        assert_eq!(quote_all(&json), quoted);
        for unchanged in [format!("{{{long}: 1}}"), "\"\\".into()] {
            assert_eq!(quote_all(&unchanged), unchanged);
        }
    }

    #[test]
    fn only_marked_strings_are_unquoted() {
        let json = json!([mark("1"), "1", {"a": mark("2.5")}]).to_string();
        assert_eq!(unquote_marked(json), r#"[1,"1",{"a":2.5}]"#);
    }
}
