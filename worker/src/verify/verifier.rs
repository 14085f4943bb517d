//! Finds out what follows from a task's last step, whether that made calls or gave an answer.

use reach_shared::journal::event::{Ending, Failure, Finding, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, Facts, Ledger, Step, TaskState, TaskView};
use reach_shared::time::Millis;
use reach_shared::topology::rule::Rule;
use reach_shared::topology::template::Template;
use serde_json::Value;

use super::goal::Goal;
use super::grounding::Sources;
use super::reply::{CUT_OFF, parse_json};
use super::stage_call::quote_result;
use super::{analysis, stage_call, stall, written_call};
use crate::tool::{Builtin, Toolbox};

/// A model is told of at most so many values that have no source.
const MOST_VALUES_NAMED: usize = 20;

/// What a worker's steps are verified against.
#[derive(Clone, Copy)]
pub(crate) struct Criteria<'a> {
    /// The worker's name, for error messages.
    pub worker: &'a str,
    pub goal: Goal<'a>,
    pub max_steps: usize,
    pub toolbox: &'a Toolbox,
}

/// What follows from a step, before the limit on steps is applied.
pub(crate) enum Found {
    /// The task takes another step.
    GoOn(Finding),
    /// The task is over.
    End(Ending),
}

/// Verifies the last step of one task.
pub(crate) struct Verifier<'a> {
    criteria: Criteria<'a>,
    ledger: &'a Ledger,
    view: TaskView<'a>,
    task: &'a TaskState,
    step: &'a Step,
    /// What `done_when` and `reply` read. Their `calls` are only this task's, so that an earlier
    /// turn's work does not count as this one's.
    facts: Facts<'a>,
    now: Millis,
}

impl<'a> Verifier<'a> {
    /// Returns `None` if the task has not made a step yet.
    pub(crate) fn new(
        criteria: Criteria<'a>,
        ledger: &'a Ledger,
        task: &'a TaskState,
        now: Millis,
    ) -> Option<Self> {
        Some(Self {
            criteria,
            ledger,
            view: TaskView::new(ledger, task),
            task,
            step: task.steps.last()?,
            facts: ledger.facts(now).in_task(task).own_calls_only(),
            now,
        })
    }

