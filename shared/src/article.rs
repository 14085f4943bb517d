//! Help articles as callers see them: a passage that was found, the source of an answer, and what
//! came of reading a tool's files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A passage that a search of help articles has found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Found {
    /// The path of its file, relative to the topology.
    pub source: String,
    /// The title of its article.
    pub title: String,
    /// The headings that it stands under, and its text.
    pub text: String,
    /// Where customers can read the article.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl Found {
    /// Puts a passage together.
    #[doc(hidden)]
    pub fn new(source: String, title: String, text: String, url: Option<String>) -> Self {
        Self {
            source,
            title,
            text,
            url,
        }
    }

    /// Names its article.
    #[doc(hidden)]
    pub fn as_source(&self) -> Source {
        Source {
            source: self.source.clone(),
            title: self.title.clone(),
            url: self.url.clone(),
        }
    }
}

/// A help article that an answer rests on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Source {
    /// The path of its file, relative to the topology.
    pub source: String,
    /// Its title.
    pub title: String,
    /// Where customers can read it. It is always an HTTP or HTTPS URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

/// What came of reading the files of one tool.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Survey {
    /// How many files can be searched.
    pub files: usize,
    /// How many passages those have.
    pub passages: usize,
    /// The files that are left out.
    pub unreadable: Vec<Unreadable>,
}

/// A file that a search leaves out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unreadable {
    /// Its path, relative to the topology.
    pub source: String,
    /// What is wrong with it, and what to do.
    pub cause: String,
}

impl Unreadable {
    /// Names a file and what is wrong with it.
    #[doc(hidden)]
    pub fn new(source: String, cause: String) -> Self {
        Self { source, cause }
    }
}
