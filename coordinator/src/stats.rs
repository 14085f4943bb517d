//! Figures on how runs have gone, folded from the journal.

use std::collections::BTreeMap;
use std::time::SystemTime;

use reach_shared::event::{Choice, Ending, Failure};
use reach_shared::message::Usage;
use reach_shared::state::{BUILTIN_PREFIX, Call, RunState, TaskState};
use reach_shared::time::{self, Millis};
use serde::Serialize;

use crate::{Error, Journal, Status};

/// Stands for every name that a model made up.
const UNKNOWN_TOOL: &str = "(unknown)";

/// Which runs to count, by their arrival. The default is all, by day.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Filter {
    /// Only those from this moment on.
    pub since: Option<SystemTime>,
    /// Only those before this moment.
    pub until: Option<SystemTime>,
    /// What [`Stats::periods`] are.
    pub period: Period,
}

/// A stretch of the local calendar.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Period {
    /// Named like `2026-01-31T09`.
    Hour,
    /// Named like `2026-01-31`.
    #[default]
    Day,
    /// An ISO week, named like `2026-W05`.
    Week,
    /// Named like `2026-01`.
    Month,
}

impl Period {
    fn name(self, at: Millis) -> String {
        let format = match self {
            Self::Hour => "%Y-%m-%dT%H",
            Self::Day => "%Y-%m-%d",
            Self::Week => "%G-W%V",
            Self::Month => "%Y-%m",
        };
        time::utc(at).with_timezone(&chrono::Local).format(format).to_string()
    }
}

/// The result of [`Journal::stats`]. A rate lies between 0 and 1, and is `None` where there was nothing to count.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// All runs.
    pub total: Figures,
    /// The runs of each period that had any.
    pub periods: BTreeMap<String, Figures>,
    /// Each worker's tasks.
    pub workers: BTreeMap<String, Figures>,
    /// Each tool's calls.
    pub tools: BTreeMap<String, CallFigures>,
}

/// Figures on some runs, or on one worker's tasks.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// The runs, or the worker's tasks.
    pub count: u64,
    /// Of those that ended and were not cancelled, the share that answered or asked without a person taking over.
    pub success_rate: Option<f64>,
    /// Their active time.
    pub duration: Durations,
    /// Their calls.
    pub calls: CallFigures,
    /// The tool that they spent the most time in.
    pub slowest_tool: Option<String>,
    /// Of the requests to models, the share that had to be made again.
    pub model_retry_rate: Option<f64>,
    /// The inbox items that people decided, or have yet to.
    pub interventions: u64,
    /// Their tokens and cost in all.
    pub usage: Usage,
    /// The mean.
    pub tokens_per_task: Option<f64>,
    /// The mean, where models have a `price`.
    pub cost_per_task: Option<f64>,
}

/// Figures on calls.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CallFigures {
    /// The calls that models proposed, without built-ins and delegations.
    pub count: u64,
    /// The share of them that the gate refused.
    pub argument_error_rate: Option<f64>,
    /// Of those that were sent and have a result, the share that failed.
    pub failure_rate: Option<f64>,
    /// Of the same, the share that took more than one attempt.
    pub retry_rate: Option<f64>,
    /// Those that a person decided on, or has yet to.
    pub interventions: u64,
    /// Of their last attempts.
    pub duration: Durations,
}

/// Times in milliseconds. They are 0 where there was nothing to time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Durations {
    /// The median.
    pub p50_ms: u64,
    /// The 95th percentile.
    pub p95_ms: u64,
    /// The longest.
    pub max_ms: u64,
}

impl Durations {
    pub(crate) fn of(mut all: Vec<Millis>) -> Self {
        all.sort_unstable();
        let at = |percent: usize| {
            all.get((all.len() * percent).div_ceil(100).saturating_sub(1)).map_or(0, |ms| ms.unsigned_abs())
        };
        Self { p50_ms: at(50), p95_ms: at(95), max_ms: at(100) }
    }
}

pub(crate) fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// A call that the model meant for a tool.
fn is_tool_call(call: &Call) -> bool {
    !call.delegated && !call.tool.starts_with(BUILTIN_PREFIX)
}

#[derive(Default)]
struct CallTally {
    count: u64,
    refused: u64,
    failed: u64,
    retried: u64,
    interventions: u64,
    durations: Vec<Millis>,
}

impl CallTally {
    fn add(&mut self, call: &Call) {
        self.count += 1;
        self.refused += u64::from(call.failure() == Some(Failure::Refused));
        self.interventions +=
            u64::from(call.drafted_at.is_some() || call.resolved_by.is_some() || call.item().is_some());
        if call.attempts > 0 && call.result().is_some() {
            self.failed += u64::from(!call.succeeded());
            self.retried += u64::from(call.attempts > 1);
            self.durations.push(call.duration_ms);
        }
    }

