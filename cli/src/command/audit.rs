use std::io::{self, Write};

use agent_reach::file::guard_cell;
use agent_reach::{AuditEntry, AuditFilter, Journal};
use serde_json::Value;

use crate::args::Audit;
use crate::exit::{self, Failure, Result};
use crate::output;

const COLUMNS: [&str; 14] = [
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
];

pub(super) async fn audit(journal: &Journal, args: Audit, as_json: bool) -> Result {
    if args.csv && as_json {
        return Err(Failure::wrong_input("choose either --csv or --json"));
    }
    let mut filter = AuditFilter::default();
    (filter.run, filter.worker, filter.tool, filter.status) =
        (args.run, args.worker, args.tool, args.status);
    (filter.context, filter.since, filter.until) = (args.context, args.since, args.until);
    let entries = journal.audit(filter).await?;
    if args.csv {
        csv(&entries)?;
    } else if as_json {
        entries.iter().try_for_each(output::json)?;
    } else if entries.is_empty() {
        output::line("No writes.")?;
    } else {
        entries.iter().try_for_each(show)?;
    }
    Ok(exit::OK)
}

fn show(entry: &AuditEntry) -> io::Result<()> {
    let by = [
        ("approved", &entry.approved_by),
        ("decided", &entry.decided_by),
    ];
    let by: String = by
        .iter()
        .filter_map(|(how, who)| Some(format!(", {how} by {}", output::one_line(who.as_ref()?))))
        .collect();
    output::line(format_args!(
        "{}  {:8}  {}",
        output::local_time(entry.at),
        entry.status,
        output::call(&entry.tool, &entry.args)
    ))?;
    output::line(format_args!(
        "  {} in {}, {} ms{by}",
        entry.worker, entry.run, entry.duration_ms
    ))?;
    let result = Some(&entry.result)
        .filter(|result| !result.is_null())
        .map(Value::to_string)
        .unwrap_or_default();
    let details = [("result", &result), ("reasoning", &entry.reasoning)]
        .into_iter()
        .filter(|(_, text)| !text.is_empty());
    details.into_iter().try_for_each(|(name, text)| {
        output::line(format_args!("  {name}: {}", output::short(text, 200)))
    })
}

fn csv(entries: &[AuditEntry]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    // Without this mark Excel reads Chinese text in the local code page.
    out.write_all("\u{feff}".as_bytes())?;
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(COLUMNS)?;
    for entry in entries {
        let entry = serde_json::to_value(entry)?;
        writer.write_record(COLUMNS.map(|column| cell(&entry[column])))?;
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
