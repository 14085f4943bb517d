//! Finds a model's quotes in the journal.
//!
//! A model backs a verdict, an answer or a mistake with a quote. [`of_task`] and [`of_node`] list
//! what it has been shown, and [`cite`] looks the quote up there. What is not found was not
//! observed, and the claim that rests on it is dropped.

use reach_shared::id::{CallId, RunId, TaskId};
use reach_shared::journal::event::Failure;
use reach_shared::journal::state::{RelatedTask, TaskState, TaskView};
use reach_shared::journal::thought::Citation;
use reach_shared::topology::BUILTIN_PREFIX;
use reach_shared::{json, text};
use serde_json::Value;

/// A shorter quote is found anywhere by chance, so it counts only if it is a whole value.
const LEAST_CHARS: usize = 4;

/// How much of a quote the journal keeps.
const CITED_CHARS: usize = 300;

/// How much of a quote that was not found is repeated to the model.
const NOT_FOUND_CHARS: usize = 100;

/// One observation: the result of a call, or of another worker's task.
pub(crate) struct Source<'a> {
    /// The run, if it is an earlier one of the conversation.
    run: Option<&'a RunId>,
    task: TaskId,
    /// This is `None` for the result of a task.
    call: Option<CallId>,
    failure: Option<Failure>,
    /// What was observed.
    pub value: Value,
    /// It is the result of a write that took effect.
    pub wrote: bool,
}

impl Source<'_> {
    /// Whether it came from a tool or a worker, and not from the gate or an approver.
    pub(crate) fn is_real(&self) -> bool {
        !matches!(self.failure, Some(Failure::Refused | Failure::Declined))
    }

    /// Whether it shows something. An error or an empty result fits any explanation.
    pub(crate) fn is_solid(&self) -> bool {
        self.failure.is_none() && json::leaves(&self.value).any(|leaf| leaf != "")
    }

    /// Whether it holds a quote, which must be [`normalised`].
    fn has(&self, quote: &str) -> bool {
        let whole = normalised(&json::text(&self.value));
        if whole == quote {
            return true;
        }
        let is_quote = |leaf: &Value| normalised(&json::text(leaf)) == quote;
        match quote.chars().count() {
            0 => false,
            1..LEAST_CHARS => json::leaves(&self.value).any(is_quote),
            _ => whole.contains(quote),
        }
    }
}

/// All that a task has been shown: its own and its nodes' observations, the results that it
/// follows, and its worker's earlier calls in the conversation.
pub(crate) fn of_task(view: TaskView<'_>) -> Vec<Source<'_>> {
    let mut sources = of_calls(None, view.task());
    sources.extend(view.planned().flat_map(of_node));
    sources.extend(view.followed().filter_map(of_result));
    for turn in view.earlier_turns() {
        for task in turn.own_tasks() {
            sources.extend(of_calls(Some(turn.run_id()), task));
        }
    }
    sources
}

/// What one node of a plan observed. Of another worker's task, only the result is seen.
pub(crate) fn of_node(node: RelatedTask<'_>) -> Vec<Source<'_>> {
    if let Some(probe) = node.own_probe() {
        return of_calls(None, probe);
    }
    match of_result(node) {
        Some(result) => vec![result],
        None => Vec::new(),
    }
}

/// Says where a quote stands, in the first of the sources that has it.
pub(crate) fn cite<'a>(
    sources: impl IntoIterator<Item = &'a Source<'a>>,
    quote: &str,
) -> Option<Citation> {
    let wanted = normalised(quote);
    let source = sources.into_iter().find(|source| source.has(&wanted))?;
    Some(Citation {
        run: source.run.cloned(),
        task: source.task,
        call: source.call,
        quote: text::head(quote.trim(), CITED_CHARS).to_owned(),
    })
}

/// The note for something that is dropped because no source has its quote.
pub(crate) fn not_found(what: &str, quote: &str) -> String {
    let quote = text::head(quote, NOT_FOUND_CHARS);
    format!("{what} was dropped: no observation has the quote {quote:?}")
}

/// The results of a task's calls. The built-in tools observe nothing of their own.
fn of_calls<'a>(run: Option<&'a RunId>, task: &TaskState) -> Vec<Source<'a>> {
    let mut sources = Vec::new();
    for call in &task.calls {
        if !call.tool.starts_with(BUILTIN_PREFIX)
            && let Some(result) = call.result()
        {
            sources.push(Source {
                run,
                task: task.node.id,
                call: Some(call.id),
                failure: result.failure,
                value: result.value.to_value(),
                wrote: call.is_write() && call.succeeded(),
            });
        }
    }
    sources
}

fn of_result(task: RelatedTask<'_>) -> Option<Source<'_>> {
    Some(Source {
        run: None,
        task: task.node().id,
        call: None,
        failure: None,
        value: task.result()?,
        wrote: false,
    })
}

/// A text without the case, spaces and quotation marks that models vary when they copy JSON.
fn normalised(text: &str) -> String {
    text.chars()
        .filter(|c| !c.is_whitespace() && !matches!(c, '"' | '\'' | '\\'))
        .flat_map(char::to_lowercase)
        .collect()
}
