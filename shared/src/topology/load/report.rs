//! Errors in a topology, shown with their line and fix.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::de::DeTable;

use crate::file::ReadError;
use crate::text;

const MOST_SHOWN: usize = 20;

/// Why a topology cannot be loaded. Its text shows each problem with the file, the line and the fix.
#[derive(Clone, thiserror::Error)]
#[error("{0}")]
pub struct TopologyError(String);

// `?` in `main` prints this form, which should be as readable as the other.
impl std::fmt::Debug for TopologyError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl TopologyError {
    pub(crate) fn new(path: &Path, source: &str, problems: Vec<Problem>) -> Self {
        let path = path.display().to_string();
        let render = |problem: &Problem| {
            let place = AnnotationKind::Primary.span(problem.span.clone().unwrap_or(0..0));
            let report = Level::ERROR
                .primary_title(&problem.message)
                .element(Snippet::source(source).path(&path).annotation(place));
            let fix = Some(&problem.fix)
                .filter(|fix| !fix.is_empty())
                .map(|fix| Level::HELP.message(fix));
            Renderer::plain().render(&[report.elements(fix)])
        };
        let shown: Vec<_> = problems.iter().take(MOST_SHOWN).map(render).collect();
        Self(shown.join("\n\n").trim_start_matches("error: ").to_owned())
    }

    pub(crate) fn unreadable(path: &Path, error: &ReadError) -> Self {
        let fix = match error {
            ReadError::Io(cause) if cause.kind() == ErrorKind::NotFound => {
                "; `reach init` writes one, and `-c FILE` names another"
            }
            _ => "",
        };
        Self(format!("cannot read {}: {error}{fix}", path.display()))
    }
}

pub(crate) struct Problem {
    pub span: Option<Range<usize>>,
    pub message: String,
    pub fix: String,
}

impl Problem {
    /// Rewords serde's messages, which list the valid names in backticks after the wrong one.
    pub(crate) fn from_toml(error: &toml::de::Error) -> Self {
        let said = error.message().trim();
        let mut names = said.split('`').skip(1).step_by(2);
        let name = names.next().unwrap_or_default();
        let (message, fix) = match said.split(" `").next() {
            Some("unknown field") => (format!("unknown key `{name}`"), text::suggest(name, names)),
            Some("unknown variant") => (
                format!("unknown value `{name}`"),
                text::suggest(name, names),
            ),
            Some("missing field") => {
                let value = match name {
                    "provider" => "\"openai\"` or `\"local\"",
                    _ => "…",
                };
                (
                    format!("the key `{name}` is missing"),
                    format!("add `{name} = {value}`"),
                )
            }
            _ => {
                let plain = [
                    ("a sequence", "a list in [ ]"),
                    ("a nonzero usize", "a whole number above 0"),
                    ("a nonzero u32", "a whole number above 0"),
                    ("a nonzero u64", "a whole number above 0"),
                    ("u32", "a whole number"),
                    ("f64", "a number"),
                    ("a map", "a table"),
                ];
                let reword = |text: String, (rust, words)| {
                    text.replace(&format!("expected {rust}"), &format!("expected {words}"))
                };
                (
                    plain.into_iter().fold(said.to_owned(), reword),
                    String::new(),
                )
            }
        };
        Self {
            span: error.span(),
            message,
            fix,
        }
    }
}

/// Collects problems by the path of the key at fault.
pub(crate) struct Problems<'a> {
    table: &'a DeTable<'a>,
    found: Vec<Problem>,
}

impl<'a> Problems<'a> {
    pub(crate) fn new(table: &'a DeTable<'a>) -> Self {
        Self {
            table,
            found: Vec::new(),
        }
    }

    /// Whether the file has a key.
    pub(crate) fn is_given(&self, [table, name, key]: &[&str; 3]) -> bool {
        self.table
            .get(*table)
            .and_then(|table| table.get_ref().get(*name)?.get_ref().get(*key))
            .is_some()
    }

    /// Points at the deepest part of `table` then `keys` that the file has. A number picks an element of a list.
    pub(crate) fn add(
        &mut self,
        table: &[&str],
        keys: &[&str],
        message: impl Into<String>,
        fix: impl Into<String>,
    ) {
        let mut path = table.iter().chain(keys);
        let mut place = path.next().and_then(|key| self.table.get(*key));
        for key in path {
            let inner = place.and_then(|outer| {
                outer
                    .get_ref()
                    .get(*key)
                    .or_else(|| outer.get_ref().get(key.parse::<usize>().ok()?))
            });
            match inner {
                Some(inner) => place = Some(inner),
                None => break,
            }
        }
        self.found.push(Problem {
            span: place.map(toml::Spanned::span),
            message: message.into(),
            fix: fix.into(),
        });
    }

    pub(crate) fn finish(mut self) -> Result<(), Vec<Problem>> {
        self.found
            .sort_by_key(|problem| problem.span.as_ref().map(|span| span.start));
        if self.found.is_empty() {
            Ok(())
        } else {
            Err(self.found)
        }
    }
}
