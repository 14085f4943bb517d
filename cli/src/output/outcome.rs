//! Shows outcomes and inbox items to a person, each with the command to type next.

use std::io;

use agent_reach::{Approver, InboxItem, ItemKind, Outcome};
use console::style;
use serde_json::Value;

use super::evidence;
use super::print::{field, line, note};
use super::text::{
    call, cost_suffix, error_text, local_time, mark, one_line, plain, short, status,
};

/// The reasons for stopping after which `reach resume` can carry a run on.
const RESUMABLE_REASONS: [&str; 5] = [
    "interrupted",
    "model_failed",
    "store_failed",
    "panicked",
    "unknown_worker",
];
const REQUEST_COLUMNS: usize = 500;
const EXCERPT_COLUMNS: usize = 160;

/// Shows the answer and its sources, then the writes made and what waits.
pub(crate) fn outcome(outcome: &Outcome) -> io::Result<()> {
    if let Some(answer) = &outcome.answer
        && !answer.is_empty()
    {
        line(plain(answer))?;
    }
    evidence::show(outcome)?;
    if !outcome.sources.is_empty() {
        line(format!("\n{}", style("Sources:").bold()))?;
    }
    for source in &outcome.sources {
        let place = source.url.as_ref().unwrap_or(&source.source);
        line(format!(
            "  {}  {}",
            one_line(&source.title),
            one_line(place)
        ))?;
    }
    if !outcome.actions.is_empty() {
        line(format!("\n{}", style("Writes made:").bold()))?;
    }
    for action in &outcome.actions {
        line(format!(
            "  {} {}",
            mark(true),
            call(&action.tool, &action.args)
        ))?;
    }
    for item in &outcome.pending {
        line("")?;
        item_heading(item)?;
        item_next_steps(item)?;
    }
    // An inbox item has said what went wrong already.
    if outcome.pending.is_empty()
        && let Some(error) = &outcome.error
    {
        note(format!("\n{}", error_text(error)));
    }
    note(style(footer(outcome)).dim().for_stderr());
    Ok(())
}

/// How the run ended, what it used, and the command that carries it on or looks into it.
fn footer(outcome: &Outcome) -> String {
    let mut ending = outcome.status.to_string();
    let mut command = "trace";
    if let Some(reason) = &outcome.reason {
        ending += &format!(" ({reason})");
        if RESUMABLE_REASONS.contains(&reason.as_str()) {
            command = "resume";
        }
    }
    let tokens = outcome.usage.tokens();
    let cost = cost_suffix(outcome.usage.cost);
    format!(
        "\n{ending} · {tokens} tokens{cost} · reach {command} {}",
        outcome.run
    )
}

/// Shows one of many outcomes, on one line.
pub(crate) fn outcome_line(outcome: &Outcome) -> io::Result<()> {
    let answer = one_line(outcome.answer.as_deref().unwrap_or(""));
    let mut text = format!("{}  {}  {answer}", outcome.run, status(outcome.status));
    for action in &outcome.actions {
        text += &format!("  [{}]", call(&action.tool, &action.args));
    }
    if let Some(error) = &outcome.error {
        text += &format!("  ({})", one_line(error));
    }
    line(text)
}

/// Shows an item with all that a person needs who has not seen its run.
pub(crate) fn inbox_item(item: &InboxItem) -> io::Result<()> {
    item_heading(item)?;
    field("request", &short(&item.input, REQUEST_COLUMNS))?;
    for message in &item.later_messages {
        field("then", &short(message, REQUEST_COLUMNS))?;
    }
    field("context", &Value::from(item.context.clone()).to_string())?;
    for tried in &item.tried {
        let result = short(tried.excerpt.as_deref().unwrap_or(""), EXCERPT_COLUMNS);
        field(
            "tried",
            &format!("{} → {result}", call(&tried.tool, &tried.args)),
        )?;
    }
    field("opened", &local_time(item.opened_at).to_string())?;
    item_next_steps(item)?;
    line("")
}

/// Shows what waits, and why.
fn item_heading(item: &InboxItem) -> io::Result<()> {
    let title = style(match &item.undelivered {
        Some(message) => format!("{} to {}:", item.kind, message.to),
        None => format!("{} from {}:", item.kind, item.worker),
    });
    line(format!("{} {}", title.yellow().bold(), item.id))?;
    if item.kind != ItemKind::Escalation
        && let Some(tool) = &item.tool
        && let Some(args) = &item.args
    {
        field("call", &call(tool, args))?;
    }
    if let Some(message) = &item.undelivered
        && let Some(text) = &message.text
    {
        field("message", &one_line(text))?;
    }
    if !item.photos.is_empty() {
        field(
            "photos",
            &format!("{}, shown in the console", item.photos.len()),
        )?;
    }
    field("why", &one_line(&item.why))?;
    for cap in &item.caps {
        field("cap", &one_line(&format!("{}: {cap}", cap.name)))?;
    }
    if !item.approvers.is_empty() {
        let needs = format!(
            "{} more, from others than {}",
            item.then.len() + 1,
            item.approvers.join(" and ")
        );
        field("needs", &one_line(&needs))?;
    }
    field("agreed", &one_line(&item.agreed_by.join(", ")))
}

/// Shows until when an item can be decided, and with which commands.
fn item_next_steps(item: &InboxItem) -> io::Result<()> {
    if let Some(at) = item.expires_at {
        field("expires", &local_time(at).to_string())?;
    }
    let id = &item.id;
    let commands = match item.kind {
        ItemKind::Approval if item.approver == Approver::Customer => format!(
            "the customer's yes or no, which you can pass on with\n\
             reach approve {id} --by customer   or   reach reject {id} --by customer --reason TEXT"
        ),
        ItemKind::Approval => format!("reach approve {id}   or   reach reject {id} --reason TEXT"),
        ItemKind::Undelivered => {
            format!("reach approve {id} to send it again,   or   reach reject {id} --reason TEXT")
        }
        ItemKind::UnknownOutcome => format!("reach resolve {id} --as happened|not-happened"),
        _ => format!("reach resolve {id} --answer TEXT"),
    };
    field("next", &commands)
}
