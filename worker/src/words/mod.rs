//! Turns text in any language into the terms by which it is indexed and searched.
//!
//! No language is configured. A text is [split](split) into words by its script, and the language
//! of words in Latin letters is told from the commonest among them. [`Terms`] is what an index
//! keeps of a text, and [`Query`] is what is looked up in it. Nothing here knows of any index.

mod language;
mod query;
mod split;
mod subjects;
mod terms;
#[cfg(test)]
mod tests;

pub(crate) use language::Language;
pub(crate) use query::{Query, Sought};
pub(crate) use split::is_unspaced;
pub(crate) use subjects::{subjects_to_keep, subjects_to_seek, without_common_words};
pub(crate) use terms::Terms;
