//! Writes lines to standard output and standard error.
//!
//! Unlike `println!`, these do not panic when the reader has gone away.

use std::fmt::Display;
use std::io::{self, Write};

use console::style;
use serde::Serialize;

use super::text::plain;

/// Prints a line of a result.
pub(crate) fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

/// Tells the user something that is not a result. It does not matter if nobody reads it.
pub(crate) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Prints a value as one line of JSON.
pub(crate) fn json(value: &(impl Serialize + ?Sized)) -> io::Result<()> {
    line(serde_json::to_string(value)?)
}

/// Prints each value as a line of JSON.
pub(crate) fn json_lines(values: &[impl Serialize]) -> io::Result<()> {
    values.iter().try_for_each(json)
}

/// Prints a value as JSON, or else for a person with `show`.
pub(crate) fn json_or<T: Serialize>(
    as_json: bool,
    value: &T,
    show: impl FnOnce(&T) -> io::Result<()>,
) -> io::Result<()> {
    if as_json { json(value) } else { show(value) }
}

/// Prints a list as one JSON array, or else for a person: each item with `show`, and `if_empty`
/// if there are none.
pub(crate) fn list<T: Serialize>(
    as_json: bool,
    items: &[T],
    if_empty: &str,
    show: impl FnMut(&T) -> io::Result<()>,
) -> io::Result<()> {
    if as_json {
        json(items)
    } else if items.is_empty() {
        line(if_empty)
    } else {
        items.iter().try_for_each(show)
    }
}

/// Prints an indented line with a label, unless its text is empty. Further lines of the text line
/// up under its first.
pub(crate) fn field(label: &str, text: &str) -> io::Result<()> {
    let text = plain(text.trim()).replace('\n', "\n           ");
    if text.is_empty() {
        return Ok(());
    }
    let label = style(format!("{label:8}")).dim();
    line(format_args!("  {label} {text}"))
}
