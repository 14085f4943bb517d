//! The language that a customer writes in.
//!
//! [`Language`] names one, and [`of_messages`] tells it from what the customer wrote.

mod common_words;
mod detect;
mod latin;
mod tag;
#[cfg(test)]
mod tests;

pub use detect::of_messages;
pub use tag::Language;
