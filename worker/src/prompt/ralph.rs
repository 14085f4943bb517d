//! The request for one iteration of the Ralph loop.
//!
//! It is built anew each time from the goal, the plan, the latest observations and the cards, so it
//! does not grow with what the model has said.

use std::fmt::Write;

use reach_shared::journal::event::Finding;
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{RelatedTask, TaskView};
use reach_shared::journal::thought::Iteration;
use reach_shared::model::message::{Message, ModelRequest};
use reach_shared::topology::{Limits, Worker};
use reach_shared::{json, text};

use super::observation::{DATA_NOTE, call_and_result, task_result};
use super::room::Room;
use super::turns::{add_earlier_answer, add_given_history, earlier_message};
use crate::learning::ralph::{GUIDE, Known, schema};
use crate::learning::{evidence, reflect};
use crate::tool::Toolbox;

/// How much is shown of a node's action, of its premise, and of what it expects.
const STATEMENT_CHARS: usize = 300;

/// Builds the request for a Ralph task's next iteration.
pub(super) struct IterationPrompt<'a> {
    pub settings: &'a Worker,
    pub limits: &'a Limits,
    pub toolbox: &'a Toolbox,
    pub view: TaskView<'a>,
    pub room: &'a Room,
}

impl IterationPrompt<'_> {
    /// The request, for a task that has this `opening`.
    pub(super) fn request(&self, opening: String) -> ModelRequest {
        let mut request = ModelRequest::default();
        request.instructions = self.instructions();
        add_given_history(&mut request.messages, self.view, self.room);
        for turn in self.room.earlier_turns(self.view) {
            request.messages.push(earlier_message(turn, self.room));
            add_earlier_answer(&mut request.messages, turn, self.room);
        }

        let is_aborted = |node: &RelatedTask<'_>| {
            let ending = node.ending();
            ending.is_some_and(|ending| ending.status == Status::Aborted)
        };
        let nodes: Vec<_> = self
            .view
            .planned()
            .filter(|node| !is_aborted(node))
            .collect();
        let mut text = opening;
        self.add_plan(&mut text, &nodes);
        self.add_notes(&mut text);
        request.messages.push(Message::User(text));

        let known = self.known(&nodes);
        request.output = Some(schema(self.settings, self.toolbox, Some(&known)).into());
        request
    }

    /// The instructions are the same in every iteration and every run.
    fn instructions(&self) -> String {
        let mut text = format!(
            "{}\n\n{GUIDE}\n\n{}\n\nActions are carried out by:",
            self.settings.instructions,
            reflect::QUESTIONS
        );
        for entry in self.toolbox.own() {
            let tool = &entry.spec;
            let arguments: Vec<&str> = match tool.parameters["properties"].as_object() {
                Some(properties) => properties.keys().map(String::as_str).collect(),
                None => Vec::new(),
            };
            let arguments = arguments.join(", ");
            let _ = write!(text, "\n- {}({arguments}): {}", tool.name, tool.description);
        }
        if let Some(output) = &self.settings.output {
            let _ = write!(
                text,
                "\n\nAn answer's `text` is JSON that fits this schema: {}",
                output.source()
            );
        }
        format!(
            "{}\n\n{DATA_NOTE}\n\nAnswer with JSON only, fitting this schema: {}",
            text.trim_start(),
            schema(self.settings, self.toolbox, None)
        )
    }

    /// What the reply can refer to.
    fn known(&self, nodes: &[RelatedTask<'_>]) -> Known<'_> {
        let task = self.view.task();
        let mut known = Known {
            observed: Vec::new(),
            untested: Vec::new(),
            pending: Vec::new(),
            cards: reflect::shown_cards(self.view),
            has_seen_nothing: nodes.is_empty() && evidence::of_task(self.view).is_empty(),
        };
        for node in nodes {
            let id = node.node().id;
            if node.ending().is_none() {
                known.pending.push(id);
                continue;
            }
            known.observed.push(id);
            if task.accepted(id).is_none() {
                known.untested.push(id);
            }
        }
        known
    }

    /// Adds the latest nodes. Only what was observed since the last iteration is shown in full.
    fn add_plan(&self, text: &mut String, nodes: &[RelatedTask<'_>]) {
        if nodes.is_empty() {
            *text += "\n\nThere is no plan yet.";
            return;
        }
        *text += "\n\nThe plan:";
        let left_out = nodes.len().saturating_sub(self.room.listed);
        for node in &nodes[left_out..] {
            let chars = if node.ended_seq() > self.view.task().iterated_seq {
                self.room.chars
            } else {
                self.room.folded_chars
            };
            self.add_node(text, *node, chars);
        }
    }

    fn add_node(&self, text: &mut String, node: RelatedTask<'_>, chars: usize) {
        let entry = node.node();
        let Some(hypothesis) = &entry.hypothesis else {
            return;
        };
        let state = match (node.ending(), self.view.task().accepted(entry.id)) {
            (None, _) => "pending",
            (Some(_), None) => "done, no verdict",
            (Some(_), Some(true)) => "accepted",
            (Some(_), Some(false)) => "rejected",
        };
        let key = if hypothesis.key { ", key" } else { "" };
        let _ = write!(
            text,
            "\n\nNode {} ({state}{key}): {}\nPremise: {}\nExpected: {}",
            entry.id,
            text::head(entry.text.as_deref().unwrap_or(""), STATEMENT_CHARS),
            text::head(&hypothesis.premise, STATEMENT_CHARS),
            text::head(&hypothesis.expected, STATEMENT_CHARS)
        );
        add_observations(text, node, chars);
    }

    /// Adds what the last iteration left for this one, and which round this is.
    fn add_notes(&self, text: &mut String) {
        let task = self.view.task();
        *text += "\n\n";
        if let Some(last) = task.iterations.last() {
            add_last_iteration(text, last);
        }
        if let Some(step) = task.steps.last()
            && let Some(feedback) = step.finding.as_ref().and_then(Finding::feedback)
        {
            let _ = writeln!(text, "{feedback}");
        }

        let round = task.iterations.len() + 1;
        let most = self.limits.max_iterations.get();
        let conclusion = task
            .iterations
            .iter()
            .find_map(|iteration| iteration.conclusion.as_ref());
        if let Some(conclusion) = conclusion {
            *text += "This is the last round. Confirm or correct your answer: ";
            *text += conclusion.ending.answer.as_deref().unwrap_or("");
        } else if round >= most {
            *text += "This is the last round, so answer now.";
        } else {
            let _ = write!(text, "This is round {round} of at most {most}.");
        }
    }
}

/// Adds what a node observed: the calls of a probe, or the result of another worker's task.
fn add_observations(text: &mut String, node: RelatedTask<'_>, chars: usize) {
    if let Some(probe) = node.own_probe() {
        for call in probe.calls.iter().filter(|call| call.reaches_a_tool()) {
            let _ = write!(text, "\n{}", call_and_result(call, chars));
        }
        // A probe has a result only if its model answered in place of calling a tool.
        if let Some(said) = probe.result() {
            let said = json::text(&said);
            let _ = write!(text, "\nNo call was made: {}", text::head(&said, chars));
        }
    } else if let Some(result) = task_result(node, chars) {
        let _ = write!(text, "\n{result}");
    }
    if let Some(ending) = node.ending()
        && ending.status != Status::Done
    {
        let _ = write!(text, "\nIt ended as {}.", ending.status);
    }
}

/// Adds a line for each part of an iteration's reflection, and for each thing that was dropped.
fn add_last_iteration(text: &mut String, last: &Iteration) {
    if let Some(reflection) = &last.reflection {
        if !reflection.missing.is_empty() {
            let _ = writeln!(text, "Missing last round: {}", reflection.missing);
        }
        if let Some(mistake) = &reflection.mistake {
            let _ = writeln!(text, "Went wrong last round: {}", mistake.what);
        }
        if let Some(lesson) = &reflection.lesson {
            let _ = writeln!(text, "Your lesson last round: {}", lesson.rule);
        }
    }
    for dropped in &last.dropped {
        let _ = writeln!(text, "{dropped}.");
    }
}
