//! What a terminal shows while it waits: a model's download, and a run's task tree.
//!
//! All of it goes to standard error. Where that is not a terminal, a long wait gets a line now and
//! then, and nothing is drawn.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use agent_reach::model::Progress;
use agent_reach::{
    CallSummary, Error, Journal, Outcome, RunHandle, Runtime, RuntimeBuilder, Status, Task,
    Topology,
};
use console::{Term, style};
use indicatif::{HumanBytes, HumanDuration, MultiProgress, ProgressBar, ProgressStyle};

use crate::output;

const SPINNER_TICK: Duration = Duration::from_millis(100);
/// How often the time left is printed where there is no terminal.
const LINE_PACE: Duration = Duration::from_secs(20);

/// A model may report its progress while a run's tree is drawn, and the two share the screen.
static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A builder for a runtime that shows how its models get ready.
pub(crate) fn runtime_builder(topology: Topology) -> RuntimeBuilder {
    let current = Mutex::new(None);
    Runtime::builder(topology).on_progress(move |progress| {
        let mut current = current.lock().unwrap_or_else(PoisonError::into_inner);
        current.take_if(|shown: &mut Activity| shown.bar.message() != progress.activity);
        if progress.done >= progress.total {
            *current = None;
        } else {
            let shown = current.get_or_insert_with(|| Activity::start(&progress));
            shown.advance(&progress);
        }
    })
}

/// An activity that is being shown. Its bar goes when it is dropped.
struct Activity {
    bar: ProgressBar,
    last_line: Instant,
}

impl Activity {
    fn start(progress: &Progress) -> Self {
        let bar = ProgressBar::new(progress.total)
            .with_message(progress.activity.clone())
            .with_position(progress.done)
            .with_style(bar_style(
                "{msg} {wide_bar} {bytes}/{total_bytes} {eta:>3} left",
            ));
        let bar = SCREEN.insert(0, bar);
        // What a resumed download already had says nothing of its speed. The estimate forgets that
        // only if it has seen it.
        bar.tick();
        bar.reset_eta();
        if bar.is_hidden() {
            let total = HumanBytes(progress.total);
            output::note(format!("{} ({total})", progress.activity));
        }
        Self {
            bar,
            last_line: Instant::now(),
        }
    }

    fn advance(&mut self, progress: &Progress) {
        self.bar.set_length(progress.total);
        self.bar.set_position(progress.done);
        if self.bar.is_hidden() && self.last_line.elapsed() >= LINE_PACE {
            self.last_line = Instant::now();
            output::note(format!(
                "{}: {}%, about {} left",
                progress.activity,
                100 * progress.done / progress.total,
                HumanDuration(self.bar.eta())
            ));
        }
    }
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
    let spinner = SCREEN.add(spinner);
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
