use std::io;

use agent_reach::Journal;
use agent_reach::stats::{CallFigures, Figures, Filter};
use console::style;

use crate::args::Stats;
use crate::exit::{self, Result};
use crate::output::{self, percent};

const COLUMNS: [&str; 12] = [
    "count",
    "success",
    "p50",
    "p95",
    "bad args",
    "denied",
    "failed",
    "retried",
    "people",
    "tokens/task",
    "cost/task",
    "slowest tool",
];
const TOOL_COLUMNS: [&str; 9] = [
    "calls", "p50", "p95", "max", "bad args", "denied", "failed", "retried", "people",
];

pub(super) async fn stats(journal: &Journal, args: Stats, as_json: bool) -> Result {
    let mut filter = Filter::default();
    (filter.since, filter.until, filter.period) = (args.since, args.until, args.period);
    let stats = journal.stats(filter).await?;
    if as_json {
        output::json(&stats)?;
    } else if stats.total.count == 0 {
        output::line("No runs.")?;
    } else {
        let periods = stats
            .periods
            .iter()
            .map(|(name, figures)| row(name, figures));
        table("runs", &COLUMNS, periods.chain([row("all", &stats.total)]))?;
        table(
            "worker",
            &COLUMNS,
            stats
                .workers
                .iter()
                .map(|(name, figures)| row(name, figures)),
        )?;
        table(
            "tool",
            &TOOL_COLUMNS,
            stats
                .tools
                .iter()
                .map(|(name, calls)| tool_row(name, calls)),
        )?;
    }
    Ok(exit::OK)
}

fn time(ms: u64) -> String {
    if ms < 1000 {
        format!("{ms} ms")
    } else {
        format!("{:.1} s", ms as f64 / 1000.0)
    }
}

fn rates(calls: &CallFigures) -> [String; 4] {
    [
        calls.argument_error_rate,
        calls.denial_rate,
        calls.failure_rate,
        calls.retry_rate,
    ]
    .map(percent)
}

fn row(name: &str, figures: &Figures) -> Vec<String> {
    let start = [
        name.into(),
        figures.count.to_string(),
        percent(figures.success_rate),
        time(figures.duration.p50_ms),
        time(figures.duration.p95_ms),
    ];
    let end = [
        Some(figures.interventions.to_string()),
        figures.tokens_per_task.map(|tokens| format!("{tokens:.0}")),
        figures.cost_per_task.map(|cost| format!("{cost:.4}")),
        figures.slowest_tool.clone(),
    ];
    start
        .into_iter()
        .chain(rates(&figures.calls))
        .chain(end.map(|cell| cell.unwrap_or("-".into())))
        .collect()
}

fn tool_row(name: &str, calls: &CallFigures) -> Vec<String> {
    let times = [
        calls.duration.p50_ms,
        calls.duration.p95_ms,
        calls.duration.max_ms,
    ]
    .map(time);
    [name.into(), calls.count.to_string()]
        .into_iter()
        .chain(times)
        .chain(rates(calls))
        .chain([calls.interventions.to_string()])
        .collect()
}

fn table(title: &str, columns: &[&str], rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let header = [title]
        .iter()
        .chain(columns)
        .map(ToString::to_string)
        .collect();
    let rows: Vec<Vec<String>> = [header].into_iter().chain(rows).collect();
    let widths = Vec::from_iter(
        (0..=columns.len())
            .map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0)),
    );
    for (index, row) in rows.iter().enumerate().filter(|_| rows.len() > 1) {
        let cells = row
            .iter()
            .zip(&widths)
            .skip(1)
            .map(|(cell, width)| format!("  {cell:>width$}"));
        let line = format!("{:1$}", row[0], widths[0]) + &String::from_iter(cells);
        output::line(if index == 0 {
            style(line).bold()
        } else {
            style(line)
        })?;
    }
    output::line("")
}
