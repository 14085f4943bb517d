//! Results go to standard output and everything else to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::SystemTime;

use agent_reach::{InboxItem, ItemKind, Outcome, Status};
use console::{Style, style};
use serde::Serialize;
use serde_json::Value;

pub(crate) fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

pub(crate) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub(crate) fn json(value: &impl Serialize) -> io::Result<()> {
    line(serde_json::to_string(value)?)
}

/// Customers, models and tools write what we show, so none of it may steer the terminal or reorder what is read.
pub(crate) fn plain(text: &str) -> String {
    let steers = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n").replace(steers, "\u{fffd}")
}

pub(crate) fn one_line(text: &str) -> String {
    plain(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(crate) fn short(text: &str, columns: usize) -> String {
    console::truncate_str(&one_line(text), columns, "…").into_owned()
}

pub(crate) fn call(tool: &str, args: &Value) -> String {
    plain(&format!("{} {args}", one_line(tool)))
}

pub(crate) fn local_time(at: SystemTime) -> impl Display {
    chrono::DateTime::<chrono::Local>::from(at).format("%Y-%m-%d %H:%M:%S")
}

pub(crate) fn status_style(status: Status) -> Style {
    match status {
        Status::Done => Style::new().green(),
        Status::Failed | Status::Incomplete => Style::new().red(),
        Status::Waiting | Status::Escalated | Status::NeedsInput => Style::new().yellow(),
        Status::Running => Style::new().cyan(),
        _ => Style::new().dim(),
    }
}

pub(crate) fn status(status: Status) -> impl Display {
    status_style(status).apply_to(format!("{status:11}"))
}

/// An indented line with a label, unless its text is empty.
pub(crate) fn field(name: &str, text: &str) -> io::Result<()> {
    let text = plain(text.trim()).replace('\n', "\n           ");
    if text.is_empty() {
        Ok(())
    } else {
        line(format_args!(
            "  {} {text}",
            style(format!("{name:8}")).dim()
        ))
    }
}

/// A green tick or a red cross.
pub(crate) fn mark(is_ok: bool) -> console::StyledObject<&'static str> {
    if is_ok {
        style("✓").green()
    } else {
        style("✗").red()
    }
}

pub(crate) fn percent(rate: Option<f64>) -> String {
    rate.map_or("-".into(), |rate| format!("{:.1}%", rate * 100.0))
}

/// The answer, then the writes made and what waits.
pub(crate) fn outcome(outcome: &Outcome, as_json: bool) -> io::Result<()> {
    if as_json {
        return json(outcome);
    }
    if let Some(answer) = &outcome.answer {
        line(plain(answer))?;
    }
    if !outcome.actions.is_empty() {
        line(format_args!("\n{}", style("Writes made:").bold()))?;
    }
    for action in &outcome.actions {
        line(format_args!(
            "  {} {}",
            style("✓").green(),
            call(&action.tool, &action.args)
        ))?;
    }
    for item in &outcome.pending {
        line("")?;
        inbox_item(item, false)?;
    }
    if let Some(error) = outcome
        .error
        .as_ref()
        .filter(|_| outcome.pending.is_empty())
    {
        note(format_args!(
            "\n{} {}",
            style("error:").red().bold().for_stderr(),
            plain(error)
        ));
    }
    let Outcome {
        run, status, usage, ..
    } = outcome;
    let reason = outcome
        .reason
        .as_ref()
        .map(|reason| format!(" ({reason})"))
        .unwrap_or_default();
    let cost = usage
        .cost
        .map(|cost| format!(", cost {cost:.4}"))
        .unwrap_or_default();
    let resumable = matches!(
        outcome.reason.as_deref(),
        Some("interrupted" | "model_failed" | "store_failed" | "panicked" | "unknown_worker")
    );
    let next = if resumable { "resume" } else { "trace" };
    note(
        style(format!(
            "\n{status}{reason} · {} tokens{cost} · reach {next} {run}",
            usage.tokens()
        ))
        .dim()
        .for_stderr(),
    );
    Ok(())
}

/// One of many outcomes.
pub(crate) fn outcome_line(outcome: &Outcome, as_json: bool) -> io::Result<()> {
    if as_json {
        return json(outcome);
    }
    let writes: String = outcome
        .actions
        .iter()
        .map(|action| format!("  [{}]", call(&action.tool, &action.args)))
        .collect();
    let error = outcome
        .error
        .as_ref()
        .map(|error| format!("  ({})", one_line(error)))
        .unwrap_or_default();
    line(format_args!(
        "{}  {}  {}{writes}{error}",
        outcome.run,
        status(outcome.status),
        one_line(outcome.answer.as_deref().unwrap_or(""))
    ))
}

/// `whole` adds what a person needs who has not seen the run.
pub(crate) fn inbox_item(item: &InboxItem, whole: bool) -> io::Result<()> {
    let id = &item.id;
    line(format_args!(
        "{} {id}",
        style(format!("{} from {}:", item.kind, item.worker))
            .yellow()
            .bold()
    ))?;
    if let Some((tool, args)) = item
        .tool
        .as_ref()
        .zip(item.args.as_ref())
        .filter(|_| item.kind != ItemKind::Escalation)
    {
        field("call", &call(tool, args))?;
    }
    field("why", &one_line(&item.why))?;
    if whole {
        field("request", &short(&item.input, 500))?;
        field(
            "context",
            &plain(&Value::from(item.context.clone()).to_string()),
        )?;
        for tried in &item.tried {
            field(
                "tried",
                &format!(
                    "{} → {}",
                    call(&tried.tool, &tried.args),
                    short(tried.excerpt.as_deref().unwrap_or(""), 160)
                ),
            )?;
        }
        field("opened", &local_time(item.opened_at).to_string())?;
    }
    if let Some(at) = item.expires_at {
        field("expires", &local_time(at).to_string())?;
    }
    field(
        "next",
        &match item.kind {
            ItemKind::Approval => {
                format!("reach approve {id}   or   reach reject {id} --reason TEXT")
            }
            ItemKind::UnknownOutcome => format!("reach resolve {id} --as happened|not-happened"),
            _ => format!("reach resolve {id} --answer TEXT"),
        },
    )
}
