//! The verify phase: does the task go on, and if not, how does it end?

use reach_shared::journal::event::{Ending, Failure, Finding, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, Facts, Ledger, Step, TaskState, TaskView};
use reach_shared::time::Millis;
use reach_shared::topology::Verify;
use reach_shared::topology::template::Template;
use reach_shared::{json, text};
use serde_json::Value;

use super::goal::Goal;
use super::stall;
use crate::tool::{Builtin, Toolbox};

pub(crate) const CUT_OFF: &str = "Your reply was cut off at the length limit. Give a shorter one.";

/// How the usual model families open a call.
const CALL_MARKUP: [&str; 7] = [
    "<tool_call",
    "<function=",
    "[TOOL_CALLS]",
    "<|tool_call",
    "<｜tool▁call",
    "<｜DSML｜",
    "<|python_tag|>",
];

/// What a worker's steps are verified against.
#[derive(Clone, Copy)]
pub(crate) struct Criteria<'a> {
    pub worker: &'a str,
    pub goal: Goal<'a>,
    pub max_steps: usize,
    pub toolbox: &'a Toolbox,
}

pub(crate) enum Found {
    GoOn(Finding),
    End(Ending),
}

pub(crate) struct Verifier<'a> {
    criteria: Criteria<'a>,
    ledger: &'a Ledger,
    task: &'a TaskState,
    step: &'a Step,
    facts: Facts<'a>,
}

fn said(call: &Call) -> String {
    call.result()
        .map(|result| text::head(result.value.text(), 500).to_owned())
        .unwrap_or_default()
}

impl<'a> Verifier<'a> {
    /// For a task's last step.
    pub(crate) fn new(
        criteria: Criteria<'a>,
        ledger: &'a Ledger,
        task: &'a TaskState,
        now: Millis,
    ) -> Option<Self> {
        Some(Self {
            criteria,
            ledger,
            task,
            step: task.steps.last()?,
            facts: ledger.facts(now).in_task(task).own_calls_only(),
        })
    }

    /// The event that follows from the step, or `None` if a model must judge its answer first.
    pub(crate) fn verify(&self) -> Option<Payload> {
        let reply = &self.step.reply;
        let found = if reply.calls.is_empty() {
            self.answer(&reply.text)?
        } else {
            self.calls()
        };
        Some(self.conclude(found))
    }

    pub(crate) fn conclude(&self, found: Found) -> Payload {
        let max_steps = self.criteria.max_steps;
        match found {
            Found::End(ending) => Payload::TaskFinished(ending),
            Found::GoOn(_) if self.task.steps.len() >= max_steps => {
                let error = format!(
                    "`{}` had not finished after {max_steps} steps; raise `max_steps` if it needs more",
                    self.criteria.worker
                );
                Payload::TaskFinished(Ending::fault(Status::Incomplete, "max_steps", error))
            }
            Found::GoOn(finding) => Payload::StepVerified(finding),
        }
    }

    pub(crate) fn malformed(&self, feedback: String) -> Found {
        match stall::out_of_corrections(self.task) {
            true => Found::End(Ending::fault(
                Status::Escalated,
                "bad_calls",
                format!("the model could not correct its answer: {feedback}"),
            )),
            false => Found::GoOn(Finding::Malformed { feedback }),
        }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.criteria
            .goal
            .done_when
            .as_ref()
            .is_some_and(|rule| rule.holds(&self.facts) == Ok(true))
    }

    fn calls(&self) -> Found {
        let (calls, settings) = (self.task.calls_of(self.step), self.criteria.goal);
        let escalate =
            |reason, error: String| Found::End(Ending::fault(Status::Escalated, reason, error));
        let has_stand_in = |call: &Call| {
            self.criteria
                .toolbox
                .stand_in(&call.tool, TaskView::new(self.ledger, self.task))
                .is_some()
        };
        if let Some(call) = calls
            .iter()
            .find(|call| call.failure() == Some(Failure::Broken) && !has_stand_in(call))
        {
            return escalate(
                "tool_failed",
                format!("`{}` failed: {}", call.tool, said(call)),
            );
        }
        if let Some(ending) = calls
            .iter()
            .filter(|call| call.succeeded())
            .find_map(Builtin::ending)
        {
            return Found::End(ending);
        }
        if stall::is_bad(self.task, self.step) && stall::out_of_corrections(self.task) {
            return escalate(
                "bad_calls",
                format!("the model could not correct its calls: {}", said(&calls[0])),
            );
        }
        if self.task.node.probe && calls.iter().any(Call::reaches_a_tool) {
            return Found::End(Ending::new(Status::Done));
        }
        if !self.task.goal_met() && self.is_done() {
            return match settings
                .reply
                .as_ref()
                .filter(|_| settings.output.is_none())
            {
                Some(reply) => Found::End(replied(reply, &self.facts, None)),
                None => Found::GoOn(Finding::GoalMet),
            };
        }
        if stall::is_looping(self.task) {
            return escalate(
                "loop",
                format!(
                    "the model kept calling `{}` although nothing changed",
                    calls[0].tool
                ),
            );
        }
        Found::GoOn(Finding::Continue)
    }

