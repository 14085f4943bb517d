//! What is counted of runs. Sums only add up, so those of an hour or a day can be stored and joined.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use reach_shared::journal::event::{Choice, Ending, Ground};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, RunState, TaskState};
use reach_shared::time::Millis;
use reach_shared::topology::BUILTIN_PREFIX;

/// Durations are counted in steps of which this many make a doubling, so each is known to within 9%.
const STEPS: f64 = 8.0;

/// Named sums. The names are stored: add to them, and never change one's meaning.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tally(pub BTreeMap<String, f64>);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sums {
    pub runs: Tally,
    pub workers: BTreeMap<String, Tally>,
    pub tools: BTreeMap<String, Tally>,
}

/// The calls that the model meant for tools.
fn tool_calls(task: &TaskState) -> impl Iterator<Item = &Call> {
    task.calls
        .iter()
        .filter(|call| !call.delegated && !call.tool.starts_with(BUILTIN_PREFIX))
}

fn needed_a_person(call: &Call) -> bool {
    call.drafted_at.is_some() || call.decided_by.is_some() || call.item().is_some()
}

impl Tally {
    pub fn get(&self, name: &str) -> f64 {
        self.0.get(name).copied().unwrap_or(0.0)
    }

    /// The sums whose names are `group`, a space, and something that is returned with each.
    pub fn group<'a>(&'a self, group: &'a str) -> impl Iterator<Item = (&'a str, f64)> {
        self.0.iter().filter_map(move |(name, sum)| {
            Some((name.strip_prefix(group)?.strip_prefix(' ')?, *sum))
        })
    }

    fn count(&mut self, name: &str, amount: impl Into<f64>) {
        match (amount.into(), self.0.get_mut(name)) {
            (0.0, _) => {}
            (amount, Some(sum)) if *sum + amount != 0.0 => *sum += amount,
            (_, Some(_)) => drop(self.0.remove(name)),
            (amount, None) => drop(self.0.insert(name.into(), amount)),
        }
    }

    pub fn add(&mut self, other: &Self, times: f64) {
        other
            .0
            .iter()
            .for_each(|(name, sum)| self.count(name, sum * times));
    }

    /// Counts a duration under the least step that is not below it.
    fn time(&mut self, group: &str, ms: Millis) {
        let step = (((ms.max(0) as f64).log2() * STEPS).ceil() / STEPS)
            .exp2()
            .floor()
            .max(ms as f64);
        self.count(&format!("{group} {step}"), 1);
        self.count(&format!("{group}_total"), ms as f64);
    }

    fn ending(&mut self, ending: Option<&Ending>, active_ms: Millis) {
        self.count("count", 1);
        self.count(
            &format!(
                "status {}",
                ending.map_or(Status::Running, |ending| ending.status)
            ),
            1,
        );
        if let Some(ending) =
            ending.filter(|ending| !matches!(ending.status, Status::Waiting | Status::Cancelled))
        {
            self.count("ended", 1);
            self.count(
                "succeeded",
                matches!(ending.status, Status::Done | Status::NeedsInput)
                    && !ending.was_resolved(),
            );
            self.time("ms", active_ms);
        }
    }

    fn call(&mut self, call: &Call) {
        self.count("calls", 1);
        let denied = matches!(call.refused, Some(Ground::Policy | Ground::Repeat));
        self.count("mistaken", call.refused.is_some() && !denied);
        self.count("denied", denied);
        self.count("call_interventions", needed_a_person(call));
        if call.attempts > 0 && call.result().is_some() {
            self.count("sent", 1);
            self.count("failed", !call.succeeded());
            self.count("retried", call.attempts > 1);
            self.time("call_ms", call.duration_ms);
        }
    }

    /// A probe is a part of its Ralph task, and not a task of its own.
    fn work(&mut self, task: &TaskState) {
        let usage = task.usage;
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
            self.call(call);
            if call.attempts > 0 {
                // Never zero, so that a tool which took no time is still known.
                self.count(&format!("in {}", call.tool), call.duration_ms.max(1) as f64);
            }
        }
    }
}

impl Sums {
    pub fn of(run: &RunState) -> Self {
        let mut sums = Self::default();
        sums.runs.ending(run.settled.as_ref(), run.active_ms);
        let by_people = run
            .rulings
            .iter()
            .filter(|(_, ruling)| ruling.choice != Choice::Expired)
            .count();
        sums.runs
            .count("interventions", (by_people + run.open_items().len()) as f64);
        for task in run.tasks.iter().filter(|task| task.started) {
            sums.runs.work(task);
            let worker = sums.workers.entry(task.node.worker.clone()).or_default();
            worker.work(task);
            if !task.node.probe {
                let waits = run
                    .settled
                    .as_ref()
                    .filter(|ending| ending.status == Status::Waiting);
                worker.ending(
                    task.ending.as_ref().or(task.stalled.as_ref()).or(waits),
                    task.active_ms.end - task.active_ms.start,
                );
            }
            let handed_over = task
                .ending
                .as_ref()
                .is_some_and(|ending| ending.status == Status::Escalated || ending.was_resolved());
            worker.count(
                "interventions",
                (tool_calls(task)
                    .filter(|call| needed_a_person(call))
                    .count()
                    + usize::from(handed_over)) as f64,
            );
            for call in tool_calls(task) {
                // One name stands for all that models make up.
                let made_up = call.checked.is_none()
                    && call
                        .refused
                        .is_none_or(|ground| ground == Ground::NoSuchTool);
                sums.tools
                    .entry(if made_up { "(unknown)" } else { &call.tool }.into())
                    .or_default()
                    .call(call);
            }
        }
        sums
    }

    pub fn add(&mut self, other: &Self, times: f64) {
        self.runs.add(&other.runs, times);
        for (own, others) in [
            (&mut self.workers, &other.workers),
            (&mut self.tools, &other.tools),
        ] {
            others
                .iter()
                .for_each(|(name, tally)| own.entry(name.clone()).or_default().add(tally, times));
            own.retain(|_, tally| !tally.0.is_empty());
        }
    }
}