    fn figures(self) -> CallFigures {
        let sent = self.durations.len() as u64;
        CallFigures {
            count: self.count,
            argument_error_rate: ratio(self.refused, self.count),
            failure_rate: ratio(self.failed, sent),
            retry_rate: ratio(self.retried, sent),
            interventions: self.interventions,
            duration: Durations::of(self.durations),
        }
    }
}

#[derive(Default)]
pub(crate) struct Tally {
    count: u64,
    succeeded: u64,
    durations: Vec<Millis>,
    tasks: u64,
    pub steps: u64,
    pub iterations: u64,
    model_retries: u64,
    interventions: u64,
    usage: Usage,
    calls: CallTally,
    time_in: BTreeMap<String, Millis>,
}

impl Tally {
    pub(crate) fn add_run(&mut self, run: &RunState) {
        self.add_ending(run.settled.as_ref(), run.active_ms);
        run.tasks.iter().filter(|task| task.started).for_each(|task| self.add_work(task));
        let by_people = run.rulings.iter().filter(|(_, ruling)| ruling.choice != Choice::Expired);
        self.interventions += (by_people.count() + run.open_items().len()) as u64;
    }

    /// A probe is a part of its Ralph task, and not a task of its own.
    fn add_task(&mut self, task: &TaskState) {
        if !task.node.probe {
            self.add_ending(task.ending.as_ref().or(task.stalled.as_ref()), task.active_ms.end - task.active_ms.start);
        }
        let before = self.calls.interventions;
        self.add_work(task);
        let handed_over =
            task.ending.as_ref().is_some_and(|ending| ending.status == Status::Escalated || was_resolved(ending));
        self.interventions += self.calls.interventions - before + u64::from(handed_over);
    }

    fn add_ending(&mut self, ending: Option<&Ending>, active_ms: Millis) {
        self.count += 1;
        if let Some(ending) = ending.filter(|ending| !matches!(ending.status, Status::Waiting | Status::Cancelled)) {
            self.succeeded +=
                u64::from(matches!(ending.status, Status::Done | Status::NeedsInput) && !was_resolved(ending));
            self.durations.push(active_ms);
        }
    }

    fn add_work(&mut self, task: &TaskState) {
        self.tasks += u64::from(!task.node.probe);
        self.steps += task.steps.len() as u64;
        self.iterations += task.iterations.len() as u64;
        self.model_retries += u64::from(task.model_retries);
        self.usage += task.usage;
        for call in task.calls.iter().filter(|call| is_tool_call(call)) {
            self.calls.add(call);
            if call.attempts > 0 {
                *self.time_in.entry(call.tool.clone()).or_default() += call.duration_ms;
            }
        }
    }

    pub(crate) fn figures(self) -> Figures {
        Figures {
            count: self.count,
            success_rate: ratio(self.succeeded, self.durations.len() as u64),
            duration: Durations::of(self.durations),
            calls: self.calls.figures(),
            slowest_tool: self.time_in.into_iter().max_by_key(|(_, spent)| *spent).map(|(tool, _)| tool),
            model_retry_rate: ratio(self.model_retries, self.model_retries + self.steps),
            interventions: self.interventions,
            usage: self.usage,
            tokens_per_task: ratio(self.usage.tokens(), self.tasks),
            cost_per_task: self.usage.cost.map(|cost| cost / self.tasks as f64),
        }
    }
}

fn was_resolved(ending: &Ending) -> bool {
    ending.reason.as_deref() == Some("resolved")
}

impl Journal {
    /// Figures on the stored runs. Erased and pruned ones do not count.
    pub async fn stats(&self, filter: Filter) -> Result<Stats, Error> {
        let within = filter.since.map_or(0, time::from_system)..filter.until.map_or(Millis::MAX, time::from_system);
        let (mut total, mut tools) = (Tally::default(), BTreeMap::<String, CallTally>::new());
        let [mut periods, mut workers]: [BTreeMap<String, Tally>; 2] = Default::default();
        for (run, at) in self.store.arrived(within).await? {
            let Some(run) = self.store.load(&run.as_str().into()).await? else { continue };
            total.add_run(&run);
            periods.entry(filter.period.name(at)).or_default().add_run(&run);
            for task in run.tasks.iter().filter(|task| task.started) {
                workers.entry(task.node.worker.clone()).or_default().add_task(task);
            }
            for (_, call) in run.calls().filter(|(_, call)| is_tool_call(call)) {
                let known = call.checked.is_some() || self.topology.0.file.tools.contains_key(&call.tool);
                tools.entry(if known { call.tool.clone() } else { UNKNOWN_TOOL.into() }).or_default().add(call);
            }
        }
        let figures = |tallies: BTreeMap<String, Tally>| {
            tallies.into_iter().map(|(name, tally)| (name, tally.figures())).collect()
        };
        let tools = tools.into_iter().map(|(name, tally)| (name, tally.figures())).collect();
        Ok(Stats { total: total.figures(), periods: figures(periods), workers: figures(workers), tools })
    }
}
