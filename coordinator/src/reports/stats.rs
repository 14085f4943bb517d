//! Figures on how runs have gone.

use std::collections::BTreeMap;
use std::time::SystemTime;

use reach_shared::model::message::Usage;
use reach_shared::time::{self, Millis};
use reach_store::Store;
use reach_store::sums::{Sums, Tally};
use serde::Serialize;

use crate::Error;

/// Which runs to count, by the hour of their arrival. The default is all, by day.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Filter {
    /// Only those from the hour of this moment on.
    pub since: Option<SystemTime>,
    /// Only those of the hours that begin before this moment.
    pub until: Option<SystemTime>,
    /// What [`Stats::periods`] are.
    pub period: Period,
}

/// A stretch of the local calendar.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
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
        time::utc(at)
            .with_timezone(&chrono::Local)
            .format(format)
            .to_string()
    }
}

/// The result of [`Journal::stats`]. A rate lies between 0 and 1, and is `None` where there was nothing to count.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Stats {
    /// All runs.
    pub total: Figures,
    /// The runs of each period that had any.
    pub periods: BTreeMap<String, Figures>,
    /// How far the local time that names them is ahead of UTC now.
    pub utc_offset_minutes: i32,
    /// Each worker's tasks.
    pub workers: BTreeMap<String, Figures>,
    /// Each tool's calls.
    pub tools: BTreeMap<String, CallFigures>,
}

/// Figures on some runs, or on one worker's tasks.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Figures {
    /// The runs, or the worker's tasks.
    pub count: u64,
    /// How many of them have each status.
    pub statuses: BTreeMap<String, u64>,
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
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct CallFigures {
    /// The calls that models proposed, without built-ins and delegations.
    pub count: u64,
    /// The share of them that the model got wrong, as with an unknown tool, a schema violation or an invented value.
    pub argument_error_rate: Option<f64>,
    /// The share of them that a rule refused: `deny_when`, or a `bind` without a value.
    pub denial_rate: Option<f64>,
    /// Of those that were sent and have a result, the share that failed.
    pub failure_rate: Option<f64>,
    /// Of the same, the share that took more than one attempt.
    pub retry_rate: Option<f64>,
    /// Those that a person decided on, or has yet to.
    pub interventions: u64,
    /// Of their last attempts.
    pub duration: Durations,
}

/// Times in milliseconds, rounded up by at most 9%. They are 0 where there was nothing to time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Durations {
    /// The median.
    pub p50_ms: u64,
    /// The 95th percentile.
    pub p95_ms: u64,
    /// The longest.
    pub max_ms: u64,
    /// How many were timed.
    pub count: u64,
    /// Their exact sum.
    pub total_ms: u64,
}

impl Durations {
    fn of(tally: &Tally, group: &str) -> Self {
        let mut steps = Vec::from_iter(
            tally
                .group(group)
                .filter_map(|(ms, count)| Some((ms.parse::<u64>().ok()?, count as u64))),
        );
        steps.sort_unstable();
        let count: u64 = steps.iter().map(|(_, count)| count).sum();
        let at = |percent: u64| {
            let mut seen = 0;
            steps
                .iter()
                .find(|(_, more)| {
                    seen += more;
                    seen * 100 >= count * percent
                })
                .map_or(0, |(ms, _)| *ms)
        };
        Self {
            p50_ms: at(50),
            p95_ms: at(95),
            max_ms: at(100),
            count,
            total_ms: tally.get(&format!("{group}_total")) as u64,
        }
    }
}

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

impl CallFigures {
    fn of(tally: &Tally) -> Self {
        let rate = |part, whole| ratio(tally.get(part), tally.get(whole));
        Self {
            count: tally.get("calls") as u64,
            argument_error_rate: rate("mistaken", "calls"),
            denial_rate: rate("denied", "calls"),
            failure_rate: rate("failed", "sent"),
            retry_rate: rate("retried", "sent"),
            interventions: tally.get("call_interventions") as u64,
            duration: Durations::of(tally, "call_ms"),
        }
    }
}

impl Figures {
    pub(crate) fn of(tally: &Tally) -> Self {
        let (sum, mut usage) = (|name| tally.get(name), Usage::default());
        (usage.input_tokens, usage.output_tokens) =
            (sum("input_tokens") as u64, sum("output_tokens") as u64);
        (usage.cache_read_tokens, usage.cache_write_tokens) = (
            sum("cache_read_tokens") as u64,
            sum("cache_write_tokens") as u64,
        );
        usage.cost = (sum("priced") > 0.0).then(|| sum("cost"));
        Self {
            count: sum("count") as u64,
            statuses: tally
                .group("status")
                .map(|(status, count)| (status.into(), count as u64))
                .collect(),
            success_rate: ratio(sum("succeeded"), sum("ended")),
            duration: Durations::of(tally, "ms"),
            calls: CallFigures::of(tally),
            slowest_tool: tally
                .group("in")
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .map(|(tool, _)| tool.into()),
            model_retry_rate: ratio(sum("model_retries"), sum("model_retries") + sum("steps")),
            interventions: sum("interventions") as u64,
            tokens_per_task: ratio(usage.tokens() as f64, sum("tasks")),
            cost_per_task: usage.cost.and_then(|cost| ratio(cost, sum("tasks"))),
            usage,
        }
    }
}

/// Adds up the sums that the store keeps for the runs that the filter admits.
pub(crate) async fn compute(store: &Store, filter: Filter) -> Result<Stats, Error> {
    let within = filter.since.map_or(0, time::from_system)
        ..filter.until.map_or(Millis::MAX, time::from_system);
    let (mut total, mut periods) = (Sums::default(), BTreeMap::<String, Tally>::new());
    for (start, sums) in store
        .figures()
        .figures(within, filter.period == Period::Hour)
        .await?
    {
        periods
            .entry(filter.period.name(start))
            .or_default()
            .add(&sums.runs, 1.0);
        total.add(&sums, 1.0);
    }
    let figures = |tallies: BTreeMap<String, Tally>| {
        tallies
            .into_iter()
            .map(|(name, tally)| (name, Figures::of(&tally)))
            .collect()
    };
    let tools = total
        .tools
        .into_iter()
        .map(|(name, tally)| (name, CallFigures::of(&tally)))
        .collect();
    Ok(Stats {
        total: Figures::of(&total.runs),
        periods: figures(periods),
        utc_offset_minutes: chrono::Local::now().offset().local_minus_utc() / 60,
        workers: figures(total.workers),
        tools,
    })
}
