//! The numbers, dates, times, ids and links in people's text, however they are spelled.
//!
//! [`Claims`] holds the values that a text states, and says which of them another text gives. It
//! knows nothing of runs or of trust. The spellings are those of English, Chinese, Japanese,
//! Spanish, French, German, Portuguese and Italian, and all are tried on every text.
//!
//! `find` goes through a text once. At each word it tries `calendar`, `id`, `number` and `spelled`,
//! none of which looks more than a few words ahead or back, so the time is linear in the text.

mod calendar;
mod claims;
mod cursor;
mod find;
mod id;
mod link;
mod number;
mod numeral;
mod spelled;
mod value;
mod words;

#[cfg(test)]
mod tests;

pub(crate) use claims::Claims;
