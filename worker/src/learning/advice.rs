//! Advice on which of several tools that do the same job to prefer, from their track records.

use std::cmp::Reverse;

use reach_shared::time::Millis;

use super::records::TrackRecord;
use super::shelves::{LookupError, Shelves};
use crate::tool::Toolbox;

/// A tool whose record is this much older than its alternative's gets another chance.
const STALE_MS: Millis = 24 * 60 * 60 * 1000;

/// Where a tool that has no record ranks: behind a reliable one, and ahead of any other.
const UNTRIED_SUCCESS: f64 = 0.8;

/// One tool of a group that do the same job.
struct Alternative<'a> {
    tool: &'a str,
    record: Option<TrackRecord>,
}

impl Alternative<'_> {
    /// Tools rank by success, in tenths, and only then by speed: failing fast is no merit.
    fn rank(&self) -> impl Ord + use<> {
        let success = self.record.map_or(UNTRIED_SUCCESS, |record| record.success);
        let latency_ms = self.record.map_or(0.0, |record| record.latency_ms);
        (Reverse((success * 10.0).round() as i64), latency_ms as i64)
    }

    fn describe(&self) -> String {
        match self.record {
            Some(record) => format!(
                "{}: {:.0}% succeeded, in {:.0} ms",
                self.tool,
                record.success * 100.0,
                record.latency_ms
            ),
            None => format!("{}: not tried lately", self.tool),
        }
    }
}

/// One sentence for each group of alternatives in the toolbox of which any has been tried.
pub(super) async fn on_alternatives(
    toolbox: &Toolbox,
    shelves: &dyn Shelves,
) -> Result<Vec<String>, LookupError> {
    let mut advice = Vec::new();
    for group in groups(toolbox) {
        let mut alternatives = Vec::new();
        for tool in group {
            let record = shelves.tool_record(tool).await?;
            alternatives.push(Alternative { tool, record });
        }
        if let Some(sentence) = compare(alternatives) {
            advice.push(sentence);
        }
    }
    Ok(advice)
}

/// Each tool with its alternatives, unless the groups before it have named all of them.
fn groups(toolbox: &Toolbox) -> Vec<Vec<&str>> {
    let mut groups: Vec<Vec<&str>> = Vec::new();
    for entry in toolbox.own() {
        let name = entry.spec.name.as_str();
        let mut group: Vec<&str> = toolbox.alternatives(name).collect();
        if group.is_empty() {
            continue;
        }
        group.insert(0, name);
        let is_named = |tool: &&str| groups.iter().any(|earlier| earlier.contains(tool));
        if !group.iter().all(is_named) {
            groups.push(group);
        }
    }
    groups
}

/// Says which tool to prefer and why. There is nothing to say if none has a record.
fn compare(mut alternatives: Vec<Alternative<'_>>) -> Option<String> {
    let records = alternatives.iter().filter_map(|tool| tool.record);
    let newest = records.map(|record| record.updated_at).max()?;
    for alternative in &mut alternatives {
        let is_stale = |record: &mut TrackRecord| newest - record.updated_at >= STALE_MS;
        alternative.record.take_if(is_stale);
    }
    alternatives.sort_by_key(Alternative::rank);
    let figures: Vec<String> = alternatives.iter().map(Alternative::describe).collect();
    Some(format!(
        "Of the tools that do the same job, prefer {} ({}).",
        alternatives[0].tool,
        figures.join("; ")
    ))
}
