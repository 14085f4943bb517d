//! The small commands on the store: `inbox`, `runs`, `export`, `forget`, `prune` and `migrate`.

use std::io;
use std::time::Duration;

use agent_reach::{Erased, InboxFilter, Journal, RunFilter, RunSummary, Topology};
use serde_json::json;

use crate::args::Runs;
use crate::exit::{self, Result};
use crate::output;

/// How much of its request a run shows in a list.
const INPUT_WIDTH: usize = 60;

pub(super) async fn inbox(journal: &Journal, as_json: bool) -> Result {
    for switch in journal.switches().list().await? {
        output::note(format!("Note: {}.", output::one_line(&switch.to_string())));
    }
    let items = journal.inbox(InboxFilter::default()).await?;
    output::list(
        as_json,
        &items,
        "Nothing waits for a person.",
        output::inbox_item,
    )?;
    Ok(exit::OK)
}

pub(super) async fn runs(journal: &Journal, args: Runs, as_json: bool) -> Result {
    let mut filter = RunFilter::default();
    filter.status = args.status;
    filter.reason = args.reason;
    filter.conversation = args.conversation;
    filter.search = args.search;
    filter.context = args.context;
    filter.before = args.before;
    filter.limit = Some(args.limit);
    let runs = journal.runs(filter).await?;

    output::list(as_json, &runs, "No runs.", show_run)?;
    if runs.len() == args.limit as usize
        && let Some(last) = runs.last()
    {
        output::note(format!("For older ones, add --before {}", last.run));
    }
    Ok(exit::OK)
}

fn show_run(summary: &RunSummary) -> io::Result<()> {
    let at = output::local_time(summary.at);
    let mut status = output::status(summary.status).to_string();
    if let Some(reason) = &summary.reason {
        status += &format!(" ({reason})");
    }
    let input = output::short(summary.input.as_deref().unwrap_or(""), INPUT_WIDTH);
    output::line(format!("{}  {at}  {status}  {input}", summary.run))
}

/// Prints one JSON document, which without `--json` is laid out for a person to read.
pub(super) async fn export(journal: &Journal, key: &str, value: &str, as_json: bool) -> Result {
    let held = journal.export(key, value).await?;
    if held.runs.len() + held.memories.len() + held.cards.len() + held.chats.len() == 0 {
        output::note("Nothing is stored with that context value.");
    }
    output::json_or(as_json, &held, |held| {
        output::line(serde_json::to_string_pretty(held)?)
    })?;
    Ok(exit::OK)
}

pub(super) async fn forget(journal: &Journal, key: &str, value: &str, as_json: bool) -> Result {
    let erased = journal.forget(key, value).await?;
    output::json_or(as_json, &erased, show_erased)?;
    Ok(exit::OK)
}

fn show_erased(erased: &Erased) -> io::Result<()> {
    let Erased {
        runs,
        memories,
        cards,
        chats,
        exports,
        ..
    } = erased;
    if runs + memories + cards + chats == 0 {
        return output::line("Nothing is stored with that context value.");
    }
    output::line(format!(
        "Erased. Runs: {runs}. Memories: {memories}. Cards: {cards}. Chats: {chats}."
    ))?;
    if !exports.is_empty() {
        output::line("Those runs exported these files, which are left for you to delete:")?;
    }
    for path in exports {
        output::line(format!("  {path}"))?;
    }
    Ok(())
}

pub(super) async fn prune(journal: &Journal, older_than: Duration, as_json: bool) -> Result {
    let pruned = journal.prune(older_than).await?;
    report_count(pruned, "pruned", as_json)
}

/// Moves the topology's SQLite store into the PostgreSQL database at `url`.
pub(super) async fn migrate(topology: &Topology, url: &str, as_json: bool) -> Result {
    let moved = Journal::open(topology).await?.move_to(url).await?;
    output::note("Set `url` under [store] to the new database. The SQLite file no longer opens.");
    report_count(moved, "moved", as_json)
}

/// Says how many runs something was done to. `done` is a word such as `pruned`, and the JSON's key.
fn report_count(count: u64, done: &str, as_json: bool) -> Result {
    if as_json {
        output::json(&json!({done: count}))?;
    } else {
        let runs = if count == 1 { "run" } else { "runs" };
        output::line(format!("{count} {runs} {done}."))?;
    }
    Ok(exit::OK)
}
