//! The request for one iteration of the Ralph loop.
//!
//! It is built anew each time from the goal, the plan, what has been found and the cards, so it does
//! not grow with what the model has said.

use std::fmt::Write;

use reach_shared::journal::event::Finding;
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{RelatedTask, TaskView};
use reach_shared::journal::thought::Iteration;
use reach_shared::journal::watch::Watch;
use reach_shared::model::message::{Message, ModelRequest};
use reach_shared::time::Millis;
use reach_shared::topology::{Limits, Tool, Worker};
use serde_json::Value;

use super::nodes::{ShownNode, add_earlier_call};
use super::observation::{DATA_NOTE, data};
use super::room::Room;
use super::turns::{add_earlier_answer, add_given_history, earlier_message};
use crate::learning::ralph::{self, Known, Offer};
use crate::learning::{evidence, reflect};
use crate::tool::{Builtin, Entry, Kind, Toolbox};

/// How many of the latest findings of a conversation's earlier turns are shown.
const EARLIER_FINDINGS: usize = 12;

/// Builds the request for a Ralph task's next iteration.
pub(super) struct IterationPrompt<'a> {
    pub settings: &'a Worker,
    pub limits: &'a Limits,
    pub toolbox: &'a Toolbox,
    pub view: TaskView<'a>,
    pub room: &'a Room,
    pub now: Millis,
}

impl<'a> IterationPrompt<'a> {
    /// The request, for a task that has this `opening`.
    pub(super) fn request(&self, opening: String) -> ModelRequest {
        let mut request = ModelRequest::default();
        add_given_history(&mut request.messages, self.view, self.room);
        for turn in self.room.earlier_turns(self.view) {
            request.messages.push(earlier_message(turn, self.room));
            add_earlier_answer(&mut request.messages, turn, self.room);
        }

        let nodes: Vec<_> = self
            .view
            .planned()
            .filter(|node| !is_aborted(*node))
            .collect();
        let known = self.known(&nodes);
        request.instructions = self.instructions(&known);
        let mut text = opening;
        if let Some(watch) = self.view.watch() {
            add_watch(&mut text, watch, self.room);
        }
        self.add_earlier_findings(&mut text);
        self.add_plan(&mut text, &nodes);
        text += "\n\n";
        self.add_choices(&mut text, &known);
        self.add_notes(&mut text, &known);
        request.messages.push(Message::User(text));
        request.output = Some(ralph::schema(self.settings, self.toolbox, &known).into());
        request
    }

    /// The instructions are the same in every run. Their end is left out until there is a result.
    fn instructions(&self, known: &Known<'_>) -> String {
        let guide = ralph::guide(self.toolbox);
        let mut text = format!("{}\n\n{guide}\n", self.settings.instructions);
        for entry in self.toolbox.own() {
            let spec = entry.described();
            let _ = match entry.kind {
                Kind::Worker => write!(text, "\nWorker {}: {}", spec.name, spec.description),
                _ => write!(
                    text,
                    "\nTool {} {}: {}",
                    spec.name, spec.parameters, spec.description
                ),
            };
        }
        for example in &self.settings.examples {
            if let Some(tool) = &example.call {
                let args = Value::from(example.args.clone());
                let _ = write!(text, "\nExample, for {:?}: {tool} {args}", example.input);
            }
        }
        if let Some(output) = &self.settings.output {
            let schema = output.source();
            let _ = write!(
                text,
                "\n\nAn answer's `text` is JSON that fits this schema: {schema}"
            );
        }
        if !known.has_seen_nothing {
            let _ = write!(text, "\n\n{}", ralph::ABOUT_RESULTS);
            if self.toolbox.holds_any(Tool::attaches_exhibits) {
                text += " Nor does reach_show {\"as\":\"bar\",\"columns\":[]}, which attaches \
                    the rows of the node that it cites to a later email.";
            }
        }
        format!("{}\n\n{DATA_NOTE}", text.trim_start())
    }

