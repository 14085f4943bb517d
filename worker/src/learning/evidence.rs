//! Finds a model's quotes in the journal. What is not found there was not observed.

use reach_shared::id::{CallId, RunId, TaskId};
use reach_shared::journal::event::Failure;
use reach_shared::journal::state::{Ledger, TaskState};
use reach_shared::journal::thought::Citation;
use reach_shared::topology::BUILTIN_PREFIX;
use reach_shared::{json, text};
use serde_json::Value;

/// A shorter quote is found anywhere by chance, so it counts only if it is a whole value.
const LEAST_CHARS: usize = 4;
const MOST_CHARS: usize = 300;

/// One observation.
pub(crate) struct Source<'a> {
    run: Option<&'a RunId>,
    task: TaskId,
    call: Option<CallId>,
    pub value: Value,
    failure: Option<Failure>,
    pub wrote: bool,
}

impl Source<'_> {
    /// It came from a tool or a worker, not from the gate or an approver.
    pub(crate) fn is_real(&self) -> bool {
        !matches!(self.failure, Some(Failure::Refused | Failure::Declined))
    }

    /// It shows something. An empty result fits any explanation.
    pub(crate) fn is_solid(&self) -> bool {
        self.failure.is_none() && json::leaves(&self.value).any(|leaf| leaf != "")
    }

    fn has(&self, quote: &str) -> bool {
        let whole = bare(&json::text(&self.value));
        whole == quote
            || match quote.chars().count() {
                0 => false,
                1..LEAST_CHARS => {
                    json::leaves(&self.value).any(|leaf| bare(&json::text(leaf)) == quote)
                }
                _ => whole.contains(quote),
            }
    }
}

/// Without the case, spaces and quotation marks that models vary when they copy JSON.
fn bare(text: &str) -> String {
    text.chars()
        .filter(|c| !c.is_whitespace() && !"\"'\\".contains(*c))
        .flat_map(char::to_lowercase)
        .collect()
}

fn of_calls<'a>(run: Option<&'a RunId>, task: &'a TaskState) -> impl Iterator<Item = Source<'a>> {
    task.calls
        .iter()
        .filter(|call| !call.tool.starts_with(BUILTIN_PREFIX))
        .filter_map(move |call| {
            let result = call.result()?;
            let wrote = call.is_write() && call.succeeded();
            Some(Source {
                run,
                task: task.node.id,
                call: Some(call.id),
                value: result.value.to_value(),
                failure: result.failure,
                wrote,
            })
        })
}

fn of_result(task: &TaskState) -> Option<Source<'_>> {
    Some(Source {
        run: None,
        task: task.node.id,
        call: None,
        value: task.result()?,
        failure: None,
        wrote: false,
    })
}

/// What one node of a plan observed. Of another worker's, only its result is seen.
pub(crate) fn of_node(node: &TaskState) -> Vec<Source<'_>> {
    if node.node.probe {
        of_calls(None, node).collect()
    } else {
        of_result(node).into_iter().collect()
    }
}

/// All that a task has been shown: its own and its nodes' observations, the results that it follows, and its
/// worker's earlier calls in the conversation.
pub(crate) fn of_task<'a>(ledger: &'a Ledger, task: &'a TaskState) -> Vec<Source<'a>> {
    let run = &ledger.run;
    let followed = task
        .node
        .after
        .iter()
        .filter_map(|id| of_result(run.task(*id)?));
    let earlier = ledger.earlier.iter().flat_map(|run| {
        let own = run
            .tasks
            .iter()
            .filter(|other| other.node.worker == task.node.worker);
        own.flat_map(|other| of_calls(Some(&run.id), other))
    });
    of_calls(None, task)
        .chain(run.nodes_of(task).flat_map(of_node))
        .chain(followed)
        .chain(earlier)
        .collect()
}

pub(crate) fn cite<'a>(
    sources: impl IntoIterator<Item = &'a Source<'a>>,
    quote: &str,
) -> Option<Citation> {
    let wanted = bare(quote);
    let source = sources.into_iter().find(|source| source.has(&wanted))?;
    Some(Citation {
        run: source.run.cloned(),
        task: source.task,
        call: source.call,
        quote: text::head(quote.trim(), MOST_CHARS).into(),
    })
}

/// The note for something that is dropped because of its quote.
pub(crate) fn not_found(what: &str, quote: &str) -> String {
    format!(
        "{what} was dropped: no observation has the quote {:?}",
        text::head(quote, 100)
    )
}
