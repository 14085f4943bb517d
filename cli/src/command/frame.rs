//! Shows one frame of a replay: what a model saw and said in one step, and what came of it.

use std::io;

use agent_reach::replay::{Frame, FrameCall};
use agent_reach::{Hypothesis, Status, Task};
use console::style;
use serde_json::Value;

use crate::output::{self, field, one_line};

/// How much of a long text a brief frame shows.
const BRIEF_WIDTH: usize = 500;

/// How much of a frame is shown.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    /// It is one of many, so the prompt is left out and long texts are cut.
    Brief,
    Full,
}

impl Detail {
    fn fit(self, text: &str) -> String {
        match self {
            Self::Brief => output::short(text, BRIEF_WIDTH),
            Self::Full => text.to_owned(),
        }
    }
}

pub(super) fn show(frame: &Frame, detail: Detail) -> io::Result<()> {
    let is_full = detail == Detail::Full;
    // In brief, a Ralph iteration shows the plan that it made in place of its reply's text.
    let is_iteration = frame.iteration.is_some();

    show_heading(frame)?;
    if is_full {
        field("saw", &frame.prompt)?;
    }
    field("thought", &detail.fit(&frame.reasoning))?;
    if is_full || !is_iteration {
        field("said", &detail.fit(&frame.text))?;
    }
    for call in &frame.calls {
        show_call(call, detail)?;
    }
    field("reflect", &reflection_text(frame))?;
    if is_full || is_iteration {
        field("plan", &plan_text(frame))?;
    }
    for note in &frame.notes {
        field("note", note)?;
    }
    if let Some(status) = frame.ended {
        field("ended", status.as_str())?;
    }
    output::line("")
}

fn show_heading(frame: &Frame) -> io::Result<()> {
    let place = match (frame.iteration, frame.step) {
        (Some(iteration), _) => format!("iteration {iteration}"),
        (None, Some(step)) => format!("step {step}"),
        (None, None) => "reflection".into(),
    };
    let title = format!(
        "Frame {}: {}#{}, {place}",
        frame.frame, frame.worker, frame.task
    );
    let facts = format!(
        "plan version {}, {} tokens",
        frame.plan_version,
        frame.usage.tokens()
    );
    output::line(format!("{}  {}", style(title).bold(), style(facts).dim()))
}

fn show_call(call: &FrameCall, detail: Detail) -> io::Result<()> {
    let verdicts: Vec<&str> = call
        .verdicts
        .iter()
        .map(|verdict| verdict.as_str())
        .collect();
    let called = output::call(&call.tool, &call.args);
    field(
        "called",
        &format!("{called} ({})", verdicts.join(", then ")),
    )?;
    if let Some(approver) = &call.approved_by {
        field("approver", approver)?;
    }
    if let Some(args) = &call.proposed_args {
        field("proposed", &output::call(&call.tool, args))?;
    }
    if let Some(is_ok) = call.ok {
        let label = if is_ok { "result" } else { "error" };
        field(label, &detail.fit(&output::unquoted(&call.result)))?;
    }
    Ok(())
}

/// The plan as it stood after the frame, with a line for each task and for each hypothesis.
pub(super) fn plan_text(frame: &Frame) -> String {
    let tasks = frame
        .plan
        .iter()
        .filter(|task| task.status != Status::Skipped);
    as_lines(tasks.map(task_text))
}

fn task_text(task: &Task) -> String {
    let status = match task.status {
        Status::Queued => "pending",
        other => other.as_str(),
    };
    let text = one_line(task.text.as_deref().unwrap_or(""));
    let line = format!("{}#{} {status}  {text}", task.name, task.id);
    match &task.hypothesis {
        Some(hypothesis) => format!("{line}\n  {}", hypothesis_text(hypothesis)),
        None => line,
    }
}

fn hypothesis_text(hypothesis: &Hypothesis) -> String {
    let verdict = hypothesis.standing;
    let key = if hypothesis.key { ", key" } else { "" };
    let source = match hypothesis.cites {
        Some(task) => format!("#{task}"),
        None => "the request".into(),
    };
    let premise = one_line(&hypothesis.premise);
    let expected = one_line(&hypothesis.expected);
    format!("{verdict}{key}, from {source}: {premise} Expects: {expected}")
}

/// What the model concluded, with a line for each finding. It is empty if it did not reflect.
pub(super) fn reflection_text(frame: &Frame) -> String {
    let reflection = &frame.reflection;
    let text = |value: &Value| value.as_str().map(one_line);
    let mut lines = Vec::new();
    if let Some(is_met) = reflection["goal_met"].as_bool() {
        let verdict = if is_met { "met" } else { "not met" };
        let missing = text(&reflection["missing"]).unwrap_or_default();
        lines.push(format!("Goal {verdict}. {missing}"));
    }
    if let Some(what) = text(&reflection["mistake"]["what"]) {
        let quote = &reflection["mistake"]["cites"]["quote"];
        lines.push(format!("Went wrong: {what} Quote: {quote}"));
    }
    if let Some(rule) = text(&reflection["lesson"]["rule"])
        && let Some(counterexample) = text(&reflection["lesson"]["counterexample"])
    {
        lines.push(format!("Lesson: {rule} Not when: {counterexample}"));
    }
    if let Some(applied) = reflection["applied"].as_array() {
        for card in applied {
            let verdict = if card["held"] == true {
                "held"
            } else {
                "did not hold"
            };
            lines.push(format!("Card {} {verdict}.", card["card"]));
        }
    }
    as_lines(lines)
}

/// Ends every text with a newline, the last too, so that a diff treats them all alike.
fn as_lines(texts: impl IntoIterator<Item = String>) -> String {
    let mut joined = String::new();
    for text in texts {
        joined.push_str(text.trim_end());
        joined.push('\n');
    }
    joined
}
