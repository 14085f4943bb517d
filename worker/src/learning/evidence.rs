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
use reach_shared::{json, rows, text};
use serde_json::Value;

use super::quote;
use crate::tool::Builtin;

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
    /// It is the result of `reach_calculate`, which can be quoted but observes nothing.
    pub is_calculation: bool,
}

impl Source<'_> {
    /// Whether it came from a tool or a worker, and not from the gate or an approver.
    pub(crate) fn is_real(&self) -> bool {
        !matches!(self.failure, Some(Failure::Refused | Failure::Declined))
    }

    /// Whether it shows something. An error or an empty result fits any explanation.
    pub(crate) fn is_solid(&self) -> bool {
        self.wrote || (self.failure.is_none() && !is_empty(&self.value))
    }

    /// Whether it is of this task of the present run.
    pub(crate) fn is_of_task(&self, task: TaskId) -> bool {
        self.run.is_none() && self.task == task
    }

    pub(crate) fn is_cited_by(&self, citation: &Citation) -> bool {
        self.run == citation.run.as_ref()
            && self.task == citation.task
            && self.call == citation.call
    }

    /// Says that these words stand here.
    pub(crate) fn citation(&self, quote: String) -> Citation {
        Citation {
            run: self.run.cloned(),
            task: self.task,
            call: self.call,
            quote,
        }
    }
}

/// Whether a result is what asking for a wrong name gives too: no values, a page without items, or
/// the one row of zeros that a count of nothing comes to.
pub(crate) fn is_empty(result: &Value) -> bool {
    let is_blank = |leaf: &Value| leaf == "";
    let is_zero = |leaf: &Value| json::text(leaf).parse() == Ok(0.0_f64);
    match rows::of(result) {
        Ok([]) => true,
        Ok([row]) if result.is_array() => {
            json::leaves(row).all(|leaf| is_blank(leaf) || is_zero(leaf))
        }
        _ => json::leaves(result).all(is_blank),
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
    sources.into_iter().find_map(|source| {
        let found = quote::find(&source.value, quote)?;
        Some(source.citation(found))
    })
}

/// The note for something that is dropped because no source has its quote.
pub(crate) fn not_found(what: &str, quote: &str) -> String {
    let quote = text::head(quote, NOT_FOUND_CHARS);
    format!("{what} was dropped: no observation has the quote {quote:?}")
}

/// The results of a task's calls. Of the built-in tools, only a calculation has one to quote. Rows
/// that the model has typed into a query itself are left out.
fn of_calls<'a>(run: Option<&'a RunId>, task: &TaskState) -> Vec<Source<'a>> {
    let mut sources = Vec::new();
    for call in &task.calls {
        let is_calculation = call.tool == Builtin::Calculate.name();
        if (is_calculation || !call.tool.starts_with(BUILTIN_PREFIX))
            && let Some(result) = call.result()
            && !(result.echo && call.succeeded())
        {
            sources.push(Source {
                run,
                task: task.node.id,
                call: Some(call.id),
                failure: result.failure,
                value: result.value.to_value(),
                wrote: call.is_write() && call.succeeded(),
                is_calculation,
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
        is_calculation: false,
    })
}
