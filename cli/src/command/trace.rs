//! `reach trace`: a run's events, one to a line.
//!
//! Each line has the part of its event that a person reads first. `--json` has all of it.

use std::io;

use agent_reach::{Event, Journal, Phase, Task};
use console::style;
use serde_json::Value;

use crate::exit::{self, Result};
use crate::output;

const SUMMARY_WIDTH: usize = 200;

pub(super) async fn trace(journal: &Journal, run: &str, as_json: bool) -> Result {
    let events = journal.trace(run).await?;
    if as_json {
        output::json_lines(&events)?;
    } else {
        show(&events, &journal.tasks(run).await?)?;
    }
    Ok(exit::OK)
}

fn show(events: &[Event], tasks: &[Task]) -> io::Result<()> {
    let labels: Vec<String> = events
        .iter()
        .map(|event| task_label(event, tasks))
        .collect();
    let width = labels.iter().map(String::len).max().unwrap_or(0);
    for (event, label) in events.iter().zip(labels) {
        let since_start = event.at.duration_since(events[0].at).unwrap_or_default();
        let seconds = since_start.as_secs_f64();
        let phase = event.phase.map_or("", Phase::as_str);
        let place = format!(
            "{:>3} {seconds:>7.2}s  {label:width$}  {phase:7}",
            event.seq
        );
        let kind = style(&event.kind).bold();
        let summary = output::short(&summarize(event), SUMMARY_WIDTH);
        let row = format!("{}  {kind:14}  {summary}", style(place).dim());
        output::line(row.trim_end())?;
    }
    Ok(())
}

/// The event's task, such as `desk#1`. It is empty for an event of the run as a whole.
fn task_label(event: &Event, tasks: &[Task]) -> String {
    match tasks.iter().find(|task| Some(task.id) == event.task) {
        Some(task) => format!("{}#{}", task.name, task.id),
        None => String::new(),
    }
}

/// An event's content in short. A field that is missing leaves spaces, which printing collapses.
fn summarize(event: &Event) -> String {
    let data = &event.data;
    if data.is_null() {
        return "(erased)".into();
    }
    match event.kind.as_str() {
        "run_accepted" => fields(data, &["input", "context"]),
        "plan_revised" => {
            let added = list(&data["added"], summarize_planned_task);
            format!("version {}: {added}", data["version"])
        }
        "model_replied" => summarize_reply(data),
        "fact_requested" => format!(
            "call {} looks up {} for call {}: {}",
            data["call"],
            text(&data["fact"]),
            data["for_call"],
            fields(data, &["tool", "args"])
        ),
        "call_checked" => format!(
            "call {} {}",
            data["call"],
            summarize_verdict(&data["verdict"])
        ),
        "call_finished" => {
            let result = fields(&data["result"], &["failure", "value"]);
            format!(
                "call {} {result} ({} ms)",
                data["call"], data["duration_ms"]
            )
        }
        "call_started" | "call_retried" | "call_unknown" => {
            format!("call {} {}", data["call"], text(&data["error"]))
        }
        "recalled" | "iterated" | "reflected" | "learned" => data.to_string(),
        _ => match data.as_object() {
            Some(object) => object.values().map(text).collect::<Vec<_>>().join(" "),
            None => String::new(),
        },
    }
}

fn summarize_planned_task(task: &Value) -> String {
    let ending = fields(&task["ended"], &["status", "error"]);
    let call = fields(&task["call"], &["tool", "args"]);
    // The text of a call that a Ralph task planned only repeats the call.
    let detail = if task["call"].is_null() {
        format!("{ending} {}", text(&task["text"]))
    } else {
        format!("{ending} {call} {}", text(&task["hypothesis"]["premise"]))
    };
    format!("{}#{} {}", text(&task["worker"]), task["id"], detail.trim())
}

fn summarize_reply(data: &Value) -> String {
    let reply = &data["reply"];
    let said = text(&reply["text"]);
    let calls = list(&reply["calls"], |call| fields(call, &["name", "arguments"]));
    let input_tokens = &reply["usage"]["input_tokens"];
    let output_tokens = &reply["usage"]["output_tokens"];
    let ms = &data["duration_ms"];
    format!("{said} {calls} ({input_tokens} + {output_tokens} tokens, {ms} ms)")
}

/// A verdict is an object with one key, which names it and holds its details.
fn summarize_verdict(verdict: &Value) -> String {
    let Some((name, details)) = verdict.as_object().and_then(|object| object.iter().next()) else {
        return String::new();
    };
    let args_and_cause = fields(details, &["args", "cause"]);
    let why_held = text(&details["hold"]["why"]);
    format!(
        "{name} {args_and_cause} {why_held} {}",
        text(&details["task"])
    )
}

/// The values of these fields, with spaces between them.
fn fields(object: &Value, names: &[&str]) -> String {
    let values: Vec<String> = names.iter().map(|name| text(&object[*name])).collect();
    values.join(" ")
}

/// Each item of an array as `show` gives it, with semicolons between them.
fn list(array: &Value, show: impl Fn(&Value) -> String) -> String {
    match array.as_array() {
        Some(items) => items.iter().map(show).collect::<Vec<_>>().join("; "),
        None => String::new(),
    }
}

fn text(value: &Value) -> String {
    if value.is_null() {
        String::new()
    } else {
        output::unquoted(value)
    }
}
