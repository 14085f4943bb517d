//! Help articles: reading them from a shop's files, and finding the passages that answer a question.
//!
//! A tool with `knowledge` has a [`Library`]. From the files to an answer, the parts are:
//!
//! - `files` lists what is under the tool's paths, and `read` makes an article of each file.
//! - `passage` cuts an article into passages.
//! - `index` keeps their terms on disk, and `keywords` scores passages by those.
//! - `vectors` keeps their embeddings on disk, and `meanings` scores passages by those.
//! - `search` joins the two scores, and decides whether anything is relevant.
//! - `sources` tells which of the articles that were found an answer rests on.

mod files;
mod index;
mod job;
mod keywords;
mod libraries;
mod library;
mod meanings;
mod passage;
mod read;
mod search;
mod sources;
mod vectors;

pub use files::survey;
pub use libraries::Libraries;
pub use library::Library;
