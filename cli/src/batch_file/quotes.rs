//! Finds a stray quote in a CSV file before it merges several rows into one.
//!
//! A cell that starts with a quote runs on to the next quote, also across lines. The `csv` crate
//! accepts whatever comes of that, so one customer's message could be sent under another's id.

use crate::input::{LineError, Parsed};

const NEVER_CLOSED: &str = "a quote that opens in this row is never closed";

/// Refuses a quoted cell, from the header down, that is never closed or that takes in other rows.
pub(super) fn check(text: &str, separator: char, header_line: usize) -> Parsed<()> {
    let header = text.lines().nth(header_line - 1).unwrap_or_default();
    let style = Style {
        separator,
        is_spaced: header.contains(&format!("{separator} ")),
    };
    let mut line = 1;
    let mut start = 0;
    while start < text.len() {
        let Some(length) = quoted_length(&text[start..]) else {
            return Err(LineError::new(line, NEVER_CLOSED));
        };
        let (before, rest) = text.split_at(start);
        let (quoted, after) = rest.split_at(length);
        let unquoted = after.split([separator, '\n']).next().unwrap_or_default();
        let last_line = line + quoted.matches('\n').count();

        let is_stray = || !unquoted.trim().is_empty() || style.joins_rows(before, quoted, after);
        if last_line > line && line >= header_line && is_stray() {
            let cause = format!(
                "a quote that opens in this row runs on to line {last_line}, and would make one \
                 request of several rows; put a cell that has a quote in quotes, and double that \
                 quote (if these lines are one cell, give the file as JSON Lines)"
            );
            return Err(LineError::new(line, cause));
        }

        line = last_line;
        if after[unquoted.len()..].starts_with('\n') {
            line += 1;
        }
        start += length + unquoted.len() + 1;
    }
    Ok(())
}

/// The length of the quoted part that a cell starts with, or `None` if that is never closed.
fn quoted_length(cell: &str) -> Option<usize> {
    let mut length = 0;
    // A doubled quote is read as one part that closes and another that opens.
    while let Some(inside) = cell[length..].strip_prefix('"') {
        length += inside.find('"')? + "\"\"".len();
    }
    Some(length)
}

/// How a file parts its cells.
struct Style {
    separator: char,
    /// Whether its header has a space after the separator. Otherwise only prose has one.
    is_spaced: bool,
}

impl Style {
    /// Says whether the first and last line of a quoted cell are more likely two rows.
    ///
    /// A stray quote may be closed by another at the end of a later cell, as in `my screen is 32"`,
    /// and that is valid CSV. It shows in that the quotes hold a value which stands in the same
    /// column as a like value of the other line, such as two customers' ids.
    fn joins_rows(&self, before: &str, quoted: &str, after: &str) -> bool {
        let before = last_line(before);
        let first = [before, first_line(quoted)].concat();
        let last = [last_line(quoted), first_line(after)].concat();
        let opening_column = self.cells(before).len() - 1;
        let closing_column = self.cells(last_line(quoted)).len() - 1;

        let mut pairs = self
            .cells(&first)
            .into_iter()
            .zip(self.cells(&last))
            .enumerate();
        pairs.any(|(column, (upper, lower))| {
            let is_quoted = column > opening_column || column < closing_column;
            is_quoted && are_alike(upper.trim(), lower.trim())
        })
    }

    /// The cells that a line would have if quotes meant nothing. There is at least one.
    fn cells<'a>(&self, line: &'a str) -> Vec<&'a str> {
        let mut cells = Vec::new();
        let mut start = 0;
        for (at, _) in line.match_indices(self.separator) {
            if self.is_spaced || !line[at + 1..].starts_with(' ') {
                cells.push(&line[start..at]);
                start = at + 1;
            }
        }
        cells.push(&line[start..]);
        cells
    }
}

/// Says whether two cells could be values of one column.
fn are_alike(upper: &str, lower: &str) -> bool {
    let is_value = |cell: &str| !cell.is_empty() && !cell.contains('"');
    let has_digit = |cell: &str| cell.contains(|c: char| c.is_ascii_digit());
    is_value(upper)
        && is_value(lower)
        && has_digit(upper) == has_digit(lower)
        && upper.contains(' ') == lower.contains(' ')
}

fn first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or_default()
}
