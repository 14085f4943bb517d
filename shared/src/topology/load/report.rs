//! Errors in a topology, shown with their line and fix.
//!
//! The parser's errors and the checks' faults each become a [`Problem`], which knows its place in
//! the text. A [`TopologyError`] shows them as a compiler would.

use std::fmt;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::file::ReadError;
use crate::text::suggest;
use crate::topology::fault::Fault;

/// How many problems one error shows.
const MOST_SHOWN: usize = 20;

/// What serde says that it expected, and the same in words for someone who knows no Rust.
const PLAIN_TYPES: [(&str, &str); 7] = [
    ("a sequence", "a list in [ ]"),
    ("a nonzero usize", "a whole number above 0"),
    ("a nonzero u32", "a whole number above 0"),
    ("a nonzero u64", "a whole number above 0"),
    ("u32", "a whole number"),
    ("f64", "a number"),
    ("a map", "a table"),
];

/// Why a topology cannot be loaded. Its text shows each problem with its file, line and fix.
#[derive(Clone, thiserror::Error)]
#[error("{0}")]
pub struct TopologyError(String);

impl TopologyError {
    pub(crate) fn new(path: &Path, source: &str, problems: &[Problem]) -> Self {
        let path = path.display().to_string();
        let shown: Vec<String> = problems
            .iter()
            .take(MOST_SHOWN)
            .map(|problem| problem.render(&path, source))
            .collect();
        // Whoever prints the error puts a label of their own in front of it.
        Self(shown.join("\n\n").trim_start_matches("error: ").to_owned())
    }

    /// An error of a topology that is built in code, which has no line to show.
    #[doc(hidden)]
    pub fn in_code(message: String) -> Self {
        Self(message)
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

// `?` in `main` prints this form, which should be as readable as the other.
impl fmt::Debug for TopologyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One thing that is wrong, and where in the text it is.
pub(crate) struct Problem {
    /// The bytes to underline. There are none if what is wrong is a missing table.
    pub span: Option<Range<usize>>,
    pub message: String,
    pub fix: String,
}

impl Problem {
    /// Finds the place of each fault in the file, and sorts them by it.
    pub(crate) fn locate_all(faults: Vec<Fault>, table: &DeTable<'_>) -> Vec<Self> {
        let locate = |fault: Fault| Self {
            span: span_of(&fault.keys, table),
            message: fault.message,
            fix: fault.fix,
        };
        let mut problems: Vec<Self> = faults.into_iter().map(locate).collect();
        problems.sort_by_key(|problem| problem.span.as_ref().map(|span| span.start));
        problems
    }

    fn render(&self, path: &str, source: &str) -> String {
        let place = AnnotationKind::Primary.span(self.span.clone().unwrap_or(0..0));
        let snippet = Snippet::source(source).path(path).annotation(place);
        let mut report = Level::ERROR.primary_title(&self.message).element(snippet);
        if !self.fix.is_empty() {
            report = report.element(Level::HELP.message(&self.fix));
        }
        Renderer::plain().render(&[report])
    }
}

/// Rewords serde's messages, which list the valid names in backticks after the wrong one.
impl From<toml::de::Error> for Problem {
    fn from(error: toml::de::Error) -> Self {
        let said = error.message().trim();
        let mut quoted = said.split('`').skip(1).step_by(2);
        let name = quoted.next().unwrap_or_default();
        let problem = |message, fix| Self {
            span: error.span(),
            message,
            fix,
        };
        if said.starts_with("unknown field `") {
            problem(format!("unknown key `{name}`"), suggest(name, quoted))
        } else if said.starts_with("unknown variant `") {
            problem(format!("unknown value `{name}`"), suggest(name, quoted))
        } else if said.starts_with("missing field `") {
            let fix = match name {
                "provider" => "add `provider = \"openai\"` or `\"local\"`".to_owned(),
                _ => format!("add `{name} = …`"),
            };
            problem(format!("the key `{name}` is missing"), fix)
        } else {
            problem(with_plain_types(said), String::new())
        }
    }
}

fn with_plain_types(said: &str) -> String {
    let mut message = said.to_owned();
    for (rust, plain) in PLAIN_TYPES {
        message = message.replace(&format!("expected {rust}"), &format!("expected {plain}"));
    }
    message
}

/// The place of the deepest of `keys` that the file has. A missing key is shown at its table.
fn span_of(keys: &[String], table: &DeTable<'_>) -> Option<Range<usize>> {
    let (first, rest) = keys.split_first()?;
    let mut place = table.get(first.as_str())?;
    for key in rest {
        match part_of(place.get_ref(), key) {
            Some(part) => place = part,
            None => break,
        }
    }
    Some(place.span())
}

/// The value under a key of a table, or at an index of a list.
fn part_of<'a, 'i>(value: &'a DeValue<'i>, key: &str) -> Option<&'a Spanned<DeValue<'i>>> {
    match value {
        DeValue::Array(_) => value.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    }
}
