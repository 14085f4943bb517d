//! `reach replay`: goes through recorded runs without calling a model or a tool.
//!
//! It shows a run's frames, one frame in full, the difference between two, or the calls that
//! another topology would decide differently.

use std::io;

use agent_reach::replay::{Comparison, Frame};
use agent_reach::{Journal, Topology};
use console::style;
use serde_json::Value;
use similar::TextDiff;

use super::frame::{self, Detail};
use crate::args::Replay;
use crate::exit::{self, Failure, Result};
use crate::output;

/// How many unchanged lines a diff shows around each change.
const DIFF_CONTEXT_LINES: usize = 2;

pub(super) async fn replay(journal: &Journal, args: Replay, as_json: bool) -> Result {
    if let Some(path) = &args.against {
        let topology = Topology::load_for_records(path)?;
        let comparison = journal
            .replay_against(&topology, args.run.as_deref())
            .await?;
        output::json_or(as_json, &comparison, show_comparison)?;
        return Ok(exit::OK);
    }

    // Without `--against`, the command line has a run.
    let run = args.run.unwrap_or_default();
    let frames = journal.replay(&run).await?;
    if let [from, to] = args.diff[..] {
        let from = pick_for_diff(&frames, from)?;
        let to = pick_for_diff(&frames, to)?;
        show_diff(from, to, as_json)?;
    } else if let Some(number) = args.frame {
        let picked = pick(&frames, "frame", number)?;
        output::json_or(as_json, picked, |picked| frame::show(picked, Detail::Full))?;
    } else if as_json {
        output::json_lines(&frames)?;
    } else {
        show_run(journal, &run, &frames).await?;
    }
    Ok(exit::OK)
}

/// Picks by a number from the command line, which counts from 1. `unit` says what is counted.
fn pick<'a, T>(among: &'a [T], unit: &str, number: u32) -> Result<&'a T> {
    let index = (number as usize).checked_sub(1);
    index.and_then(|index| among.get(index)).ok_or_else(|| {
        Failure::wrong_input(format!(
            "there is no {unit} {number}: this run has {}, counted from 1",
            among.len()
        ))
    })
}

/// `--diff` counts a run's Ralph iterations, or its frames if it has none.
fn pick_for_diff(frames: &[Frame], number: u32) -> Result<&Frame> {
    let iterations: Vec<&Frame> = frames
        .iter()
        .filter(|frame| frame.iteration.is_some())
        .collect();
    if iterations.is_empty() {
        pick(frames, "frame", number)
    } else {
        pick(&iterations, "iteration", number).copied()
    }
}

/// Shows the request, each frame in brief, and the outcome.
async fn show_run(journal: &Journal, run: &str, frames: &[Frame]) -> Result<()> {
    let events = journal.trace(run).await?;
    let input = events
        .first()
        .and_then(|accepted| accepted.data["input"].as_str());
    let input = output::plain(input.unwrap_or("(erased)"));
    output::line(format!("{} {input}\n", style("Request:").bold()))?;
    for each in frames {
        frame::show(each, Detail::Brief)?;
    }
    Ok(output::outcome(&journal.outcome(run).await?)?)
}

fn show_diff(from: &Frame, to: &Frame, as_json: bool) -> io::Result<()> {
    let diff_of = |part: fn(&Frame) -> String| {
        TextDiff::from_lines(&part(from), &part(to))
            .unified_diff()
            .context_radius(DIFF_CONTEXT_LINES)
            .to_string()
    };
    let diffs = [
        ("prompt", diff_of(|frame| format!("{}\n", frame.prompt))),
        ("plan", diff_of(frame::plan_text)),
        ("reflection", diff_of(frame::reflection_text)),
    ];
    if as_json {
        return output::json(&diffs.into_iter().collect::<Value>());
    }
    for (name, diff) in diffs {
        let title = format!("{name}: frame {} to frame {}", from.frame, to.frame);
        output::line(style(title).bold())?;
        show_coloured(if diff.is_empty() { "(the same)" } else { &diff })?;
        output::line("")?;
    }
    Ok(())
}

fn show_coloured(diff: &str) -> io::Result<()> {
    for line in output::plain(diff).lines() {
        output::line(match line.chars().next() {
            Some('+') => style(line).green(),
            Some('-') => style(line).red(),
            _ => style(line).dim(),
        })?;
    }
    Ok(())
}

fn show_comparison(comparison: &Comparison) -> io::Result<()> {
    for divergence in &comparison.divergences {
        let call = output::call(&divergence.tool, &divergence.args);
        output::line(format!("{}  {}  {call}", divergence.run, divergence.worker))?;
        let now = style(&divergence.now).bold();
        let why = output::one_line(&divergence.why);
        output::line(format!("  {} → {now}: {why}", divergence.was))?;
    }
    output::line(format!(
        "Runs: {}. Calls: {}. Decided differently: {}.",
        comparison.runs,
        comparison.calls,
        comparison.divergences.len()
    ))
}
