//! What a terminal shows while it waits: a model's download, and a run's task tree.
//!
//! All of it goes to standard error, and nothing is drawn where that is not a terminal.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use agent_reach::model::Progress;
use agent_reach::{
    CallSummary, Error, Journal, Outcome, RunHandle, Runtime, RuntimeBuilder, Status, Task,
    Topology,
};
use console::{Term, style};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use crate::output;

const SPINNER_TICK: Duration = Duration::from_millis(100);

/// A builder for a runtime that shows how its downloads go.
pub(crate) fn runtime_builder(topology: Topology) -> RuntimeBuilder {
    let current_bar = Mutex::new(None);
    Runtime::builder(topology).on_progress(move |progress| {
        let mut current_bar = current_bar.lock().unwrap_or_else(PoisonError::into_inner);
        show_progress(&mut current_bar, &progress);
    })
}

/// Moves the current bar on, or replaces it if another activity has begun.
fn show_progress(current_bar: &mut Option<ProgressBar>, progress: &Progress) {
    if let Some(earlier) = current_bar.take_if(|bar| bar.message() != progress.activity) {
        earlier.finish_and_clear();
    }
    let bar = current_bar.get_or_insert_with(|| start_bar(progress));
    bar.set_position(progress.done);
    if progress.done >= progress.total {
        bar.finish_and_clear();
    }
}

/// Draws a bar for an activity, or prints one line where there is no terminal to draw on.
fn start_bar(progress: &Progress) -> ProgressBar {
    let bar = ProgressBar::new(progress.total).with_message(progress.activity.clone());
    if bar.is_hidden() {
        output::note(format!(
            "{} ({})",
            progress.activity,
            HumanBytes(progress.total)
        ));
    }
    bar.with_style(bar_style("{msg} {wide_bar} {bytes}/{total_bytes} {eta:>3}"))
}

fn bar_style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

/// Waits for a run, drawing its task tree meanwhile if standard error is a terminal.
pub(crate) async fn watch(journal: &Journal, run: &RunHandle) -> Result<Outcome, Error> {
    let spinner =
        ProgressBar::new_spinner().with_style(bar_style("{msg}{spinner:.cyan} {elapsed:.dim}"));
    if spinner.is_hidden() {
        return run.outcome().await;
    }
    spinner.enable_steady_tick(SPINNER_TICK);
    let redraw = async {
        let mut events = journal.events(run.id(), 0);
        while let Ok(Some(_)) = events.next().await {
            spinner.set_message(task_tree(journal, run.id()).await);
        }
        // Only the outcome ends the wait, even if the events end first or cannot be read.
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = run.outcome() => outcome,
        never = redraw => never,
    };
    spinner.finish_and_clear();
    output::note(task_tree(journal, run.id()).await);
    outcome
}

/// A run's tasks and their calls, one to a line, cut to the terminal's width.
async fn task_tree(journal: &Journal, run: &str) -> String {
    let tasks = journal.tasks(run).await.unwrap_or_default();
    let mut lines = Vec::new();
    add_children(&mut lines, &tasks, None, "");

    let (_rows, columns) = Term::stderr().size();
    let width = usize::from(columns).saturating_sub(1);
    let mut tree = String::new();
    for line in &lines {
        tree.push_str(&console::truncate_str(line, width, "…"));
        tree.push('\n');
    }
    tree
}

/// Adds the lines of every task under `parent`, and of the tasks under those.
fn add_children(lines: &mut Vec<String>, tasks: &[Task], parent: Option<u32>, indent: &str) {
    let children: Vec<&Task> = tasks
        .iter()
        .filter(|task| task.parent == parent && task.status != Status::Skipped)
        .collect();
    for (index, task) in children.iter().enumerate() {
        let is_last = index + 1 == children.len();
        let fork = if is_last { "└─" } else { "├─" };
        let trunk = if is_last { "   " } else { "│  " };
        lines.push(format!("{indent}{fork} {}", task_line(task)));

        let inner_indent = format!("{indent}{trunk}");
        for call in &task.calls {
            lines.push(format!("{inner_indent}{}", call_line(call)));
        }
        add_children(lines, tasks, Some(task.id), &inner_indent);
    }
}

fn task_line(task: &Task) -> String {
    let name = style(&task.name).bold().for_stderr();
    let status = output::status_style(task.status)
        .for_stderr()
        .apply_to(task.status);
    let verdict = match task
        .hypothesis
        .as_ref()
        .and_then(|hypothesis| hypothesis.accepted)
    {
        Some(true) => ", accepted",
        Some(false) => ", rejected",
        None => "",
    };
    let text = output::one_line(task.text.as_deref().unwrap_or(""));
    format!("{name} {status}{verdict}  {text}")
}

fn call_line(call: &CallSummary) -> String {
    let mark = match call.ok {
        Some(is_ok) => output::mark(is_ok),
        None => style("…").cyan(),
    };
    let text = style(output::call(&call.tool, &call.args)).dim();
    format!("{} {}", mark.for_stderr(), text.for_stderr())
}
