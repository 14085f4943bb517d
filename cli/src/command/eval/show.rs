//! Shows a report to a person: each case, what happened in one that failed, and the figures.

use std::io;

use agent_reach::eval::{CaseReport, Miss, Report};
use console::style;

use crate::output::{self, field, one_line, percent, short};

const NAME_WIDTH: usize = 100;
const CALL_WIDTH: usize = 200;

/// One line of the account of a failed trial.
pub(super) struct Line {
    pub label: &'static str,
    pub text: String,
}

pub(super) fn show(report: &Report) -> io::Result<()> {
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
    let customer_tokens = report.customer_tokens_per_trial;
    if customer_tokens > 0.0 {
        output::line(format!(
            "Simulated customers: {customer_tokens:.0} more tokens per trial"
        ))?;
    }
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
        for line in account(miss) {
            field(line.label, &line.text)?;
        }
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

/// The dialogue of a failed trial, and then what was wrong with it.
pub(super) fn account(miss: &Miss) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut add = |label, text: String| lines.push(Line { label, text });
    for turn in &miss.dialogue {
        add("customer", turn.message.clone());
        for call in &turn.calls {
            let asked = short(&output::call(&call.tool, &call.args), CALL_WIDTH);
            let outcome = short(&call.outcome, CALL_WIDTH);
            add("called", format!("{asked} → {outcome}"));
        }
        add("desk", turn.answer.clone());
        // The error of a run that a mismatch has ended only repeats it.
        if let Some(error) = &turn.error
            && miss.mismatch.is_none()
        {
            add("error", error.clone());
        }
    }

    if let Some(mismatch) = &miss.mismatch {
        add("stale", mismatch.message.clone());
        for difference in &mismatch.differences {
            let text = format!(
                "{}\nrecorded: {}\nnow:      {}",
                difference.part,
                one_line(difference.recorded.as_deref().unwrap_or("(not there)")),
                one_line(difference.now.as_deref().unwrap_or("(not there)")),
            );
            add("differs", text);
        }
    } else if miss.unmet.is_empty() {
        add("error", miss.error.clone().unwrap_or_default());
    } else {
        match miss.dialogue.last().and_then(|turn| turn.reason.as_ref()) {
            Some(reason) => add("ended", format!("{} ({reason})", miss.status)),
            None => add("ended", miss.status.to_string()),
        }
        for unmet in &miss.unmet {
            add(
                "failed",
                format!("{}\n{}", unmet.part, unmet.found.join("\n")),
            );
        }
    }
    lines
}