    /// What the reply can refer to.
    fn known(&self, nodes: &[RelatedTask<'_>]) -> Known<'a> {
        let task = self.view.task();
        let mut known = Known {
            cards: reflect::shown_cards(self.view),
            reported: self.view.watch().map(|watch| watch.reported.len()),
            has_seen_nothing: nodes.is_empty() && evidence::of_task(self.view).is_empty(),
            is_last: ralph::is_last_round(self.view, self.limits),
            ..Known::default()
        };
        for node in nodes {
            let entry = node.node();
            if node.ending().is_none() {
                known.pending.push(entry.id);
                continue;
            }
            known.observed.push(entry.id);
            if entry
                .hypothesis
                .as_ref()
                .is_some_and(|own| !own.premise.is_empty())
            {
                known.judgeable.push(entry.id);
                known.untested += usize::from(task.tested(entry.id).is_none());
            }
        }

        let mut entries: Vec<&Entry> = self.toolbox.own().collect();
        if !known.has_seen_nothing {
            let mut builtins = vec![Builtin::Calculate, Builtin::Read];
            if self.toolbox.holds_any(Tool::attaches_exhibits) {
                builtins.push(Builtin::Show);
            }
            entries.extend(
                builtins
                    .iter()
                    .filter_map(|one| self.toolbox.entry(one.name())),
            );
        }
        known.offers = entries
            .into_iter()
            .filter_map(|entry| self.offer(entry))
            .collect();
        known
    }

    /// If the rule of a tool's `choices` fails, the gate will refuse the call and say why.
    fn offer(&self, entry: &'a Entry) -> Option<Offer<'a>> {
        let mut parameters = entry.spec.parameters.clone();
        match &entry.kind {
            Kind::Worker => return None,
            Kind::Declared(tool) if !tool.policy.choices.is_empty() => {
                if let Ok(choices) = self.view.choices(&tool.policy.choices, self.now) {
                    parameters = choices.narrow(&parameters);
                }
            }
            Kind::Declared(_) | Kind::Builtin(_) => {}
        }
        Some(Offer {
            name: &entry.spec.name,
            parameters,
            observes: !entry.is_builtin(),
        })
    }

    /// Adds what the worker found in the conversation's earlier turns, so that a follow-up can build
    /// on it.
    fn add_earlier_findings(&self, text: &mut String) {
        let mut findings = Vec::new();
        for turn in self.room.earlier_turns(self.view) {
            let without_a_plan = turn.own_tasks().filter(|task| !task.node.probe);
            for call in without_a_plan.flat_map(|task| &task.calls) {
                if call.reaches_a_tool() {
                    let mut finding = String::new();
                    add_earlier_call(&mut finding, call, self.room);
                    findings.push(finding);
                }
            }
            for (node, tested) in turn.planned() {
                if !evidence::of_node(node).is_empty() {
                    let mut finding = String::new();
                    let shown = ShownNode {
                        node,
                        tested,
                        is_fresh: false,
                        is_own: false,
                    };
                    shown.add_to(&mut finding, self.room);
                    findings.push(finding);
                }
            }
        }
        let most = EARLIER_FINDINGS.min(self.room.listed);
        text.extend(findings.drain(findings.len().saturating_sub(most)..));
    }

    /// Adds the latest nodes. A result without a verdict stays whole for a `window` of nodes.
    fn add_plan(&self, text: &mut String, nodes: &[RelatedTask<'_>]) {
        let task = self.view.task();
        let nodes = &nodes[nodes.len().saturating_sub(self.room.listed)..];
        for (place, node) in nodes.iter().enumerate() {
            let tested = task.tested(node.node().id);
            let is_recent = nodes.len() - place <= self.room.window;
            let shown = ShownNode {
                node: *node,
                tested,
                is_fresh: node.ended_seq() > task.iterated_seq || (tested.is_none() && is_recent),
                is_own: true,
            };
            shown.add_to(text, self.room);
        }
    }

    /// Adds the schemas that `choices` narrow in this run.
    fn add_choices(&self, text: &mut String, known: &Known<'_>) {
        for offer in &known.offers {
            if let Some(tool) = self.toolbox.declared(offer.name)
                && !tool.policy.choices.is_empty()
            {
                let _ = writeln!(text, "Here {} takes: {}", offer.name, offer.parameters);
            }
        }
        if let Some(output) = &self.settings.output
            && !self.settings.choices.is_empty()
            && let Ok(choices) = self.view.choices(&self.settings.choices, self.now)
        {
            let _ = writeln!(
                text,
                "Here `text` must fit: {}",
                choices.narrow(output.source())
            );
        }
    }

    /// Adds what the last iteration left for this one, and which round this is.
    fn add_notes(&self, text: &mut String, known: &Known<'_>) {
        let task = self.view.task();
        let last = task.iterations.last();
        if let Some(last) = last {
            add_last_iteration(text, last);
        }
        if let Some(step) = task.steps.last()
            && let Some(feedback) = step.finding.as_ref().and_then(Finding::feedback)
        {
            let _ = writeln!(text, "{feedback}");
        }
        if !known.pending.is_empty() {
            let _ = writeln!(text, "{}", ralph::ABOUT_PENDING_NODES);
        }
        if !known.cards.is_empty() && !known.has_seen_nothing {
            let _ = writeln!(text, "{}", ralph::ABOUT_CARDS);
        }

        if let Some(conclusion) = last.and_then(|last| last.conclusion.as_ref()) {
            *text += "Judge the key nodes, and confirm or correct your answer: ";
            *text += conclusion.ending.answer.as_deref().unwrap_or("");
        } else if known.is_last {
            *text += "This is the last round, so nothing more will run. Give your verdicts, and \
                answer with what you found, what you ruled out and what is open.";
        } else {
            let round = task.iterations.len() + 1;
            let most = self.limits.max_iterations.min(self.limits.max_steps);
            let _ = write!(text, "Round {round} of at most {most}.");
        }
    }
}

fn is_aborted(node: RelatedTask<'_>) -> bool {
    node.ending()
        .is_some_and(|ending| ending.status == Status::Aborted)
}

/// Adds what the earlier runs of a standing goal have reported and found.
fn add_watch(text: &mut String, watch: &Watch, room: &Room) {
    let _ = write!(text, "\n\n{}", ralph::ABOUT_WATCHING);
    let untrusted = if watch.tainted {
        " untrusted=\"all\""
    } else {
        ""
    };
    let left_out = watch.reported.len().saturating_sub(room.listed);
    for (number, report) in (1..).zip(&watch.reported).skip(left_out) {
        let attributes = format!("from=\"report\" date=\"{}\"{untrusted}", report.date);
        let content = format!("{}: {}", report.subject, report.text);
        let _ = write!(
            text,
            "\n\nReported anomaly {number}: {}",
            data(&attributes, &content)
        );
    }
    if !room.shows_recollection {
        return;
    }
    for found in &watch.found {
        let attributes = format!("from=\"finding\" date=\"{}\"{untrusted}", found.date);
        let content = format!("{}\n{}", found.subject, found.quotes.join("\n"));
        let _ = write!(text, "\n\n{}", data(&attributes, &content));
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
