//! Turns values into text that is fit for a terminal.
//!
//! Customers, models and tools write much of what is shown. Whatever they wrote passes [`plain`]
//! on its way, alone or as part of [`one_line`], [`short`] or [`call`].

use std::fmt::Display;
use std::time::SystemTime;

use agent_reach::Status;
use chrono::{DateTime, Local};
use console::{Style, StyledObject, style};
use serde_json::Value;

/// Replaces each character that could steer the terminal, or reorder what is read.
pub(crate) fn plain(text: &str) -> String {
    text.replace("\r\n", "\n").replace(is_unsafe, "\u{fffd}")
}

fn is_unsafe(c: char) -> bool {
    let steers_terminal = c.is_control() && c != '\n' && c != '\t';
    let changes_direction = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    steers_terminal || changes_direction
}

/// Plain text with one space for each stretch of whitespace.
pub(crate) fn one_line(text: &str) -> String {
    plain(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// One line, cut to so many columns.
pub(crate) fn short(text: &str, columns: usize) -> String {
    console::truncate_str(&one_line(text), columns, "…").into_owned()
}

/// A tool's name and its arguments.
pub(crate) fn call(tool: &str, args: &Value) -> String {
    plain(&format!("{} {args}", one_line(tool)))
}

/// A string as it is, and any other value as JSON. The result is not yet plain.
pub(crate) fn unquoted(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub(crate) fn local_time(at: SystemTime) -> impl Display {
    DateTime::<Local>::from(at).format("%Y-%m-%d %H:%M:%S")
}

/// The colour that a status is shown in.
pub(crate) fn status_style(status: Status) -> Style {
    match status {
        Status::Done => Style::new().green(),
        Status::Failed | Status::Incomplete => Style::new().red(),
        Status::Waiting | Status::Escalated | Status::NeedsInput => Style::new().yellow(),
        Status::Running => Style::new().cyan(),
        _ => Style::new().dim(),
    }
}

/// A status in its colour, padded to the longest so that it makes a column.
pub(crate) fn status(status: Status) -> impl Display {
    status_style(status).apply_to(format!("{status:11}"))
}

/// A green tick or a red cross.
pub(crate) fn mark(is_ok: bool) -> StyledObject<&'static str> {
    if is_ok {
        style("✓").green()
    } else {
        style("✗").red()
    }
}

/// A rate from 0 to 1 as a percentage, or a dash if there is none.
pub(crate) fn percent(rate: Option<f64>) -> String {
    match rate {
        // Rounding must not make "never" of a rare failure, or "always" of a near miss.
        Some(rate) if rate > 0.0 && rate < 0.001 => "<0.1%".into(),
        Some(rate) if rate > 0.999 && rate < 1.0 => ">99.9%".into(),
        Some(rate) => format!("{:.1}%", rate * 100.0),
        None => "-".into(),
    }
}

/// What follows a count of tokens. It is empty for a model that has no price.
pub(crate) fn cost_suffix(cost: Option<f64>) -> String {
    match cost {
        Some(cost) => format!(", cost {cost:.4}"),
        None => String::new(),
    }
}

/// A message with `error:` before it, coloured for standard error.
pub(crate) fn error_text(message: &str) -> String {
    let label = style("error:").red().bold().for_stderr();
    format!("{label} {}", plain(message))
}
