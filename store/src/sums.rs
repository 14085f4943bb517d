//! What is counted of runs.
//!
//! Everything is a sum, durations too, which are counted in steps. So the sums of an hour or a day
//! can be stored and added up, and rates and percentiles are worked out only for a report.

use std::collections::BTreeMap;

use reach_shared::journal::event::{Ending, Failure, Ground};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, RunState, TaskState};
use reach_shared::time::Millis;
use reach_shared::topology::BUILTIN_PREFIX;
use serde::{Deserialize, Serialize};

/// This many steps of duration make a doubling, so each duration is known to within 9%.
const STEPS_PER_DOUBLING: f64 = 8.0;

/// The one name that stands for all the tools that models make up.
const UNKNOWN_TOOL: &str = "(unknown)";

/// The sums of any number of runs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sums {
    /// Those of the runs as a whole.
    pub runs: Tally,
    /// Those of each worker's tasks.
    pub workers: BTreeMap<String, Tally>,
    /// Those of each tool's calls.
    pub tools: BTreeMap<String, Tally>,
}

impl Sums {
    /// The sums of one run, as it stands.
    pub fn of(run: &RunState) -> Self {
        let mut sums = Self::default();
        // What a person on the team writes unasked is recorded as a run, but is no request.
        if run.arrival.reply.is_some() {
            return sums;
        }
        let ending = run.settled.as_ref();
        // Such a run ends as done, but no worker has dealt with it.
        let has_joined = run.joined_escalation().is_some();
        let is_a_persons = has_joined || run.taken_over_by.is_some();
        sums.runs.count_ending(run.status(), ending, run.active_ms);
        sums.runs
            .count("succeeded", has_answered(ending) && !is_a_persons);
        let mut tasks = run.tasks.iter();
        let has_needed_a_person = has_joined || tasks.any(|task| needed_a_person(run, task));
        sums.runs.count("interventions", has_needed_a_person);
        for task in run.tasks.iter().filter(|task| task.started) {
            sums.count_task(run, task);
        }
        sums
    }

    fn count_task(&mut self, run: &RunState, task: &TaskState) {
        self.runs.count_work(task);

        let worker = self.workers.entry(task.node.worker.clone()).or_default();
        worker.count_work(task);
        if !task.node.probe {
            let active_ms = task.active_ms.end - task.active_ms.start;
            let ending = ending_of(run, task);
            let status = ending.map_or(Status::Running, |ending| ending.status);
            worker.count_ending(status, ending, active_ms);
            worker.count("succeeded", has_answered(ending));
            worker.count("interventions", needed_a_person(run, task));
        }

        for call in tool_calls(task) {
            let tool = self.tools.entry(tool_name(call).into()).or_default();
            tool.count_call(task, call);
        }
    }

    /// Adds `other` so many `times`, where -1 takes it away.
    pub fn add(&mut self, other: &Self, times: f64) {
        self.runs.add(&other.runs, times);
        add_by_name(&mut self.workers, &other.workers, times);
        add_by_name(&mut self.tools, &other.tools, times);
    }
}

fn add_by_name(own: &mut BTreeMap<String, Tally>, others: &BTreeMap<String, Tally>, times: f64) {
    for (name, tally) in others {
        own.entry(name.clone()).or_default().add(tally, times);
    }
    own.retain(|_, tally| !tally.0.is_empty());
}

/// Named sums, of which those that are zero are left out.
///
/// The names are stored, so one's meaning can change only if the stored runs are counted again.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tally(pub BTreeMap<String, f64>);

impl Tally {
    /// The sum of this name.
    pub fn get(&self, name: &str) -> f64 {
        self.0.get(name).copied().unwrap_or(0.0)
    }

