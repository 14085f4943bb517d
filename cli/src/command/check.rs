use std::io;
use std::path::Path;

use agent_reach::{Permission, Runtime, Topology};
use console::style;
use serde_json::{Value, json};

use crate::exit::{self, Result};
use crate::{live, output};

pub(super) async fn check(topology: Topology, path: &Path, live: bool, as_json: bool) -> Result {
    if !as_json {
        show(&topology, path)?;
    }
    let probes = match live {
        true => {
            Runtime::builder(topology.clone())
                .on_progress(live::progress_bars())
                .probe()
                .await?
        }
        false => Vec::new(),
    };
    let ok = probes.iter().all(|probe| probe.ok);
    if as_json {
        let (context, skipped) = (
            Vec::from_iter(topology.context_keys()),
            Value::from_iter(topology.skipped_operations()),
        );
        output::json(
            &json!({"ok": ok, "split": topology.split(), "context": context, "workers": topology.workers(), "skipped": skipped, "live": probes}),
        )?;
    } else if live {
        output::line("")?;
        for probe in probes {
            let mark = if probe.ok {
                style("✓").green()
            } else {
                style("✗").red()
            };
            output::line(format_args!(
                "{mark} {}: {}",
                probe.table,
                output::plain(&probe.detail)
            ))?;
        }
    }
    Ok(if ok { exit::OK } else { exit::FAILED })
}

fn show(topology: &Topology, path: &Path) -> io::Result<()> {
    let (workers, context) = (topology.workers(), Vec::from_iter(topology.context_keys()));
    let reads = if context.is_empty() {
        String::new()
    } else {
        format!(" Context: {}.", context.join(", "))
    };
    output::line(format_args!(
        "{} is valid. Split: {}.{reads}",
        path.display(),
        topology.split()
    ))?;
    let width = workers
        .iter()
        .flat_map(|worker| &worker.tools)
        .map(|tool| tool.name.len())
        .max()
        .unwrap_or(0);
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
            let permission = if tool.permission == Permission::Read {
                permission.green()
            } else {
                permission.yellow()
            };
            let row = format!(
                "  {:width$}  {permission}  {:8}  {}",
                tool.name,
                tool.backend,
                style(tool.guards.join(", ")).dim()
            );
            output::line(row.trim_end())?;
        }
    }
    for (index, (name, reason)) in topology.skipped_operations().enumerate() {
        output::line(format_args!(
            "{}Skipped {name}: {}.",
            if index == 0 { "\n" } else { "" },
            output::one_line(reason)
        ))?;
    }
    Ok(())
}
