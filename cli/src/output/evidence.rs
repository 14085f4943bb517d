//! Shows what goes with an answer: its tables and charts, and the evidence that it rests on.

use std::io;

use agent_reach::{Evidence, Exhibit, Outcome, Standing};
use console::{Alignment, measure_text_width, pad_str, style};
use serde_json::Value;

use super::print::line;
use super::text::{call, short, unquoted};

/// A terminal shows this many rows of an exhibit. The files have all of them.
const MOST_ROWS: usize = 30;
const CELL_COLUMNS: usize = 40;
const LINE_COLUMNS: usize = 500;

pub(super) fn show(outcome: &Outcome) -> io::Result<()> {
    for exhibit in &outcome.exhibits {
        line("")?;
        table(exhibit)?;
    }
    if !outcome.exhibits.is_empty() {
        let hint = format!(
            "To save with any chart: reach show {} --save FOLDER",
            outcome.run
        );
        line(style(hint).dim())?;
    }
    if !outcome.evidence.is_empty() {
        line(format!("\n{}", style("Evidence:").bold()))?;
    }
    outcome.evidence.iter().try_for_each(evidence)
}

fn table(exhibit: &Exhibit) -> io::Result<()> {
    let header = exhibit.columns.iter().map(|name| short(name, CELL_COLUMNS));
    let mut lines = vec![header.collect::<Vec<_>>()];
    for row in exhibit.rows.iter().take(MOST_ROWS) {
        lines.push(
            row.iter()
                .map(|cell| short(&unquoted(cell), CELL_COLUMNS))
                .collect(),
        );
    }
    let mut texts = vec![String::new(); lines.len()];
    for column in 0..exhibit.columns.len() {
        let widths = lines.iter().map(|cells| measure_text_width(&cells[column]));
        let width = widths.max().unwrap_or(0);
        let is_numeric = exhibit
            .rows
            .iter()
            .any(|row| matches!(row[column], Value::Number(_)));
        let alignment = if is_numeric {
            Alignment::Right
        } else {
            Alignment::Left
        };
        for (text, cells) in texts.iter_mut().zip(&lines) {
            *text += &format!("  {}", pad_str(&cells[column], width, alignment, None));
        }
    }
    line(style(texts[0].trim_end()).bold())?;
    for text in &texts[1..] {
        line(text.trim_end())?;
    }
    if exhibit.rows.len() > MOST_ROWS {
        line(format!(
            "  … and {} more rows",
            exhibit.rows.len() - MOST_ROWS
        ))?;
    }
    Ok(())
}

fn evidence(evidence: &Evidence) -> io::Result<()> {
    let label = match evidence.standing {
        Some(standing @ Standing::Accepted) => style(standing.to_string()).green(),
        Some(standing @ Standing::Rejected) => style(standing.to_string()).red(),
        Some(standing) => style(standing.to_string()).yellow(),
        None => style("quoted".to_owned()),
    };
    let premise = short(evidence.premise.as_deref().unwrap_or(""), LINE_COLUMNS);
    line(format!("  {label}: {premise}").trim_end())?;
    if let (Some(tool), Some(args)) = (&evidence.tool, &evidence.args) {
        line(format!(
            "    {}",
            style(short(&call(tool, args), LINE_COLUMNS)).dim()
        ))?;
    }
    for quoted in evidence.quote.iter().flat_map(|quote| quote.lines()) {
        line(format!("    > {}", short(quoted, LINE_COLUMNS)))?;
    }
    Ok(())
}
