use std::path::Path;

use agent_reach::{Permission, Topology};
use console::style;
use serde_json::json;

use crate::exit::{self, Result};
use crate::output;

pub(super) fn check(topology: &Topology, path: &Path, as_json: bool) -> Result {
    let (workers, context) = (topology.workers(), Vec::from_iter(topology.context_keys()));
    if as_json {
        output::json(&json!({"ok": true, "split": topology.split(), "context": context, "workers": workers}))?;
        return Ok(exit::OK);
    }
    let reads = if context.is_empty() { String::new() } else { format!(" Context: {}.", context.join(", ")) };
    output::line(format_args!("{} is valid. Split: {}.{reads}", path.display(), topology.split()))?;
    let width = workers.iter().flat_map(|worker| &worker.tools).map(|tool| tool.name.len()).max().unwrap_or(0);
    for worker in &workers {
        output::line(format_args!(
            "\n{} (model {})  {}",
            style(&worker.name).bold(),
            worker.model,
            output::one_line(&worker.description)
        ))?;
        if worker.tools.is_empty() {
            output::line(style("  no tools").dim())?;
        }
        for tool in &worker.tools {
            let permission = style(format!("{:8}", tool.permission));
            let permission = if tool.permission == Permission::Read { permission.green() } else { permission.yellow() };
            let row = format!(
                "  {:width$}  {permission}  {:4}  {}",
                tool.name,
                tool.backend,
                style(tool.guards.join(", ")).dim()
            );
            output::line(row.trim_end())?;
        }
    }
    Ok(exit::OK)
}
