use agent_reach::{Journal, MemoryFilter};
use console::style;
use serde_json::{Value, json};

use crate::args::{Memories, MemoryList};
use crate::exit::{self, Result};
use crate::output;

pub(super) async fn memories(journal: &Journal, command: Memories, as_json: bool) -> Result {
    match command {
        Memories::List(args) => list(journal, args, as_json).await,
        Memories::Delete { id } => {
            journal.delete_memory(id).await?;
            if as_json {
                output::json(&json!({"deleted": id}))
            } else {
                output::line(format_args!("Memory {id} is deleted."))
            }?;
            Ok(exit::OK)
        }
    }
}

async fn list(journal: &Journal, args: MemoryList, as_json: bool) -> Result {
    let (mut filter, limit) = (MemoryFilter::default(), args.limit.unwrap_or(50));
    (filter.worker, filter.context, filter.before, filter.limit) =
        (args.worker, args.context, args.before, Some(limit));
    let memories = journal.memories(filter).await?;
    if as_json {
        output::json(&memories)?;
    } else if memories.is_empty() {
        output::line("No memories.")?;
    }
    for memory in memories.iter().filter(|_| !as_json) {
        let (context, taint) = (
            output::plain(&Value::from(memory.context.clone()).to_string()),
            if memory.tainted { "  tainted" } else { "" },
        );
        output::line(format_args!(
            "{}  {}  {}  {context}{taint}",
            style(memory.id).bold(),
            output::local_time(memory.created_at),
            memory.worker
        ))?;
        output::line(format_args!(
            "  {}\n",
            output::plain(&memory.text).replace('\n', "\n  ")
        ))?;
    }
    if let Some(last) = memories.last().filter(|_| memories.len() == limit as usize) {
        output::note(format_args!(
            "For older ones: reach memories list --before {}",
            last.id
        ));
    }
    Ok(exit::OK)
}
