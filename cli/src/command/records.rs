//! The commands that only read or tidy the journal.

use agent_reach::{Erased, Event, Journal, RunFilter};
use console::style;
use serde_json::{Value, json};

use crate::args::Runs;
use crate::exit::{self, Result};
use crate::output;

pub(super) async fn inbox(journal: &Journal, as_json: bool) -> Result {
    let items = journal.inbox(Default::default()).await?;
    if as_json {
        output::json(&items)?;
        return Ok(exit::OK);
    }
    if items.is_empty() {
        output::line("Nothing waits for a person.")?;
    }
    for item in &items {
        output::inbox_item(item, true)?;
        output::line("")?;
    }
    Ok(exit::OK)
}

pub(super) async fn runs(journal: &Journal, args: Runs, as_json: bool) -> Result {
    let mut filter = RunFilter::default();
    (
        filter.status,
        filter.conversation,
        filter.before,
        filter.limit,
    ) = (
        args.status,
        args.conversation,
        args.before,
        Some(args.limit),
    );
    (filter.search, filter.context) = (args.search, args.context);
    let runs = journal.runs(filter).await?;
    if as_json {
        output::json(&runs)?;
    } else if runs.is_empty() {
        output::line("No runs.")?;
    } else {
        for run in &runs {
            let input = output::short(run.input.as_deref().unwrap_or(""), 60);
            output::line(format_args!(
                "{}  {}  {}  {input}",
                run.run,
                output::local_time(run.at),
                output::status(run.status)
            ))?;
        }
    }
    if let Some(last) = runs.last().filter(|_| runs.len() == args.limit as usize) {
        output::note(format_args!("For older ones, add --before {}", last.run));
    }
    Ok(exit::OK)
}

pub(super) async fn trace(journal: &Journal, run: &str, as_json: bool) -> Result {
    let events = journal.trace(run).await?;
    if as_json {
        events.iter().try_for_each(output::json)?;
        return Ok(exit::OK);
    }
    let tasks = journal.tasks(run).await?;
    let label = |event: &Event| {
        tasks
            .iter()
            .find(|task| Some(task.id) == event.task)
            .map(|task| format!("{}#{}", task.name, task.id))
    };
    let width = events
        .iter()
        .filter_map(label)
        .map(|label| label.len())
        .max()
        .unwrap_or(0);
    for event in &events {
        let since = event
            .at
            .duration_since(events[0].at)
            .unwrap_or_default()
            .as_secs_f64();
        let place = format!(
            "{:>3} {since:>7.2}s  {:width$}  {:7}",
            event.seq,
            label(event).unwrap_or_default(),
            event.phase.map_or("", agent_reach::Phase::as_str)
        );
        let row = format!(
            "{}  {:14}  {}",
            style(place).dim(),
            style(&event.kind).bold(),
            output::short(&gist(event), 200)
        );
        output::line(row.trim_end())?;
    }
    Ok(exit::OK)
}

/// The part of an event that a person reads first. `--json` has all of it.
fn gist(event: &Event) -> String {
    let data = &event.data;
    let text = |value: &Value| {
        value.as_str().map_or_else(
            || {
                if value.is_null() {
                    String::new()
                } else {
                    value.to_string()
                }
            },
            Into::into,
        )
    };
    let each = |list: &Value, show: &dyn Fn(&Value) -> String| {
        list.as_array()
            .into_iter()
            .flatten()
            .map(show)
            .collect::<Vec<_>>()
            .join("; ")
    };
    let parts = |parts: &[&Value]| {
        parts
            .iter()
            .map(|part| text(part))
            .collect::<Vec<_>>()
            .join(" ")
    };
    match event.kind.as_str() {
        _ if data.is_null() => "(erased)".into(),
        "run_accepted" => parts(&[&data["input"], &data["context"]]),
        "plan_revised" => {
            let node = |node: &Value| {
                format!(
                    "{}#{} {}",
                    text(&node["worker"]),
                    node["id"],
                    parts(&[
                        &node["ended"]["status"],
                        &node["ended"]["error"],
                        &node["text"]
                    ])
                    .trim()
                )
            };
            format!(
                "version {}: {}",
                data["version"],
                each(&data["added"], &node)
            )
        }
        "model_replied" => {
            let (reply, usage) = (&data["reply"], &data["reply"]["usage"]);
            let calls = each(&reply["calls"], &|call| {
                parts(&[&call["name"], &call["arguments"]])
            });
            format!(
                "{} {calls} ({} + {} tokens, {} ms)",
                text(&reply["text"]),
                usage["input_tokens"],
                usage["output_tokens"],
                data["duration_ms"]
            )
        }
        "call_checked" => {
            let (verdict, detail) = data["verdict"]
                .as_object()
                .and_then(|verdict| verdict.iter().next())
                .map_or(("", &Value::Null), |(name, detail)| (name, detail));
            format!(
                "call {} {verdict} {}",
                data["call"],
                parts(&[
                    &detail["args"],
                    &detail["cause"],
                    &detail["hold"]["why"],
                    &detail["task"]
                ])
            )
        }
        "call_finished" => format!(
            "call {} {} ({} ms)",
            data["call"],
            parts(&[&data["result"]["failure"], &data["result"]["value"]]),
            data["duration_ms"]
        ),
        "recalled" | "iterated" | "reflected" | "learned" => data.to_string(),
        "call_started" | "call_retried" | "call_unknown" => {
            format!("call {} {}", data["call"], text(&data["error"]))
        }
        _ => data
            .as_object()
            .map(|fields| parts(&fields.values().collect::<Vec<_>>()))
            .unwrap_or_default(),
    }
}

pub(super) fn count(what: &str, runs: u64, as_json: bool) -> Result {
    match as_json {
        true => output::json(&json!({what: runs}))?,
        false => output::line(format_args!(
            "{runs} {} {what}.",
            if runs == 1 { "run" } else { "runs" }
        ))?,
    }
    Ok(exit::OK)
}

pub(super) fn erased(erased: &Erased, as_json: bool) -> Result {
    let Erased {
        runs,
        memories,
        cards,
        ..
    } = erased;
    match as_json {
        true => output::json(erased)?,
        false if runs + memories + cards == 0 => {
            output::line("Nothing is stored with that context value.")?
        }
        false => output::line(format_args!(
            "Erased. Runs: {runs}. Memories: {memories}. Cards: {cards}."
        ))?,
    }
    Ok(exit::OK)
}
