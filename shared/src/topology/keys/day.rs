//! A day of the calendar, as the value of a key.

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Deserialize;

/// A day, written with or without quotes.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
#[schemars(with = "String", description = "A day, such as 2027-03-31.")]
pub struct Day(pub(crate) NaiveDate);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a day, such as 2027-03-31")]
enum Written {
    Quoted(String),
    Bare(toml::value::Datetime),
}

impl TryFrom<Written> for Day {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let text = match written {
            Written::Quoted(text) => text,
            Written::Bare(date) => date.to_string(),
        };
        match text.parse() {
            Ok(date) => Ok(Self(date)),
            Err(_) => Err("this is not a day; write it like 2027-03-31"),
        }
    }
}
