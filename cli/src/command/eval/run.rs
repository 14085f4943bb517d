//! Runs the evaluation that the command line asks for, and decides what to exit with.

use std::collections::BTreeSet;
use std::path::Path;

use agent_reach::eval::{Mode, Options, Recording, Report};
use agent_reach::{Journal, Permission, Topology};
use indicatif::ProgressBar;

use super::cases::{read_canned, read_cases};
use super::junit::junit;
use super::saved;
use super::show::show;
use crate::args::Eval;
use crate::exit::{self, Failure, Result};
use crate::output::{self, percent};
use crate::{input, live};

/// Each trial gets its own copy of what these backends write to.
const ISOLATED_BACKENDS: [&str; 2] = ["sqlite", "export"];

pub(in crate::command) async fn eval(config: &Path, args: Eval, as_json: bool) -> Result {
    // The command line has exactly one of a file and `--from-run`.
    let Some(file) = &args.file else {
        return print_run_as_cases(config, &args.from_run.unwrap_or_default()).await;
    };
    let topology = match args.playback {
        Some(_) => Topology::load_for_records(config)?,
        None => Topology::load(config)?,
    };
    let cases = read_cases(file, &topology)?;
    let baseline = args.baseline.as_deref().map(read_baseline).transpose()?;
    let options = options(&args)?;
    if let Some(path) = &args.record {
        saved::check(path, "a recording", |text| {
            Recording::from_json(text).is_ok()
        })?;
    }
    if let Some(path) = &args.junit {
        saved::check(path, "a JUnit report", |text| text.contains("<testsuite"))?;
    }
    if args.playback.is_none() {
        note_outside_writes(&topology, args.send_writes);
    }

    let bar = ProgressBar::new(cases.len() as u64 * u64::from(options.trials.get()));
    let evaluation = live::runtime_builder(topology).evaluate(&cases, options, |_| bar.inc(1));
    // Ctrl-C drops the evaluation before the process ends, which removes the trials' folders.
    let report = tokio::select! {
        report = evaluation => report?,
        _ = tokio::signal::ctrl_c() => return Ok(exit::INTERRUPTED),
    };
    bar.finish_and_clear();

    // The files come first, since a reader that goes away, such as `head`, ends the command.
    if let (Some(path), Some(recording)) = (&args.record, &report.recording) {
        saved::write(path, recording.to_json())?;
    }
    if let Some(path) = &args.junit {
        saved::write(path, junit(&report, &file.display().to_string())?)?;
    }
    output::json_or(as_json, &report, show)?;
    judge(&report, baseline.as_ref(), &args)
}

async fn print_run_as_cases(config: &Path, run: &str) -> Result {
    let journal = Journal::open(&Topology::load_for_records(config)?).await?;
    output::json_lines(&journal.to_cases(run).await?)?;
    Ok(exit::OK)
}

fn options(args: &Eval) -> Result<Options> {
    let mut options = Options::default();
    options.concurrency = args.concurrency;
    options.cards = !args.no_cards;
    options.send_writes = args.send_writes;
    if let Some(path) = &args.canned {
        options.canned = read_canned(path)?;
    }
    if let Some(path) = &args.playback {
        let recording = read_recording(path)?;
        options.trials = recording.trials();
        options.mode = Mode::Playback(recording);
    } else if args.record.is_some() {
        options.mode = Mode::Record;
    }
    if let Some(trials) = args.trials {
        options.trials = trials;
    }
    Ok(options)
}

fn read_recording(path: &Path) -> Result<Recording> {
    Recording::from_json(&input::text(path)?).map_err(|error| {
        let name = path.display();
        Failure::wrong_input(format!("{name}: {error}; make one with --record"))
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
        "Without --send-writes, these tools' writes are not sent, and get a canned result or an \
         empty success"
    };
    output::note(format!("{what_happens}: {names}."));
}

/// Fails if the recording is stale, or the report is worse than the command line allows.
fn judge(report: &Report, baseline: Option<&Report>, args: &Eval) -> Result {
    let misses = report.cases.iter().flat_map(|case| &case.misses);
    let stale = misses.filter(|miss| miss.mismatch.is_some()).count();
    if stale > 0 {
        let all = report.cases.len() * report.trials as usize;
        return Err(Failure::new(format!(
            "the recording does not fit {stale} of {all} trials; \
             if the change is meant, make a new one with --record"
        )));
    }

    let mut least_percent = args.fail_under;
    // A playback has no chance in it, so with nothing else to go by every trial must pass.
    if args.playback.is_some() && baseline.is_none() {
        least_percent.get_or_insert(100.0);
    }
    if let Some(least) = least_percent
        && report.completion_rate < least / 100.0
    {
        let rate = percent(Some(report.completion_rate));
        return Err(Failure::new(format!(
            "completion is {rate}, under {least}%"
        )));
    }
    match baseline {
        Some(baseline) => compare(report, baseline),
        None => Ok(exit::OK),
    }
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
