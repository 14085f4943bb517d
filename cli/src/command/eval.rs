use std::io;
use std::path::Path;

use agent_reach::eval::{Case, Options, Report};
use agent_reach::{Journal, Permission, Runtime, Topology};
use console::style;
use indicatif::ProgressBar;
use serde_json::Value;

use crate::args::{Eval, Sender};
use crate::batch_file::{self, Entry};
use crate::exit::{self, Failure, Result};
use crate::output::{self, percent};
use crate::{input, live};

pub(super) async fn eval(topology: Topology, args: Eval, as_json: bool) -> Result {
    let Some(file) = &args.file else {
        let lines = Journal::open(&topology)
            .await?
            .to_cases(&args.from_run.unwrap_or_default())
            .await?;
        lines.iter().try_for_each(output::json)?;
        return Ok(exit::OK);
    };
    let (cases, baseline) = (
        read_cases(file, &topology)?,
        args.baseline.as_deref().map(read_baseline).transpose()?,
    );
    warn_of_real_writes(&topology);
    let mut options = Options::default();
    (options.trials, options.concurrency, options.cards) =
        (args.trials, args.concurrency, !args.no_cards);
    let bar = ProgressBar::new(cases.len() as u64 * u64::from(args.trials.get()));
    let evaluate = Runtime::builder(topology)
        .on_progress(live::progress_bars())
        .evaluate(&cases, options, |_| bar.inc(1));
    // Leaving by this way removes the trials' folders.
    let report = tokio::select! {
        report = evaluate => report?,
        _ = tokio::signal::ctrl_c() => return Ok(exit::INTERRUPTED),
    };
    bar.finish_and_clear();
    if as_json {
        output::json(&report)
    } else {
        show(&report)
    }?;
    let Some(baseline) = baseline else {
        return Ok(exit::OK);
    };
    if !report
        .cases
        .iter()
        .map(|case| &case.name)
        .eq(baseline.cases.iter().map(|case| &case.name))
    {
        output::note("The baseline was made from other cases, so the comparison is rough.");
    }
    report
        .regression(&baseline)
        .map_or(Ok(exit::OK), |message| {
            Err(Failure {
                message,
                code: exit::FAILED,
            })
        })
}

fn read_cases(path: &Path, topology: &Topology) -> Result<Vec<Case>> {
    let case = |Entry {
                    request,
                    line,
                    id,
                    expect,
                    ..
                }| {
        let expect = expect.as_ref().and_then(Value::as_str);
        let expect = expect.ok_or_else(|| {
            (
                line,
                "a case needs `expect`: a rule in quotes, such as \"status == 'done'\"".to_owned(),
            )
        })?;
        let case =
            Case::new(topology, request, expect).map_err(|error| (line, error.to_string()))?;
        Ok(id.iter().fold(case, |case, id| {
            case.named(id.as_str().map_or_else(|| id.to_string(), Into::into))
        }))
    };
    batch_file::read(path, &Sender::default(), topology)?
        .into_iter()
        .map(|entry| case(entry).map_err(input::at_line(path)))
        .collect()
}

fn read_baseline(path: &Path) -> Result<Report> {
    serde_json::from_str(&input::text(path)?).map_err(|error| {
        Failure::wrong_input(format!(
            "{} is not a report ({error}); write one with `reach eval FILE --json`",
            path.display()
        ))
    })
}

fn warn_of_real_writes(topology: &Topology) {
    let tools = topology
        .workers()
        .into_iter()
        .flat_map(|worker| worker.tools);
    let real: std::collections::BTreeSet<_> = tools
        .filter(|tool| {
            tool.permission == Permission::Write
                && !["sqlite", "export"].contains(&tool.backend.as_str())
        })
        .map(|tool| tool.name)
        .collect();
    if !real.is_empty() {
        output::note(format_args!(
            "These tools write to the services that the topology names: {}.",
            Vec::from_iter(real).join(", ")
        ));
    }
}

fn show(report: &Report) -> io::Result<()> {
    for case in &report.cases {
        let mark = if case.misses.is_empty() {
            style("✓").green()
        } else {
            style("✗").red()
        };
        output::line(format_args!(
            "{mark} {}/{}  {}",
            case.passes,
            report.trials,
            output::short(&case.name, 100)
        ))?;
        if let Some(miss) = case.misses.first() {
            output::field(miss.status.as_str(), &output::short(&miss.answer, 300))?;
            miss.calls
                .iter()
                .try_for_each(|call| output::field("called", &output::short(call, 200)))?;
            output::field("error", miss.error.as_deref().unwrap_or(""))?;
        }
    }
    let passes: u32 = report.cases.iter().map(|case| case.passes).sum();
    let all_pass = report
        .pass_k
        .last_key_value()
        .filter(|(k, _)| **k > 1)
        .map(|(k, rate)| format!(", pass^{k} {}", percent(Some(*rate))));
    let (trials, completion) = (
        report.cases.len() * report.trials as usize,
        percent(Some(report.completion_rate)),
    );
    output::line(
        style(format!(
            "\nCompletion {completion} ({passes} of {trials}){}",
            all_pass.unwrap_or_default()
        ))
        .bold(),
    )?;
    let Report {
        tokens_per_trial: tokens,
        steps_per_trial: steps,
        iterations_per_trial: iterations,
        calls,
        ..
    } = report;
    let median_seconds = report.median_ms as f64 / 1000.0;
    let cost = report
        .cost_per_trial
        .map(|cost| format!(", cost {cost:.4}"))
        .unwrap_or_default();
    output::line(format_args!(
        "Per trial: {tokens:.0} tokens{cost}, {steps:.1} steps, {iterations:.1} iterations, a median of {median_seconds:.1} s"
    ))?;
    output::line(format_args!(
        "Argument errors: {} of {calls} calls",
        percent(report.argument_error_rate)
    ))
}
