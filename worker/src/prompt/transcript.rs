//! A worker's turns so far: the latest whole, and the older ones folded into one summary.

use std::collections::HashSet;

use reach_shared::journal::event::{Failure, Finding};
use reach_shared::journal::state::{Ledger, RunState, Step, TaskState};
use reach_shared::model::message::{Message, ModelReply, ToolCall};
use reach_shared::text;

use super::{Room, answer_given, arguments, customer};
use crate::Agent;
use crate::prompt::observation::observation;
use crate::verify::stall;

pub(super) struct Transcript<'a> {
    agent: &'a Agent,
    room: &'a Room,
    pub messages: Vec<Message>,
    call_ids: HashSet<String>,
    pub has_cut_result: bool,
}

/// A step, and the run and task that it belongs to.
type Turn<'a> = (&'a RunState, &'a TaskState, &'a Step);

impl<'a> Transcript<'a> {
    pub(super) fn of(
        agent: &'a Agent,
        ledger: &Ledger,
        task: &TaskState,
        room: &'a Room,
        opening: String,
    ) -> Self {
        let mut transcript = Self {
            agent,
            room,
            messages: Vec::new(),
            call_ids: HashSet::new(),
            has_cut_result: false,
        };
        let mut turns: Vec<Turn<'_>> = Vec::new();
        for run in room.history(ledger) {
            for own in run.tasks.iter().filter(|own| own.node.worker == agent.name) {
                turns.extend(
                    own.steps
                        .iter()
                        .filter(|step| !step.calls.is_empty())
                        .map(|step| (run, own, step)),
                );
            }
        }
        turns.extend(task.steps.iter().map(|step| (&ledger.run, task, step)));
        let (folded, whole) = turns.split_at(room.folded(turns.len()));
        transcript.messages.reserve(2 * whole.len() + 1);
        transcript.call_ids.reserve(whole.len());
        let of = |run: &RunState| Vec::from_iter(whole.iter().filter(|(own, ..)| own.id == run.id));
        for run in room.history(ledger) {
            transcript.messages.push(Message::User(customer(
                run,
                text::head(&run.arrival.input, room.chars),
            )));
            of(run)
                .into_iter()
                .for_each(|turn| transcript.step(*turn, false));
            transcript
                .messages
                .push(Message::Assistant(ModelReply::text(answer_given(
                    run, room.chars,
                ))));
        }
        transcript
            .messages
            .extend(super::given_history(&ledger.run, room));
        let summary = transcript.summary(folded, &ledger.run);
        transcript.messages.push(Message::User(opening + &summary));
        of(&ledger.run)
            .into_iter()
            .for_each(|turn| transcript.step(*turn, true));
        transcript
    }

    fn summary(&mut self, folded: &[Turn<'_>], current: &RunState) -> String {
        let calls = folded.iter().flat_map(|(run, task, step)| {
            task.calls_of(step)
                .iter()
                .map(|call| (call, run.id == current.id))
        });
        let calls = Vec::from_iter(calls);
        let left_out = calls.len().saturating_sub(self.room.summarised);
        let mut summary = match (calls.len(), left_out) {
            (0, _) => return String::new(),
            (_, 0) => "\n\nYour earlier calls, in short:".to_owned(),
            _ => format!("\n\nYour earlier calls, in short and without the first {left_out}:"),
        };
        for (call, is_current) in &calls[left_out..] {
            let (seen, cut) = observation(call, self.room.quote, *is_current);
            self.has_cut_result |= cut;
            summary += &format!(
                "\n{} {} {seen}",
                text::head(&call.tool, 64),
                text::head(&arguments(call), self.room.quote)
            );
        }
        summary
    }

    fn step(&mut self, (run, task, step): Turn<'_>, current: bool) {
        let mut reply = ModelReply::text(&step.reply.text);
        (reply.reasoning, reply.opaque) = (step.reply.reasoning.clone(), step.reply.opaque.clone());
        let mut results = Vec::with_capacity(step.calls.len());
        for (call, written) in task.calls_of(step).iter().zip(&step.reply.calls) {
            let id = self.unique_id(&written.id);
            let (mut seen, cut) = observation(call, self.room.chars, current);
            self.has_cut_result |= cut;
            if task.calls[..step.calls.start]
                .iter()
                .any(|earlier| stall::repeats(earlier, call))
            {
                seen += "\n[Nothing has changed since you last made this call. Do not repeat it.]";
            }
            if call.failure() == Some(Failure::Broken)
                && let Some(other) = self
                    .agent
                    .toolbox
                    .stand_in(&call.tool, run, task)
                    .filter(|_| current)
            {
                seen += &format!("\n[This tool is not working. Use {other} instead.]");
            }
            if current
                && step.finding == Some(Finding::GoalMet)
                && call.id as usize == step.calls.end
            {
                seen += "\n[The task is done. Give your answer now.]";
            }
            reply.calls.push(ToolCall::new(
                &id,
                callable_name(&call.tool),
                arguments(call),
            ));
            results.push(Message::tool(id, seen));
        }
        if !reply.text.is_empty() || !reply.calls.is_empty() {
            self.messages.push(Message::Assistant(reply));
        }
        self.messages.extend(results);
        self.messages.extend(
            step.finding
                .as_ref()
                .and_then(Finding::feedback)
                .map(|feedback| Message::User(feedback.into())),
        );
    }

    /// The provider's id where it is usable. Nine letters and digits suit every provider's rules.
    fn unique_id(&mut self, given: &str) -> String {
        let mut id = given.trim().to_owned();
        let mut number = self.call_ids.len();
        while id.is_empty() || !self.call_ids.insert(id.clone()) {
            number += 1;
            // Kimi's ids are `functions.name:0`. They recur, and it goes by their form.
            id = given.rsplit_once(':').map_or_else(
                || format!("call{number:05}"),
                |(stem, _)| format!("{stem}:{number}"),
            );
        }
        id
    }
}

/// A made-up name may break a provider's rules for names, which hold for the history too.
fn callable_name(name: &str) -> String {
    let safe: String = name
        .chars()
        .take(64)
        .map(|c| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        })
        .collect();
    if safe.is_empty() { "_".into() } else { safe }
}