    /// Returns the step that is being verified.
    pub(crate) fn step(&self) -> &'a Step {
        self.step
    }

    /// Returns the event that follows from a step of the plain loop, or `None` if a model must
    /// judge its answer first.
    pub(crate) fn verify(&self) -> Option<Payload> {
        let reply = &self.step.reply;
        let found = if reply.calls.is_empty() {
            self.answer(&reply.text)?
        } else {
            self.calls()
        };
        Some(self.conclude(found))
    }

    /// Turns what was found into its event. A task that would go on ends if it has no steps left.
    pub(crate) fn conclude(&self, found: Found) -> Payload {
        let max_steps = self.criteria.max_steps;
        match found {
            Found::End(ending) => Payload::TaskFinished(ending),
            Found::GoOn(_) if self.task.steps.len() >= max_steps => {
                let error = format!(
                    "`{}` had not finished after {max_steps} steps; \
                     raise `max_steps` if it needs more",
                    self.criteria.worker
                );
                Payload::TaskFinished(Ending::fault(Status::Incomplete, "max_steps", error))
            }
            Found::GoOn(finding) => Payload::StepVerified(finding),
        }
    }

    /// Gives the model `feedback` on a reply that could not be used, if it has a chance left.
    pub(crate) fn malformed(&self, feedback: String) -> Found {
        if stall::out_of_corrections(self.task) {
            let error = format!("the model could not correct its answer: {feedback}");
            return escalated("bad_calls", error);
        }
        Found::GoOn(Finding::Malformed { feedback })
    }

    /// Whether the task has a `done_when`, and it holds.
    pub(crate) fn is_done(&self) -> bool {
        match self.criteria.goal.done_when {
            Some(rule) => rule.holds(&self.facts) == Ok(true),
            None => false,
        }
    }

    /// Verifies a step that made at least one call, once each has its result.
    fn calls(&self) -> Found {
        let calls = self.task.calls_of(self.step);

        // No other arguments would help a call whose fact cannot be looked up.
        let mut last_lookups = calls.iter().filter_map(|call| call.lookups.last());
        if let Some(lookup) = last_lookups.find(|call| call.failure() == Some(Failure::Broken)) {
            let error = format!("`{}` failed: {}", lookup.tool, quote_result(lookup));
            return escalated("tool_failed", error);
        }
        if let Some(call) = self.task.stage_call().filter(|_| !self.task.node.probe) {
            return Found::End(stage_call::ending(call, self.criteria.toolbox));
        }
        if let Some(call) = calls.iter().find(|call| self.is_broken_for_good(call)) {
            let error = format!("`{}` failed: {}", call.tool, quote_result(call));
            return escalated("tool_failed", error);
        }
        for call in calls {
            if call.succeeded()
                && let Some(ending) = Builtin::ending(call)
            {
                // A question or a refusal goes to the customer as an answer does.
                let said = Value::from(ending.answer.as_deref());
                return self.ungrounded(&said).unwrap_or(Found::End(ending));
            }
        }
        if stall::is_bad(self.task, self.step) && stall::out_of_corrections(self.task) {
            let refusal = quote_result(&calls[0]);
            let error = format!("the model could not correct its calls: {refusal}");
            return escalated("bad_calls", error);
        }
        // A probe has done its part with its first observation. If its call was planned for it, a
        // refusal is one too, which the Ralph task can correct.
        let is_planned = self.task.node.call.is_some();
        if self.task.node.probe && (is_planned || calls.iter().any(Call::reaches_a_tool)) {
            return Found::End(Ending::new(Status::Done));
        }
        if !self.task.goal_met() && self.is_done() {
            return self.goal_met();
        }
        if stall::is_looping(self.task) {
            let tool = &calls[0].tool;
            let error = format!("the model kept calling `{tool}` although nothing changed");
            return escalated("loop", error);
        }
        Found::GoOn(Finding::Continue)
    }

    /// Whether a call found its tool broken, and the worker has no alternative left to try.
    fn is_broken_for_good(&self, call: &Call) -> bool {
        if call.failure() != Some(Failure::Broken) {
            return false;
        }
        self.criteria
            .toolbox
            .stand_in(&call.tool, self.view)
            .is_none()
    }

    /// Once `done_when` holds, a `reply` template answers without another model call. That is not
    /// possible with an `output`, which only the model can give.
    fn goal_met(&self) -> Found {
        let goal = self.criteria.goal;
        if let Some(template) = goal.reply
            && goal.output.is_none()
        {
            return Found::End(ending_from_template(template, &self.facts, None));
        }
        Found::GoOn(Finding::GoalMet)
    }

    /// Verifies an answer. It returns `None` if a model must judge the answer first.
    pub(crate) fn answer(&self, text: &str) -> Option<Found> {
        let goal = self.criteria.goal;
        let output = match self.read_output(text) {
            Ok(output) => output,
            Err(feedback) => return Some(self.malformed(feedback)),
        };
        let mut facts = self.facts.clone();
        if let Some(output) = &output {
            if let Some(found) = self.outside_choices(output) {
                return Some(found);
            }
            facts = facts.with("output", output);
        }

        if let Some(rule) = goal.done_when
            && let Some(missing) = why_not(rule, &facts)
        {
            return Some(self.unverified(&missing));
        }
        let passed_on = match &output {
            Some(output) => output.clone(),
            None if goal.standing_reply().is_some() => Value::Null,
            None => text.into(),
        };
        if let Some(found) = self.ungrounded(&passed_on) {
            return Some(found);
        }
        if goal.needs_a_judge() {
            match &self.step.judged {
                None => return None,
                Some(Err(missing)) => return Some(self.unverified(missing)),
                Some(Ok(())) => {}
            }
        }

        let ending = if let Some(template) = goal.standing_reply() {
            ending_from_template(template, &facts, output.clone())
        } else if output.is_some() {
            Ending {
                output,
                ..Ending::new(Status::Done)
            }
        } else {
            Ending::answered(Status::Done, text.trim())
        };
        Some(Found::End(ending))
    }

    /// What follows if an `output` does not keep to the worker's `choices`, or those are unknown.
    fn outside_choices(&self, output: &Value) -> Option<Found> {
        let choices = match self.view.choices(self.criteria.goal.choices?, self.now) {
            Ok(choices) => choices,
            Err(cause) => {
                let error = format!("`{}`: {cause}", self.criteria.worker);
                let ending = Ending::fault(Status::Failed, "rule_failed", error);
                return Some(Found::End(ending));
            }
        };
        let cause = choices.check(output).err()?;
        Some(self.malformed(format!("In your reply, {cause}. Send corrected JSON.")))
    }

    /// The values of an answer that no source gives, as they were written.
    pub(crate) fn lacking(&self, answer: &Value) -> Vec<String> {
        let sources = Sources {
            ledger: self.ledger,
            task: self.task,
            instructions: self.criteria.goal.instructions,
            now: self.now,
        };
        analysis::lacking(&sources, self.criteria.toolbox, answer)
    }

    /// What follows if `grounded_answer` finds values without a source. The model is told only once.
    pub(crate) fn ungrounded(&self, answer: &Value) -> Option<Found> {
        let goal = self.criteria.goal;
        if !goal.grounded_answer {
            return None;
        }
        let mut lacking = self.lacking(answer);
        if lacking.is_empty() {
            return None;
        }

        let mut findings = self.task.steps.iter().map(|step| &step.finding);
        if !findings.any(|finding| matches!(finding, Some(Finding::Ungrounded { .. }))) {
            lacking.truncate(MOST_VALUES_NAMED);
            let feedback = format!(
                "Your reply was not sent, because nothing that you were given has: {}. \
                 Reply again, and state only values that you were given \
                 or have worked out from those with reach_calculate.",
                lacking.join("; ")
            );
            return Some(Found::GoOn(Finding::Ungrounded { feedback }));
        }
        // A `reply` that reads the output would pass the claim on, and one that tells of work done
        // must not be given before it is.
        if let Some(template) = goal.reply
            && !self.view.reads(template, "output")
            && (goal.done_when.is_none() || self.is_done())
        {
            return Some(Found::End(ending_from_template(
                template,
                &self.facts,
                None,
            )));
        }
        // A planner is shown this error, so it must not repeat the values.
        let error = format!(
            "`{}` stated a value that has no source, also after it was told",
            self.criteria.worker
        );
        let ending = Ending::fault(Status::Incomplete, "unverified", error);
        Some(Found::End(ending))
    }

    /// Deals with an answer that came before the work was done. The model is told so only once.
    fn unverified(&self, missing: &str) -> Found {
        let mut findings = self.task.steps.iter().map(|step| &step.finding);
        let was_told = findings.any(|finding| matches!(finding, Some(Finding::Unverified { .. })));
        if was_told {
            let error = format!("`{}` answered, but {missing}", self.criteria.worker);
            return Found::End(Ending::fault(Status::Incomplete, "unverified", error));
        }
        let feedback = format!(
            "The task is not done: {missing}. \
             Do what is missing, or else ask, decline or hand over."
        );
        Found::GoOn(Finding::Unverified { feedback })
    }

    /// Checks the form of an answer, and returns its JSON if the worker has an `output`. The error
    /// is what to tell the model.
    fn read_output(&self, text: &str) -> Result<Option<Value>, String> {
        if self.step.reply.cut {
            return Err(CUT_OFF.into());
        }
        if text.trim().is_empty() {
            return Err("Your reply was empty. Answer, or call a tool.".into());
        }
        let is_tool = |name: &str| self.criteria.toolbox.entry(name).is_some();
        let has_call = || written_call::is_in(text, &self.step.reply, is_tool);
        let Some(schema) = self.criteria.goal.output else {
            if has_call() {
                return Err(written_call::FEEDBACK.into());
            }
            return Ok(None);
        };
        let output = parse_json(text)
            .map_err(|cause| format!("Your reply must be JSON and nothing else: {cause}"))?;
        schema.check(&output).map_err(|cause| {
            format!("Your reply does not fit the schema: {cause}. Send corrected JSON.")
        })?;
        // A call fits a schema that requires nothing, but has none of that schema's own keys.
        if schema.properties().all(|key| output.get(key).is_none()) && has_call() {
            return Err(written_call::FEEDBACK.into());
        }
        Ok(Some(output))
    }
}

fn escalated(reason: &str, error: String) -> Found {
    Found::End(Ending::fault(Status::Escalated, reason, error))
}

/// Says why a rule does not hold, or returns `None` if it does.
fn why_not(rule: &Rule, facts: &Facts<'_>) -> Option<String> {
    match rule.holds(facts) {
        Ok(true) => None,
        Ok(false) => Some(format!("`{}` does not hold", rule.source().trim())),
        Err(cause) => Some(cause),
    }
}

/// Ends a task with the answer that its `reply` template gives.
fn ending_from_template(template: &Template, facts: &Facts<'_>, output: Option<Value>) -> Ending {
    let text = match template.render(facts) {
        Ok(text) => text,
        Err(cause) => {
            return Ending::fault(
                Status::Failed,
                "template_failed",
                format!("`reply`: {cause}"),
            );
        }
    };
    // An empty text is no answer, which lets a template keep quiet about a step that others report.
    let answer = if text.is_empty() { None } else { Some(text) };
    Ending {
        answer,
        output,
        ..Ending::new(Status::Done)
    }
}
