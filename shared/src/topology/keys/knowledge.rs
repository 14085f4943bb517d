//! The keys of a tool that searches help articles.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

/// Searches help articles. The tool's one argument is `query`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `paths`")]
pub struct Knowledge {
    /// Folders and files of Markdown, text, HTML, PDF, DOCX, CSV and XLSX.
    pub paths: Vec<PathBuf>,
    /// The most passages of a result, from 1 to 50.
    #[serde(default = "default_top")]
    pub top: usize,
    /// By keywords, nothing is found unless a passage has about this share of the query's words.
    #[serde(default = "default_min_match")]
    pub min_match: f64,
    /// With `[embeddings]`, nothing is found unless a passage's meaning is this near, as a cosine.
    /// The default suits the default local model.
    #[serde(default = "default_min_similarity")]
    pub min_similarity: f64,
}

fn default_top() -> usize {
    4
}

fn default_min_match() -> f64 {
    0.45
}

fn default_min_similarity() -> f64 {
    0.36
}