    /// `None` if a model must judge it first.
    pub(crate) fn answer(&self, text: &str) -> Option<Found> {
        let settings = self.criteria.goal;
        let output = match self.output(text) {
            Ok(output) => output,
            Err(feedback) => return Some(self.malformed(feedback)),
        };
        let facts = output.iter().fold(self.facts.clone(), |facts, output| {
            facts.with("output", output)
        });
        let missing = match (&settings.done_when, settings.verify) {
            (Some(rule), _) => match rule.holds(&facts) {
                Ok(true) => None,
                Ok(false) => Some(format!("`{}` does not hold", rule.source().trim())),
                Err(cause) => Some(cause),
            },
            (None, Some(Verify::Model)) => self.step.judged.clone()?.err(),
            (None, None) => None,
        };
        let was_told = self
            .task
            .steps
            .iter()
            .any(|step| matches!(step.finding, Some(Finding::Unverified { .. })));
        Some(match (missing, &settings.reply) {
            (Some(missing), _) if was_told => Found::End(Ending::fault(
                Status::Incomplete,
                "unverified",
                format!("`{}` answered, but {missing}", self.criteria.worker),
            )),
            (Some(missing), _) => Found::GoOn(Finding::Unverified {
                feedback: format!(
                    "The task is not done: {missing}. Do what is missing, or else ask, decline or hand over."
                ),
            }),
            (None, Some(reply)) => Found::End(replied(reply, &facts, output.clone())),
            (None, None) if output.is_some() => Found::End(Ending {
                output,
                ..Ending::new(Status::Done)
            }),
            (None, None) => Found::End(Ending::answered(Status::Done, text.trim())),
        })
    }

    /// The answer's JSON if the worker has an `output`, or what to tell the model about a malformed answer.
    fn output(&self, text: &str) -> Result<Option<Value>, String> {
        if self.step.reply.cut {
            return Err(CUT_OFF.into());
        }
        if text.trim().is_empty() {
            return Err("Your reply was empty. Answer, or call a tool.".into());
        }
        let Some(schema) = &self.criteria.goal.output else {
            // A server that fails to parse a call leaves it in the text. It may be quoted, so it must not run.
            let thought = Some(self.step.reply.reasoning.trim())
                .filter(|thought| thought.ends_with(['>', '}', ']']));
            let leaked = [text]
                .into_iter()
                .chain(thought)
                .any(|said| CALL_MARKUP.iter().any(|sign| said.contains(sign)));
            return if leaked {
                Err("Your reply has a tool call that could not be read. Make the call properly, or answer without it."
                    .into())
            } else {
                Ok(None)
            };
        };
        let output = parse_json(text)
            .map_err(|cause| format!("Your reply must be JSON and nothing else: {cause}"))?;
        schema.check(&output).map_err(|cause| {
            format!("Your reply does not fit the schema: {cause}. Send corrected JSON.")
        })?;
        Ok(Some(output))
    }
}

/// An empty reply says nothing, which lets a template keep quiet about a step that others report.
fn replied(reply: &Template, facts: &Facts<'_>, output: Option<Value>) -> Ending {
    match reply.render(facts) {
        Ok(text) => Ending {
            answer: Some(text).filter(|text| !text.is_empty()),
            output,
            ..Ending::new(Status::Done)
        },
        Err(cause) => Ending::fault(
            Status::Failed,
            "template_failed",
            format!("`reply`: {cause}"),
        ),
    }
}

/// Reads JSON that a model may have put in a code fence.
pub(crate) fn parse_json(text: &str) -> Result<Value, String> {
    let text = text.trim();
    let fenced = text
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"));
    let value = serde_json::from_str(fenced.map_or(text, |inner| inner.trim_start_matches("json")))
        .map_err(|error| error.to_string())?;
    if json::too_deep(&value) {
        Err("it nests too deeply".into())
    } else {
        Ok(value)
    }
}

/// What the judge's reply says is missing. Anything but a clear yes counts as no.
pub(crate) fn judged_missing(reply: &str) -> Option<String> {
    let verdict = parse_json(reply).unwrap_or_default();
    let missing = verdict["missing"]
        .as_str()
        .filter(|missing| !missing.is_empty())
        .unwrap_or("the results do not bear the answer out");
    (verdict["done"] != true).then(|| missing.to_owned())
}