    /// The sums whose names are `group`, a space and a member, each after its member.
    ///
    /// The group `status`, for example, has `done` from the sum `status done`.
    pub fn group<'a>(&'a self, group: &'a str) -> impl Iterator<Item = (&'a str, f64)> {
        self.0.iter().filter_map(move |(name, sum)| {
            let member = name.strip_prefix(group)?.strip_prefix(' ')?;
            Some((member, *sum))
        })
    }

    /// Adds `other` so many `times`, where -1 takes it away.
    pub fn add(&mut self, other: &Self, times: f64) {
        for (name, sum) in &other.0 {
            self.count(name, sum * times);
        }
    }

    /// Adds to one sum. A `bool` counts as one if it is true.
    fn count(&mut self, name: &str, amount: impl Into<f64>) {
        let amount = amount.into();
        if amount == 0.0 {
            return;
        }
        let Some(sum) = self.0.get_mut(name) else {
            self.0.insert(name.into(), amount);
            return;
        };
        *sum += amount;
        if *sum == 0.0 {
            self.0.remove(name);
        }
    }

    /// Counts a duration under the least step that is not below it.
    fn count_duration(&mut self, group: &str, ms: Millis) {
        let ms = ms as f64;
        let steps = (ms.max(0.0).log2() * STEPS_PER_DOUBLING).ceil();
        let step_ms = (steps / STEPS_PER_DOUBLING).exp2().floor().max(ms);
        self.count(&format!("{group} {step_ms}"), 1);
        self.count(&format!("{group}_total"), ms);
    }

    /// Counts a run or a task by how it stands.
    fn count_ending(&mut self, status: Status, ending: Option<&Ending>, active_ms: Millis) {
        self.count("count", 1);
        self.count(&format!("status {status}"), 1);
        let is_given_up = matches!(status, Status::Cancelled | Status::Aborted);
        if ending.is_some() && status != Status::Waiting && !is_given_up {
            self.count("ended", 1);
            self.count_duration("ms", active_ms);
        }
    }

    fn count_call(&mut self, task: &TaskState, call: &Call) {
        // A lookup counts as a stage's call does, since rules have made both.
        let is_a_stages = task.node.is_a_stages_call() || call.purpose.is_some();
        // The arguments of a stage, and those that an approver wrote, are no model's mistake.
        let is_the_models = !is_a_stages && call.edited.is_none();
        let is_mistaken = is_the_models && call.refused.is_some_and(|why| why != Ground::Policy);
        self.count("calls", 1);
        self.count("stage_calls", is_a_stages);
        self.count("mistaken", is_mistaken);
        self.count("denied", call.refused.is_some() && !is_mistaken);
        self.count("call_interventions", call.needed_an_operator);
        if call.was_unknown || (call.attempts > 0 && call.result().is_some()) {
            self.count("sent", 1);
            // The tool has failed to answer, even if a person then finds that the write was made.
            self.count("failed", call.was_unknown || !call.succeeded());
            self.count("unknown", call.was_unknown);
            self.count("retried", call.attempts > 1);
        }
        if is_timed(call) {
            self.count_duration("call_ms", call.duration_ms);
        }
    }

    /// Counts the steps, tokens and calls of a task.
    fn count_work(&mut self, task: &TaskState) {
        let usage = task.usage;
        // A probe is a part of its Ralph task, and not a task of its own.
        self.count("tasks", !task.node.probe);
        self.count("steps", task.steps.len() as f64);
        self.count("stage_steps", task.stage_call().is_some());
        self.count("iterations", task.iterations.len() as f64);
        // The first release did not count Ralph tasks, so their mean has two sums of its own.
        self.count("ralph_tasks", task.is_ralph());
        self.count("ralph_iterations", task.iterations.len() as f64);
        self.count("model_retries", task.model_retries);
        self.count("input_tokens", usage.input_tokens as f64);
        self.count("output_tokens", usage.output_tokens as f64);
        self.count("cache_read_tokens", usage.cache_read_tokens as f64);
        self.count("cache_write_tokens", usage.cache_write_tokens as f64);
        self.count("cost", usage.cost.unwrap_or(0.0));
        self.count("priced", usage.cost.is_some());
        for call in tool_calls(task) {
            self.count_call(task, call);
            if is_timed(call) {
                self.count(&format!("timed {}", call.tool), 1);
                self.count(&format!("timed_ms {}", call.tool), call.duration_ms as f64);
            }
        }
    }
}

/// How a task stands. One that has neither ended nor stalled waits if its run does.
fn ending_of<'a>(run: &'a RunState, task: &'a TaskState) -> Option<&'a Ending> {
    let run_waiting = run
        .settled
        .as_ref()
        .filter(|ending| ending.status == Status::Waiting);
    let own = task.ending.as_ref().or(task.stalled.as_ref());
    own.or(run_waiting)
}

/// Whether it has answered or asked by itself.
fn has_answered(ending: Option<&Ending>) -> bool {
    ending.is_some_and(|ending| {
        matches!(ending.status, Status::Done | Status::NeedsInput) && !ending.was_resolved()
    })
}

/// Whether a task was ever put before a person on the team, for a call or as a whole.
fn needed_a_person(run: &RunState, task: &TaskState) -> bool {
    let is_escalated = task.ended_as(Status::Escalated) && !run.made_up_for(task);
    let was_resolved = task.ending.as_ref().is_some_and(Ending::was_resolved);
    is_escalated || was_resolved || run.calls_for(task).any(|call| call.needed_an_operator)
}

/// Whether it is known how long a call's last attempt took. A crash or a stop leaves that open.
fn is_timed(call: &Call) -> bool {
    let was_cut_off = call.was_unknown || call.failure() == Some(Failure::Declined);
    let was_answered = call.attempts > 0 && call.result().is_some() && !was_cut_off;
    was_answered || call.duration_ms > 0
}

/// The calls that were meant for tools.
fn tool_calls(task: &TaskState) -> impl Iterator<Item = &Call> {
    task.calls
        .iter()
        .flat_map(Call::with_lookups)
        .filter(|call| !call.delegated && !call.tool.starts_with(BUILTIN_PREFIX))
}

/// The name that a call is counted under.
fn tool_name(call: &Call) -> &str {
    let may_be_made_up = matches!(call.refused, None | Some(Ground::NoSuchTool));
    if call.checked.is_none() && may_be_made_up {
        UNKNOWN_TOOL
    } else {
        &call.tool
    }
}
