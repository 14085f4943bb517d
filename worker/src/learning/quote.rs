//! Finds a model's quote in one result.
//!
//! A quote of rows is replaced by the rows themselves, whole and under their column names. What is
//! kept and shown is then the tool's own text, and can be read without the rest of the result.

use reach_shared::{json, text};
use serde_json::Value;

use crate::tool::tabular::{self, Table};

/// A shorter quote is found anywhere by chance, so it counts only if it is a whole value.
const LEAST_CHARS: usize = 4;

/// How much of a quote is kept.
const KEPT_CHARS: usize = 1000;

/// A longer row is prose, of which only the quoted words are kept.
const LONGEST_ROW: usize = 400;

/// A quote of rows may leave some out, and is looked for in at most this many pieces.
const MOST_PIECES: usize = 40;

/// What to keep of a quote, if the result has it.
pub(super) fn find(result: &Value, quote: &str) -> Option<String> {
    let quote = text::head(quote.trim(), KEPT_CHARS);
    let pieces = pieces(quote);
    let wanted = normalised(quote);
    for table in Table::all_in(result) {
        if let Some(rows) = rows_with(&table, &pieces) {
            return Some(rows);
        }
        // The name of a column shows nothing by itself, so it stands for the rows under it.
        if has(&normalised(&table.header()), std::iter::empty(), &wanted) {
            return Some(kept_of(&table.text()));
        }
    }
    let has_it = |text: &str| has(&normalised(text), json::leaves(result), &wanted);
    if has_it(&json::text(result)) || has_it(&tabular::text_of(result)) {
        Some(quote.to_owned())
    } else {
        None
    }
}

/// The parts of a quote that may each be of another row, [`normalised`].
fn pieces(quote: &str) -> Vec<String> {
    let lines = normalised(&quote.replace(['\n', '…'], ";").replace("\\n", ";"));
    let lines = lines.replace("...", ";").replace("},{", ";");
    let pieces = lines.split(';').take(MOST_PIECES);
    pieces
        .map(|piece| piece.trim_matches(['[', ']']).to_owned())
        .collect()
}

/// The header and the rows that any of the pieces is in, or has whole.
fn rows_with(table: &Table<'_>, pieces: &[String]) -> Option<String> {
    let mut lines = Vec::new();
    for (record, line) in table.rows().filter(|(_, line)| line.len() <= LONGEST_ROW) {
        let as_line = normalised(&line);
        let as_json = normalised(&json::write(&record.clone().into()));
        let is_quoted = pieces.iter().any(|piece| {
            // In JSON the name of a column is in every row, so it must come with a value.
            has(&as_line, record.values(), piece)
                || (piece.contains(':') && has(&as_json, record.values(), piece))
                || (as_line.contains('|') && whole_matches(piece, &as_line).next().is_some())
        });
        if is_quoted {
            lines.push(line);
        }
    }
    if lines.is_empty() {
        return None;
    }
    let rows = format!("{}\n{}", table.header(), lines.join("\n"));
    Some(kept_of(&rows))
}

fn kept_of(rows: &str) -> String {
    tabular::whole_lines(rows, KEPT_CHARS).trim_end().to_owned()
}

/// Whether a text, which is made of these values, has a quote. Both are [`normalised`].
fn has<'a>(text: &str, mut values: impl Iterator<Item = &'a Value>, quote: &str) -> bool {
    match quote.chars().count() {
        0 => false,
        _ if text == quote => true,
        1..LEAST_CHARS => values.any(|value| normalised(&json::text(value)) == quote),
        _ => whole_matches(text, quote).next().is_some(),
    }
}

/// Where a text has `part`, other than by cutting a number in two: "1000" is not in "31000".
pub(super) fn whole_matches<'a>(text: &'a str, part: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_digit = |c: char| c.is_ascii_digit();
    text.match_indices(part)
        .map(|(at, _)| at)
        .filter(move |&at| {
            let before = &text[..at];
            let after = &text[at + part.len()..];
            let cuts_start = before
                .strip_suffix('.')
                .unwrap_or(before)
                .ends_with(is_digit);
            let cuts_end = after
                .strip_prefix('.')
                .unwrap_or(after)
                .starts_with(is_digit);
            !((part.starts_with(is_digit) && cuts_start) || (part.ends_with(is_digit) && cuts_end))
        })
}

/// A text without the case, spaces and quotation marks that models vary when they copy. Two numbers
/// stay apart.
fn normalised(text: &str) -> String {
    let mut plain = String::new();
    let mut has_gap = false;
    for c in text.chars() {
        if c.is_whitespace() || matches!(c, '"' | '\'' | '\\') {
            has_gap = true;
            continue;
        }
        if has_gap && c.is_ascii_digit() && plain.ends_with(|last: char| last.is_ascii_digit()) {
            plain.push(' ');
        }
        has_gap = false;
        plain.extend(c.to_lowercase());
    }
    plain
}
