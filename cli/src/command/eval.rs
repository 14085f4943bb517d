//! `reach eval`: runs a file of test cases, reports how they did, and compares with a baseline.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use agent_reach::eval::{Case, CaseReport, Options, Report};
use agent_reach::{Journal, Permission, Topology};
use console::style;
use indicatif::ProgressBar;
use serde_json::Value;

use crate::args::Eval;
use crate::batch_file::{self, Entry};
use crate::exit::{self, Failure, Result};
use crate::input::{self, LineError, Parsed};
use crate::live;
use crate::output::{self, field, percent, short};

/// Each trial gets its own copy of what these backends write to.
const ISOLATED_BACKENDS: [&str; 2] = ["sqlite", "export"];
const NAME_WIDTH: usize = 100;
const ANSWER_WIDTH: usize = 300;
const CALL_WIDTH: usize = 200;

pub(super) async fn eval(topology: Topology, args: Eval, as_json: bool) -> Result {
    // The command line has exactly one of a file and `--from-run`.
    let Some(file) = &args.file else {
        return print_run_as_cases(&topology, &args.from_run.unwrap_or_default()).await;
    };
    let cases = read_cases(file, &topology)?;
    let baseline = args.baseline.as_deref().map(read_baseline).transpose()?;
    note_outside_writes(&topology, args.send_writes);

    let mut options = Options::default();
    options.trials = args.trials;
    options.concurrency = args.concurrency;
    options.cards = !args.no_cards;
    options.send_writes = args.send_writes;
    let bar = ProgressBar::new(cases.len() as u64 * u64::from(args.trials.get()));
    let evaluation = live::runtime_builder(topology).evaluate(&cases, options, |_| bar.inc(1));
    // Ctrl-C drops the evaluation before the process ends, which removes the trials' folders.
    let report = tokio::select! {
        report = evaluation => report?,
        _ = tokio::signal::ctrl_c() => return Ok(exit::INTERRUPTED),
    };
    bar.finish_and_clear();

    output::json_or(as_json, &report, show)?;
    match baseline {
        Some(baseline) => compare(&report, &baseline),
        None => Ok(exit::OK),
    }
}

async fn print_run_as_cases(topology: &Topology, run: &str) -> Result {
    let journal = Journal::open(topology).await?;
    output::json_lines(&journal.to_cases(run).await?)?;
    Ok(exit::OK)
}

fn read_cases(path: &Path, topology: &Topology) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for entry in batch_file::read_cases(path, topology)? {
        cases.push(to_case(entry, topology).map_err(|error| error.in_file(path))?);
    }
    Ok(cases)
}

fn to_case(entry: Entry, topology: &Topology) -> Parsed<Case> {
    let Some(Value::String(expect)) = &entry.expect else {
        let cause = "a case needs `expect`: a rule in quotes, such as \"status == 'done'\"";
        return Err(LineError::new(entry.line, cause));
    };
    let case = Case::new(topology, entry.request, expect)
        .map_err(|error| LineError::new(entry.line, error))?;
    Ok(match &entry.id {
        Some(id) => case.named(output::unquoted(id)),
        None => case,
    })
}

fn read_baseline(path: &Path) -> Result<Report> {
    serde_json::from_str(&input::text(path)?).map_err(|error| {
        Failure::wrong_input(format!(
            "{} is not a report ({error}); write one with `reach eval FILE --json`",
            path.display()
        ))
    })
}

/// Names the tools whose writes would leave a trial, and says whether they do.
fn note_outside_writes(topology: &Topology, are_sent: bool) {
    let mut names = BTreeSet::new();
    for tool in topology
        .workers()
        .into_iter()
        .flat_map(|worker| worker.tools)
    {
        let is_isolated = ISOLATED_BACKENDS.contains(&tool.backend.as_str());
        if tool.permission != Permission::Read && !is_isolated {
            names.insert(tool.name);
        }
    }
    if names.is_empty() {
        return;
    }
    let names = names.into_iter().collect::<Vec<_>>().join(", ");
    let what_happens = if are_sent {
        "These tools write to the services that the topology names"
    } else {
        "Without --send-writes, these tools' writes are not sent, and get an empty success"
    };
    output::note(format!("{what_happens}: {names}."));
}

/// Fails if the report is worse than the baseline.
fn compare(report: &Report, baseline: &Report) -> Result {
    let names = report.cases.iter().map(|case| &case.name);
    let baseline_names = baseline.cases.iter().map(|case| &case.name);
    if !names.eq(baseline_names) {
        output::note("The baseline was made from other cases, so the comparison is rough.");
    }
    match report.regression(baseline) {
        Some(message) => Err(Failure::new(message)),
        None => Ok(exit::OK),
    }
}

fn show(report: &Report) -> io::Result<()> {
    for case in &report.cases {
        show_case(case, report.trials)?;
    }
    show_completion(report)?;

    let tokens = report.tokens_per_trial;
    let cost = output::cost_suffix(report.cost_per_trial);
    let steps = report.steps_per_trial;
    let iterations = report.iterations_per_trial;
    let seconds = report.median_ms as f64 / 1000.0;
    output::line(format!(
        "Per trial: {tokens:.0} tokens{cost}, {steps:.1} steps, {iterations:.1} iterations, \
         a median of {seconds:.1} s"
    ))?;
    let error_rate = percent(report.argument_error_rate);
    output::line(format!(
        "Argument errors: {error_rate} of {} calls",
        report.calls
    ))
}

/// Shows how often a case passed, and what happened in the first trial that did not.
fn show_case(case: &CaseReport, trials: u32) -> io::Result<()> {
    let mark = output::mark(case.misses.is_empty());
    let name = short(&case.name, NAME_WIDTH);
    output::line(format!("{mark} {}/{trials}  {name}", case.passes))?;
    if let Some(miss) = case.misses.first() {
        field(miss.status.as_str(), &short(&miss.answer, ANSWER_WIDTH))?;
        for call in &miss.calls {
            field("called", &short(call, CALL_WIDTH))?;
        }
        field("error", miss.error.as_deref().unwrap_or(""))?;
    }
    Ok(())
}

fn show_completion(report: &Report) -> io::Result<()> {
    let rate = percent(Some(report.completion_rate));
    let passes: u32 = report.cases.iter().map(|case| case.passes).sum();
    let trials = report.cases.len() * report.trials as usize;
    let mut text = format!("\nCompletion {rate} ({passes} of {trials})");
    // pass^k is the chance that a case passes k times in a row. For one trial it says nothing new.
    if let Some((k, rate)) = report.pass_k.last_key_value()
        && *k > 1
    {
        text += &format!(", pass^{k} {}", percent(Some(*rate)));
    }
    output::line(style(text).bold())
}
