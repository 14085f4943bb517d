//! `reach memories`: lists or deletes what workers remember.

use std::io;

use agent_reach::{Journal, Memory, MemoryFilter};
use console::style;
use serde_json::{Value, json};

use crate::args::{Memories, MemoryList};
use crate::exit::{self, Result};
use crate::output;

const DEFAULT_LIMIT: u32 = 50;

pub(super) async fn memories(journal: &Journal, command: Memories, as_json: bool) -> Result {
    match command {
        Memories::List(args) => list(journal, args, as_json).await,
        Memories::Delete { id } => delete(journal, id, as_json).await,
    }
}

async fn list(journal: &Journal, args: MemoryList, as_json: bool) -> Result {
    let limit = args.limit.unwrap_or(DEFAULT_LIMIT);
    let mut filter = MemoryFilter::default();
    filter.worker = args.worker;
    filter.context = args.context;
    filter.search = args.search;
    filter.before = args.before;
    filter.limit = Some(limit);
    let memories = journal.memories(filter).await?;

    output::list(as_json, &memories, "No memories.", show)?;
    if memories.len() == limit as usize
        && let Some(last) = memories.last()
    {
        output::note(format!("For older ones, add --before {}", last.id));
    }
    Ok(exit::OK)
}

fn show(memory: &Memory) -> io::Result<()> {
    let id = style(memory.id).bold();
    let at = output::local_time(memory.created_at);
    let context = output::plain(&Value::from(memory.context.clone()).to_string());
    let taint = if memory.tainted { "  tainted" } else { "" };
    output::line(format!("{id}  {at}  {}  {context}{taint}", memory.worker))?;
    let indented = output::plain(&memory.text).replace('\n', "\n  ");
    output::line(format!("  {indented}\n"))
}

async fn delete(journal: &Journal, id: i64, as_json: bool) -> Result {
    journal.delete_memory(id).await?;
    if as_json {
        output::json(&json!({"deleted": id}))?;
    } else {
        output::line(format!("Memory {id} is deleted."))?;
    }
    Ok(exit::OK)
}
