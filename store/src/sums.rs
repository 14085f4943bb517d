//! What is counted of runs.
//!
//! Everything is a sum, durations too, which are counted in steps. So the sums of an hour or a day
//! can be stored and added up, and rates and percentiles are worked out only for a report.

use std::collections::BTreeMap;

use reach_shared::journal::event::{Choice, Ending, Ground};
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
        sums.runs.count_ending(run.settled.as_ref(), run.active_ms);
        let decided_by_people = run
            .rulings
            .iter()
            .filter(|(_, ruling)| {
                !matches!(ruling.choice, Choice::Expired | Choice::Replaced { .. })
            })
            .count();
        let interventions = decided_by_people + run.open_items().len();
        sums.runs.count("interventions", interventions as f64);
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
            worker.count_ending(ending_of(run, task), active_ms);
        }
        worker.count("interventions", interventions(task) as f64);

        for call in tool_calls(task) {
            let tool = self.tools.entry(tool_name(call).into()).or_default();
            tool.count_call(call);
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
/// The names are stored: add to them, and never change one's meaning.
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

    /// Counts a run or a task by how it stands. Without an ending it is still running.
    fn count_ending(&mut self, ending: Option<&Ending>, active_ms: Millis) {
        let status = ending.map_or(Status::Running, |ending| ending.status);
        self.count("count", 1);
        self.count(&format!("status {status}"), 1);
        if let Some(ending) = ending
            && !matches!(status, Status::Waiting | Status::Cancelled)
        {
            let has_answered = matches!(status, Status::Done | Status::NeedsInput);
            self.count("ended", 1);
            self.count("succeeded", has_answered && !ending.was_resolved());
            self.count_duration("ms", active_ms);
        }
    }

    fn count_call(&mut self, call: &Call) {
        let is_denied = call.refused == Some(Ground::Policy);
        self.count("calls", 1);
        self.count("mistaken", call.refused.is_some() && !is_denied);
        self.count("denied", is_denied);
        self.count("call_interventions", needed_a_person(call));
        if call.attempts > 0 && call.result().is_some() {
            self.count("sent", 1);
            self.count("failed", !call.succeeded());
            self.count("retried", call.attempts > 1);
            self.count_duration("call_ms", call.duration_ms);
        }
    }

    /// Counts the steps, tokens and calls of a task.
    fn count_work(&mut self, task: &TaskState) {
        let usage = task.usage;
        // A probe is a part of its Ralph task, and not a task of its own.
        self.count("tasks", !task.node.probe);
        self.count("steps", task.steps.len() as f64);
        self.count("iterations", task.iterations.len() as f64);
        self.count("model_retries", task.model_retries);
        self.count("input_tokens", usage.input_tokens as f64);
        self.count("output_tokens", usage.output_tokens as f64);
        self.count("cache_read_tokens", usage.cache_read_tokens as f64);
        self.count("cache_write_tokens", usage.cache_write_tokens as f64);
        self.count("cost", usage.cost.unwrap_or(0.0));
        self.count("priced", usage.cost.is_some());
        for call in tool_calls(task) {
            self.count_call(call);
            if call.attempts > 0 {
                // This is never zero, so that a tool which took no time is still known.
                self.count(&format!("in {}", call.tool), call.duration_ms.max(1) as f64);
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

/// How often a task needed a person: for its calls, and by handing over.
fn interventions(task: &TaskState) -> usize {
    let calls = tool_calls(task).filter(|call| needed_a_person(call));
    let handed_over = task
        .ending
        .as_ref()
        .is_some_and(|ending| ending.status == Status::Escalated || ending.was_resolved());
    calls.count() + usize::from(handed_over)
}

/// The calls that the model meant for tools.
fn tool_calls(task: &TaskState) -> impl Iterator<Item = &Call> {
    task.calls
        .iter()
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

fn needed_a_person(call: &Call) -> bool {
    call.drafted_at.is_some() || call.decided_by.is_some() || call.item().is_some()
}
