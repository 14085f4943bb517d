//! `reach audit`: every write that was sent or drafted, as text, JSON Lines or CSV.

use std::io::{self, Write};

use agent_reach::file::guard_cell;
use agent_reach::{AuditEntry, AuditFilter, Journal};
use serde_json::Value;

use crate::args::Audit;
use crate::exit::{self, Failure, Result};
use crate::output;

/// The columns of the CSV. Each is a field of an entry's JSON.
const CSV_COLUMNS: [&str; 15] = [
    "at",
    "run",
    "context",
    "worker",
    "tool",
    "args",
    "status",
    "result",
    "attempts",
    "duration_ms",
    "reasoning",
    "approved_by",
    "decided_by",
    "proposed_args",
    "agreed_by",
];
/// How much of a result or a reasoning the text shows.
const DETAIL_WIDTH: usize = 200;

pub(super) async fn audit(journal: &Journal, args: Audit, as_json: bool) -> Result {
    if args.csv && as_json {
        return Err(Failure::wrong_input("choose either --csv or --json"));
    }
    let mut filter = AuditFilter::default();
    filter.run = args.run;
    filter.worker = args.worker;
    filter.tool = args.tool;
    filter.status = args.status;
    filter.context = args.context;
    filter.since = args.since.map(|moment| moment.in_zone(chrono::Local));
    filter.until = args.until.map(|moment| moment.in_zone(chrono::Local));
    let entries = journal.audit(filter).await?;

    if args.csv {
        write_csv(&entries)?;
    } else if as_json {
        output::json_lines(&entries)?;
    } else if entries.is_empty() {
        output::line("No writes.")?;
    } else {
        entries.iter().try_for_each(show)?;
    }
    Ok(exit::OK)
}

fn show(entry: &AuditEntry) -> io::Result<()> {
    let at = output::local_time(entry.at);
    let call = output::call(&entry.tool, &entry.args);
    output::line(format!("{at}  {:8}  {call}", entry.status))?;

    let mut origin = format!(
        "  {} in {}, {} ms",
        entry.worker, entry.run, entry.duration_ms
    );
    if !entry.agreed_by.is_empty() {
        let names = entry.agreed_by.join(" and ");
        origin += &format!(", approved by {}", output::one_line(&names));
    }
    if let Some(name) = &entry.decided_by {
        origin += &format!(", decided by {}", output::one_line(name));
    }
    output::line(origin)?;

    if !entry.result.is_null() {
        let result = output::short(&entry.result.to_string(), DETAIL_WIDTH);
        output::line(format!("  result: {result}"))?;
    }
    if !entry.reasoning.is_empty() {
        let reasoning = output::short(&entry.reasoning, DETAIL_WIDTH);
        output::line(format!("  reasoning: {reasoning}"))?;
    }
    Ok(())
}

fn write_csv(entries: &[AuditEntry]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    // Without this mark Excel reads Chinese text in the local code page.
    out.write_all("\u{feff}".as_bytes())?;
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(CSV_COLUMNS)?;
    for entry in entries {
        let entry = serde_json::to_value(entry)?;
        writer.write_record(CSV_COLUMNS.map(|column| cell(&entry[column])))?;
    }
    writer.flush()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => guard_cell(text).into_owned(),
        other => other.to_string(),
    }
}
