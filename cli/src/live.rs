//! What a terminal shows while it waits: the model's download, and a run's task tree.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use agent_reach::model::Progress;
use agent_reach::{Error, Journal, Outcome, RunHandle, Status, Task};
use console::{Term, style};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use crate::output;

fn bar_style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

/// A builder for a runtime that shows how its downloads go.
pub(crate) fn runtime_builder(topology: agent_reach::Topology) -> agent_reach::RuntimeBuilder {
    agent_reach::Runtime::builder(topology).on_progress(progress_bars())
}

/// Draws a bar for each activity, or prints one line where there is no terminal to draw on.
pub(crate) fn progress_bars() -> impl Fn(Progress) + Send + Sync {
    let current = Mutex::new(None::<ProgressBar>);
    move |progress| {
        let mut current = current.lock().unwrap_or_else(PoisonError::into_inner);
        current
            .take_if(|bar| bar.message() != progress.activity)
            .inspect(|bar| bar.finish_and_clear());
        let bar = current.get_or_insert_with(|| {
            let bar = ProgressBar::new(progress.total).with_message(progress.activity.clone());
            if bar.is_hidden() {
                output::note(format_args!(
                    "{} ({})",
                    progress.activity,
                    HumanBytes(progress.total)
                ));
            }
            bar.with_style(bar_style("{msg} {wide_bar} {bytes}/{total_bytes} {eta:>3}"))
        });
        bar.set_position(progress.done);
        if progress.done >= progress.total {
            bar.finish_and_clear();
        }
    }
}

/// Waits for a run, drawing its task tree meanwhile if standard error is a terminal.
pub(crate) async fn watch(journal: &Journal, run: &RunHandle) -> Result<Outcome, Error> {
    let spinner =
        ProgressBar::new_spinner().with_style(bar_style("{msg}{spinner:.cyan} {elapsed:.dim}"));
    if spinner.is_hidden() {
        return run.outcome().await;
    }
    spinner.enable_steady_tick(Duration::from_millis(100));
    let draw = async {
        let mut events = journal.events(run.id(), 0);
        while let Ok(Some(_)) = events.next().await {
            spinner.set_message(tree(&journal.tasks(run.id()).await.unwrap_or_default()));
        }
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = run.outcome() => outcome,
        never = draw => never,
    };
    spinner.finish_and_clear();
    output::note(tree(&journal.tasks(run.id()).await.unwrap_or_default()));
    outcome
}

fn tree(tasks: &[Task]) -> String {
    let mut lines = Vec::new();
    branch(tasks, None, "", &mut lines);
    let width = usize::from(Term::stderr().size().1).saturating_sub(1);
    lines
        .iter()
        .map(|line| format!("{}\n", console::truncate_str(line, width, "…")))
        .collect()
}

fn branch(tasks: &[Task], parent: Option<u32>, indent: &str, lines: &mut Vec<String>) {
    let children: Vec<_> = tasks
        .iter()
        .filter(|task| task.parent == parent && task.status != Status::Skipped)
        .collect();
    for (index, task) in children.iter().enumerate() {
        let (fork, trunk) = if index + 1 == children.len() {
            ("└─", "   ")
        } else {
            ("├─", "│  ")
        };
        let status = output::status_style(task.status)
            .for_stderr()
            .apply_to(task.status);
        let text = output::one_line(task.text.as_deref().unwrap_or(""));
        let verdict = task
            .hypothesis
            .as_ref()
            .and_then(|hypothesis| hypothesis.accepted);
        let verdict = verdict.map_or(
            "",
            |accepted| if accepted { ", accepted" } else { ", rejected" },
        );
        lines.push(format!(
            "{indent}{fork} {} {status}{verdict}  {text}",
            style(&task.name).bold().for_stderr()
        ));
        for call in &task.calls {
            let mark = match call.ok {
                Some(true) => style("✓").green(),
                Some(false) => style("✗").red(),
                None => style("…").cyan(),
            };
            lines.push(format!(
                "{indent}{trunk}{} {}",
                mark.for_stderr(),
                style(output::call(&call.tool, &call.args))
                    .dim()
                    .for_stderr()
            ));
        }
        branch(tasks, Some(task.id), &format!("{indent}{trunk}"), lines);
    }
}
