//! The values that an answer states, and which of them a source gives.

use std::collections::{BTreeSet, HashMap};

use bigdecimal::{BigDecimal, RoundingMode};
use serde_json::{Number, Value as Json};

use super::find::find;
use super::value::{Key, Mention, Value};

/// A number with more decimals than this comes from a division or a float, and people round it.
const MOST_EXACT_DECIMALS: i64 = 6;

/// The values of an answer. A source is read once against them, and nothing of it is kept.
#[derive(Default)]
pub(crate) struct Claims {
    /// Each claim as it was written.
    written: Vec<String>,
    /// The places in `written` of the claims that each key bears out.
    by_key: HashMap<Key, Vec<usize>>,
}

impl Claims {
    /// The values in a text, or in the keys and values of any other JSON.
    pub(crate) fn of(answer: &Json) -> Self {
        let mut claims = Self::default();
        let mut seen = BTreeSet::new();
        visit(answer, "", &mut |mention| {
            let keys: Vec<Key> = mention.readings.iter().flat_map(Value::needs).collect();
            // A value that is stated again and again must not slow every match down.
            if keys.is_empty() || !seen.insert(format!("{keys:?}")) {
                return;
            }
            for key in keys {
                let places = claims.by_key.entry(key).or_default();
                places.push(claims.written.len());
            }
            claims.written.push(mention.text);
        });
        claims
    }

    /// The places of all the claims.
    pub(crate) fn all(&self) -> BTreeSet<usize> {
        (0..self.written.len()).collect()
    }

    /// The claim at a place, as it was written.
    pub(crate) fn written(&self, place: usize) -> &str {
        &self.written[place]
    }

    /// The places of the claims that a text bears out.
    pub(crate) fn in_text(&self, text: &str) -> BTreeSet<usize> {
        let mut given = BTreeSet::new();
        find(text, &mut |mention| {
            for value in mention.readings.iter().chain(&mention.parts) {
                self.collect(value.gives(), &mut given);
            }
        });
        given
    }

    /// The same for one part of a JSON value by itself. A list gives its length, and an object its
    /// keys.
    pub(crate) fn in_part(&self, part: &Json) -> BTreeSet<usize> {
        let mut given = BTreeSet::new();
        match part {
            Json::String(_) => return self.in_text(&reach_shared::json::text(part)),
            Json::Number(number) => {
                for number in exact_and_rounded(number) {
                    self.collect(Value::Quantity(number, None).gives(), &mut given);
                }
            }
            Json::Array(rows) => self.collect(vec![Key::Rows(rows.len())], &mut given),
            Json::Object(fields) => {
                // Most keys are plain words, and the same in every row.
                let has_a_digit = |key: &&String| key.contains(char::is_numeric);
                for key in fields.keys().filter(has_a_digit) {
                    given.extend(self.in_text(key));
                }
            }
            Json::Null | Json::Bool(_) => {}
        }
        given
    }

    fn collect(&self, keys: Vec<Key>, given: &mut BTreeSet<usize>) {
        for key in keys {
            given.extend(self.by_key.get(&key).into_iter().flatten());
        }
    }
}

/// Reports the values in a part of an answer, which stands under the key `name`.
fn visit(part: &Json, name: &str, found: &mut dyn FnMut(Mention)) {
    match part {
        Json::String(_) => find(&reach_shared::json::text(part), found),
        Json::Number(number) => {
            let exact = exact_and_rounded(number).into_iter().take(1);
            let mut readings: Vec<Value> = exact.map(|n| Value::Quantity(n, None)).collect();
            if name.split('_').any(|word| word == "count") {
                let count = number.as_u64().and_then(|count| count.try_into().ok());
                readings.extend(count.map(Value::Count));
            }
            found(Mention {
                text: number.to_string(),
                ..readings.into()
            });
        }
        Json::Array(items) => items.iter().for_each(|item| visit(item, name, found)),
        Json::Object(fields) => {
            for (key, field) in fields {
                find(key, found);
                visit(field, key, found);
            }
        }
        Json::Null | Json::Bool(_) => {}
    }
}

/// A number without its sign, since a change of -12 is told as a fall of 12.
fn exact_and_rounded(number: &Number) -> Vec<BigDecimal> {
    let Ok(exact) = number.to_string().parse::<BigDecimal>() else {
        return Vec::new();
    };
    let exact = exact.abs();
    if exact.fractional_digit_count() > MOST_EXACT_DECIMALS {
        let rounded = exact.with_scale_round(2, RoundingMode::HalfUp);
        return vec![exact, rounded];
    }
    vec![exact]
}
