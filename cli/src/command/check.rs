//! `reach check`: shows what a topology allows, and with `--live` whether its services answer.
//!
//! Loading the topology is most of the check, so a broken one never gets this far. Only a database
//! can judge a query.

use std::io;
use std::path::Path;

use agent_reach::{Permission, Probe, Survey, ToolInfo, Topology, WorkerInfo};
use console::style;
use serde_json::{Value, json};

use crate::exit::{self, Result};
use crate::{live, output};

pub(super) async fn check(topology: Topology, path: &Path, is_live: bool, as_json: bool) -> Result {
    let queries = topology.probe_queries(is_live).await;
    let is_valid = queries.iter().all(|query| query.ok);
    // Probing may download a model, so a person gets the rest to read first.
    if !as_json {
        show_topology(&topology, path, is_valid)?;
    }
    let surveys = topology.survey_articles()?;
    if !as_json {
        for (tool, survey) in &surveys {
            show_survey(tool, survey)?;
        }
    }
    let probes = if is_live {
        let mut probes = live::runtime_builder(topology.clone()).probe().await?;
        probes.extend(reach_server::probe_channels(&topology).await);
        probes
    } else {
        Vec::new()
    };
    let all_ok = is_valid && probes.iter().all(|probe| probe.ok);
    if as_json {
        output::json(&json!({
            "ok": all_ok,
            "split": topology.split(),
            "context": topology.context_keys().collect::<Value>(),
            "customer": topology.customer_keys().collect::<Value>(),
            "workers": topology.workers(),
            "skipped": topology.skipped_operations().collect::<Value>(),
            "unused": topology.unused_tools(),
            "knowledge": surveys,
            "queries": queries,
            "live": probes,
        }))?;
    } else {
        show_untried_queries(&topology, &queries)?;
        let shown = queries.into_iter().filter(|query| is_live || !query.ok);
        show_probes(&shown.chain(probes).collect::<Vec<_>>())?;
    }
    Ok(if all_ok { exit::OK } else { exit::FAILED })
}

fn show_topology(topology: &Topology, path: &Path, is_valid: bool) -> io::Result<()> {
    let verdict = if is_valid {
        "is valid"
    } else {
        "has a query that does not work"
    };
    let mut headline = format!("{} {verdict}. Split: {}.", path.display(), topology.split());
    let context: Vec<&str> = topology.context_keys().collect();
    if !context.is_empty() {
        headline += &format!(" Context: {}.", context.join(", "));
    }
    output::line(headline)?;
    let customer: Vec<&str> = topology.customer_keys().collect();
    output::line(format!(
        "The customer is identified by: {}.",
        customer.join(", ")
    ))?;

    let workers = topology.workers();
    let tools = workers.iter().flat_map(|worker| &worker.tools);
    let name_width = tools.map(|tool| tool.name.len()).max().unwrap_or(0);
    for worker in &workers {
        show_worker(worker, name_width)?;
    }

    let unused = topology.unused_tools();
    if !unused.is_empty() {
        output::line(format!(
            "\nNo worker can call {}. To use a tool, list it in a worker's `tools`.",
            unused.join(", ")
        ))?;
    }
    if topology.skipped_operations().next().is_some() {
        output::line("")?;
    }
    for (name, reason) in topology.skipped_operations() {
        output::line(format!("Skipped {name}: {}.", output::one_line(reason)))?;
    }
    Ok(())
}

fn show_worker(worker: &WorkerInfo, name_width: usize) -> io::Result<()> {
    let name = style(&worker.name).bold();
    let description = output::one_line(&worker.description);
    output::line(format!("\n{name} (model {})  {description}", worker.model))?;
    if worker.tools.is_empty() {
        output::line(style("  no tools").dim())?;
    }
    for tool in &worker.tools {
        show_tool(tool, name_width)?;
    }
    Ok(())
}

fn show_tool(tool: &ToolInfo, name_width: usize) -> io::Result<()> {
    let ToolInfo { name, backend, .. } = tool;
    let permission = style(format!("{:8}", tool.permission));
    let permission = if tool.permission == Permission::Read {
        permission.green()
    } else {
        permission.yellow()
    };
    let guards = style(tool.guards.join(", ")).dim();
    let row = format!("  {name:name_width$}  {permission}  {backend:9}  {guards}");
    output::line(row.trim_end())
}

fn show_survey(tool: &str, survey: &Survey) -> io::Result<()> {
    output::line(format!(
        "\n{tool} searches {} passage(s) of {} file(s).",
        survey.passages, survey.files
    ))?;
    for file in &survey.unreadable {
        let problem = output::one_line(&format!("{} is left out: {}", file.source, file.cause));
        output::line(format!("{} {problem}", output::mark(false)))?;
    }
    Ok(())
}

/// Says so if a query has passed only because its database was not asked.
fn show_untried_queries(topology: &Topology, tried: &[Probe]) -> io::Result<()> {
    let is_untried = |tool: &ToolInfo| {
        let table = format!("tools.{}", tool.name);
        matches!(&*tool.backend, "sqlite" | "postgres" | "mysql")
            && tried.iter().all(|probe| probe.table != table)
    };
    let workers = topology.workers();
    if workers
        .iter()
        .flat_map(|worker| &worker.tools)
        .any(is_untried)
    {
        output::line("\nNot every query was tried. `reach check --live` asks each database.")?;
    }
    Ok(())
}

fn show_probes(probes: &[Probe]) -> io::Result<()> {
    if !probes.is_empty() {
        output::line("")?;
    }
    for probe in probes {
        let mark = output::mark(probe.ok);
        output::line(format!(
            "{mark} {}: {}",
            probe.table,
            output::plain(&probe.detail)
        ))?;
    }
    Ok(())
}
