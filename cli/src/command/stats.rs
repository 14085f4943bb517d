//! `reach stats`: the store's figures as three tables, by period, by worker and by tool.

use std::io;

use agent_reach::desk::Span;
use agent_reach::stats::{CallFigures, Durations, Figures, Filter, Stats};
use agent_reach::{Journal, Topology};
use chrono_tz::Tz;
use console::style;

use super::quality;
use crate::args;
use crate::exit::{self, Result};
use crate::output::{self, percent};

/// The headings of the cells that [`figures_row`] gives after the name.
const FIGURES_COLUMNS: [&str; 13] = [
    "count",
    "success",
    "p50",
    "p95",
    "bad args",
    "denied",
    "failed",
    "retried",
    "needed a person",
    "tokens/task",
    "cost/task",
    "iterations",
    "slowest tool",
];
/// The headings of the cells that [`tool_row`] gives after the name.
const TOOL_COLUMNS: [&str; 9] = [
    "calls",
    "p50",
    "p95",
    "max",
    "bad args",
    "denied",
    "failed",
    "retried",
    "needed a person",
];

type Row = Vec<String>;

pub(super) async fn stats(
    journal: &Journal,
    topology: &Topology,
    args: args::Stats,
    as_json: bool,
) -> Result {
    // The topology has checked the name.
    let zone: Tz = topology.timezone().parse().unwrap_or_default();
    let mut filter = Filter::default();
    filter.since = args.since.map(|moment| moment.in_zone(zone));
    filter.until = args.until.map(|moment| moment.in_zone(zone));
    filter.period = args.period;
    if args.conversations {
        let mut span = Span::default();
        span.since = filter.since;
        span.until = filter.until;
        return quality::conversations(journal, span, as_json).await;
    }
    output::json_or(as_json, &journal.stats(filter).await?, show)?;
    Ok(exit::OK)
}

fn show(stats: &Stats) -> io::Result<()> {
    if stats.total.count == 0 {
        return output::line("No runs.");
    }
    let periods = stats
        .periods
        .iter()
        .map(|(name, figures)| figures_row(name, figures));
    let total = figures_row("all", &stats.total);
    let title = format!("runs ({})", stats.timezone);
    show_table(&title, &FIGURES_COLUMNS, periods.chain([total]).collect())?;

    let workers = stats
        .workers
        .iter()
        .map(|(name, figures)| figures_row(name, figures));
    show_table("worker", &FIGURES_COLUMNS, workers.collect())?;

    let tools = stats
        .tools
        .iter()
        .map(|(name, calls)| tool_row(name, calls));
    show_table("tool", &TOOL_COLUMNS, tools.collect())
}

fn figures_row(name: &str, figures: &Figures) -> Row {
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
    let mut row = vec![
        name.to_owned(),
        figures.count.to_string(),
        percent(figures.success_rate),
        duration(&figures.duration, figures.duration.p50_ms),
        duration(&figures.duration, figures.duration.p95_ms),
    ];
    row.extend(rate_cells(&figures.calls));
    row.extend([
        figures.interventions.to_string(),
        or_dash(figures.tokens_per_task.map(|tokens| format!("{tokens:.0}"))),
        or_dash(figures.cost_per_task.map(|cost| format!("{cost:.4}"))),
        or_dash(figures.iterations_per_task.map(|mean| format!("{mean:.1}"))),
        or_dash(figures.slowest_tool.clone()),
    ]);
    row
}

fn tool_row(name: &str, calls: &CallFigures) -> Row {
    let mut row = vec![
        name.to_owned(),
        calls.count.to_string(),
        duration(&calls.duration, calls.duration.p50_ms),
        duration(&calls.duration, calls.duration.p95_ms),
        duration(&calls.duration, calls.duration.max_ms),
    ];
    row.extend(rate_cells(calls));
    row.push(calls.interventions.to_string());
    row
}

fn rate_cells(calls: &CallFigures) -> [String; 4] {
    [
        percent(calls.argument_error_rate),
        percent(calls.denial_rate),
        percent(calls.failure_rate),
        percent(calls.retry_rate),
    ]
}

/// Shows one of these durations, unless nothing was timed.
fn duration(of: &Durations, ms: u64) -> String {
    if of.count == 0 {
        "-".into()
    } else if ms < 1000 {
        format!("{ms} ms")
    } else {
        format!("{:.1} s", ms as f64 / 1000.0)
    }
}

/// Shows rows under a header, whose first cell is `title`. Without rows there is no header.
fn show_table(title: &str, columns: &[&str], rows: Vec<Row>) -> io::Result<()> {
    let mut header = vec![title.to_owned()];
    header.extend(columns.iter().map(ToString::to_string));
    let mut widths: Vec<usize> = header.iter().map(String::len).collect();
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.len().max(*width);
        }
    }

    if !rows.is_empty() {
        output::line(style(align(&header, &widths)).bold())?;
    }
    for row in &rows {
        output::line(align(row, &widths))?;
    }
    output::line("")
}

/// Aligns a row's name to the left, and its figures to the right.
fn align(row: &[String], widths: &[usize]) -> String {
    let mut line = format!("{:width$}", row[0], width = widths[0]);
    for (cell, width) in row.iter().zip(widths).skip(1) {
        line += &format!("  {cell:>width$}");
    }
    line
}
