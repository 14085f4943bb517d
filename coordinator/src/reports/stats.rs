//! Figures on how runs have gone.
//!
//! Give a [`Filter`] to [`Journal::stats`](crate::Journal::stats) to get [`Stats`]. They are worked
//! out from sums that the store keeps up as runs settle, so no run is read for them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::SystemTime;

use chrono::{Offset, Timelike};
use reach_shared::model::message::Usage;
use reach_shared::time::{self, Millis};
use reach_shared::topology::Zone;
use reach_store::Store;
use reach_store::sums::{Sums, Tally};
use serde::Serialize;

use crate::Error;

const SECOND: Millis = 1000;
const HOUR: Millis = 60 * 60 * SECOND;

/// Which runs to count, by the hour of their arrival. The default is all, by day.
///
/// ```
/// # use agent_reach::example::{customer, DAY};
/// use std::time::SystemTime;
/// use agent_reach::stats::Filter;
///
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// let mut filter = Filter::default();
/// filter.since = Some(SystemTime::now() - DAY);
/// assert_eq!(runtime.journal().stats(filter).await?.total.count, 1);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Filter {
    /// Only those from the hour of this moment on.
    pub since: Option<SystemTime>,
    /// Only those of the hours that begin before this moment.
    pub until: Option<SystemTime>,
    /// What [`Stats::periods`] are.
    pub period: Period,
    /// The IANA name of the zone whose hours and days count. The default is that of `[locale]`.
    pub timezone: Option<String>,
}

/// A stretch of a time zone's calendar.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::stats::{Filter, Period};

# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Where is A-1?")).await?.run;
let mut filter = Filter::default();
filter.period = Period::Week;
let stats = runtime.journal().stats(filter).await?;
assert!(stats.periods.keys().all(|week| week.contains("-W")));
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Period {
    /// Named like `2026-01-31T09`. An hour that the clocks repeat is one period.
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
    /// The name of the period in which a moment lies.
    fn name(self, at: Millis, zone: Zone) -> String {
        let format = match self {
            Self::Hour => "%Y-%m-%dT%H",
            Self::Day => "%Y-%m-%d",
            Self::Week => "%G-W%V",
            Self::Month => "%Y-%m",
        };
        zone.local(at).format(format).to_string()
    }
}

/// Figures on runs, in all and by period, worker and tool.
///
/// A rate lies between 0 and 1, and is `None` where there was nothing to count.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::stats::Filter;

# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Where is A-1?")).await?.run;
let stats = runtime.journal().stats(Filter::default()).await?;
assert_eq!(stats.workers["desk"].count, 1);
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Stats {
    /// All runs.
    pub total: Figures,
    /// The runs of each period that had any.
    pub periods: BTreeMap<String, Figures>,
    /// The IANA name of the zone that the periods go by.
    pub timezone: String,
    /// How far that zone is ahead of UTC now.
    pub utc_offset_minutes: i32,
    /// Each worker's tasks.
    pub workers: BTreeMap<String, Figures>,
    /// Each tool's calls.
    pub tools: BTreeMap<String, CallFigures>,
}

/// Figures on some runs, or on one worker's tasks.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::stats::Filter;

# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Where is A-1?")).await?.run;
let stats = runtime.journal().stats(Filter::default()).await?;
assert_eq!(stats.total.success_rate, Some(1.0));
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Figures {
    /// The runs, or the worker's tasks. What a person on the team writes unasked is no run here.
    pub count: u64,
    /// How many of them have each status.
    pub statuses: BTreeMap<String, u64>,
    /// Of those that ended and were not cancelled, the share that answered or asked without a
    /// person taking over.
    pub success_rate: Option<f64>,
    /// Their active time.
    pub duration: Durations,
    /// Their calls.
    pub calls: CallFigures,
    /// The tool whose calls took the longest on average.
    pub slowest_tool: Option<String>,
    /// Of the requests to models, the share that had to be made again.
    pub model_retry_rate: Option<f64>,
    /// How many of them needed a person on the team: for an approval, an unknown outcome or a
    /// hand-over. A customer's confirmation needs none.
    pub interventions: u64,
    /// Their tokens and cost in all.
    pub usage: Usage,
    /// The mean of a task's tokens.
    pub tokens_per_task: Option<f64>,
    /// The mean of a task's cost, where models have a `price`.
    pub cost_per_task: Option<f64>,
    /// The mean of the iterations of a task whose depth is `ralph`.
    pub iterations_per_task: Option<f64>,
}

impl Figures {
    /// Works the figures out from the sums of some runs, or of one worker's tasks.
    pub(crate) fn of(tally: &Tally) -> Self {
        let usage = usage(tally);
        let tasks = tally.get("tasks");
        let model_retries = tally.get("model_retries");
        let model_requests = model_retries + tally.get("steps") - tally.get("stage_steps");
        let statuses = tally
            .group("status")
            .map(|(status, count)| (status.to_owned(), count as u64));
        Self {
            count: tally.get("count") as u64,
            statuses: statuses.collect(),
            success_rate: ratio(tally.get("succeeded"), tally.get("ended")),
            duration: Durations::of(tally, "ms"),
            calls: CallFigures::of(tally),
            slowest_tool: slowest_tool(tally),
            model_retry_rate: ratio(model_retries, model_requests),
            interventions: tally.get("interventions") as u64,
            usage,
            tokens_per_task: ratio(usage.tokens() as f64, tasks),
            cost_per_task: usage.cost.and_then(|cost| ratio(cost, tasks)),
            iterations_per_task: ratio(tally.get("ralph_iterations"), tally.get("ralph_tasks")),
        }
    }
}

fn usage(tally: &Tally) -> Usage {
    let mut usage = Usage::default();
    usage.input_tokens = tally.get("input_tokens") as u64;
    usage.output_tokens = tally.get("output_tokens") as u64;
    usage.cache_read_tokens = tally.get("cache_read_tokens") as u64;
    usage.cache_write_tokens = tally.get("cache_write_tokens") as u64;
    // Where no model had a price, the cost is unknown and not zero.
    if tally.get("priced") > 0.0 {
        usage.cost = Some(tally.get("cost"));
    }
    usage
}

fn slowest_tool(tally: &Tally) -> Option<String> {
    let mean_ms = |(tool, calls): &(&str, f64)| tally.get(&format!("timed_ms {tool}")) / calls;
    let (tool, _calls) = tally
        .group("timed")
        .max_by(|a, b| mean_ms(a).total_cmp(&mean_ms(b)))?;
    Some(tool.to_owned())
}

/// Figures on calls.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::stats::Filter;

# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Where is A-1?")).await?.run;
let stats = runtime.journal().stats(Filter::default()).await?;
assert_eq!(stats.tools["track"].sent, 1);
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct CallFigures {
    /// The calls that models and stages proposed, without built-ins and delegations.
    pub count: u64,
    /// Those that a model got wrong, as with an unknown tool, a schema violation or an invented
    /// value.
    pub argument_errors: u64,
    /// Their share of the calls that models proposed.
    pub argument_error_rate: Option<f64>,
    /// Those that the gate refused otherwise, as for `deny_when`, a `bind` without a value, or a
    /// `once` key that another call holds.
    pub denials: u64,
    /// Their share of all calls.
    pub denial_rate: Option<f64>,
    /// Those that were sent, and have a result or an unknown outcome.
    pub sent: u64,
    /// Those that were sent and failed, with those whose outcome was unknown.
    pub failures: u64,
    /// The failures whose outcome was unknown, whatever a person has found since.
    pub unknown_outcomes: u64,
    /// Of those that were sent, the share of failures.
    pub failure_rate: Option<f64>,
    /// Of the same, the share that took more than one attempt.
    pub retry_rate: Option<f64>,
    /// Those that were put before a person on the team.
    pub interventions: u64,
    /// The times of their last attempts.
    pub duration: Durations,
}

impl CallFigures {
    fn of(tally: &Tally) -> Self {
        let proposed = tally.get("calls");
        let by_models = proposed - tally.get("stage_calls");
        let sent = tally.get("sent");
        Self {
            count: proposed as u64,
            argument_errors: tally.get("mistaken") as u64,
            argument_error_rate: ratio(tally.get("mistaken"), by_models),
            denials: tally.get("denied") as u64,
            denial_rate: ratio(tally.get("denied"), proposed),
            sent: sent as u64,
            failures: tally.get("failed") as u64,
            unknown_outcomes: tally.get("unknown") as u64,
            failure_rate: ratio(tally.get("failed"), sent),
            retry_rate: ratio(tally.get("retried"), sent),
            interventions: tally.get("call_interventions") as u64,
            duration: Durations::of(tally, "call_ms"),
        }
    }
}

/// Times in milliseconds, rounded up by at most 9%. They are 0 where there was nothing to time.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::stats::Filter;

# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Where is A-1?")).await?.run;
let stats = runtime.journal().stats(Filter::default()).await?;
assert_eq!(stats.total.duration.count, 1);
# Ok(()) });
```
"#
)]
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
    /// Reads the durations that a tally counts under `group`.
    fn of(tally: &Tally, group: &str) -> Self {
        let histogram = Histogram::of(tally, group);
        Self {
            p50_ms: histogram.percentile(50),
            p95_ms: histogram.percentile(95),
            max_ms: histogram.percentile(100),
            count: histogram.count(),
            total_ms: tally.get(&format!("{group}_total")) as u64,
        }
    }
}

/// How many durations were rounded up to each number of milliseconds.
struct Histogram(BTreeMap<u64, u64>);

impl Histogram {
    fn of(tally: &Tally, group: &str) -> Self {
        let mut counts = BTreeMap::new();
        for (name, count) in tally.group(group) {
            if let Ok(ms) = name.parse() {
                counts.insert(ms, count as u64);
            }
        }
        Self(counts)
    }

    fn count(&self) -> u64 {
        self.0.values().sum()
    }

    /// The least time within which this share of the durations lies, or 0 if there are none.
    fn percentile(&self, percent: u64) -> u64 {
        let all = self.count();
        let mut seen = 0;
        for (&ms, &count) in &self.0 {
            seen += count;
            if seen * 100 >= all * percent {
                return ms;
            }
        }
        0
    }
}

/// One sum divided by another, unless there was nothing to count.
fn ratio(part: f64, whole: f64) -> Option<f64> {
    if whole > 0.0 {
        Some(part / whole)
    } else {
        None
    }
}

/// Adds up the sums that the store keeps for the runs that the filter admits.
pub(crate) async fn compute(store: &Store, filter: Filter, shops: Zone) -> Result<Stats, Error> {
    let zone = match filter.timezone {
        Some(name) => Zone::try_from(name).map_err(Error::Invalid)?,
        None => shops,
    };
    let since = match filter.since {
        Some(since) => start_of_hour(time::from_system(since), zone),
        None => 0,
    };
    let until = match filter.until {
        Some(until) => start_of_hour(time::from_system(until) - 1, zone).saturating_add(HOUR),
        None => Millis::MAX,
    };
    let name = |at: Millis| filter.period.name(at, zone);
    let is_in_one_period = |part: Range<Millis>| name(part.start) == name(part.end - 1);

    let mut total = Sums::default();
    let mut periods: BTreeMap<String, Tally> = BTreeMap::new();
    for (start, sums) in store
        .figures()
        .within(since..until, is_in_one_period)
        .await?
    {
        periods.entry(name(start)).or_default().add(&sums.runs, 1.0);
        total.add(&sums, 1.0);
    }
    periods.retain(|_name, tally| tally.get("count") > 0.0);

    let offset = zone.local(store.now()).offset().fix();
    Ok(Stats {
        total: Figures::of(&total.runs),
        periods: for_each_name(periods, Figures::of),
        timezone: zone.name().into(),
        utc_offset_minutes: offset.local_minus_utc() / 60,
        workers: for_each_name(total.workers, Figures::of),
        tools: for_each_name(total.tools, CallFigures::of),
    })
}

/// When the hour of this moment begins on a zone's clock.
fn start_of_hour(at: Millis, zone: Zone) -> Millis {
    let local = zone.local(at);
    let seconds = Millis::from(local.minute() * 60 + local.second());
    at - at.rem_euclid(SECOND) - seconds * SECOND
}

/// Works out the figures of each named tally.
fn for_each_name<T>(
    tallies: BTreeMap<String, Tally>,
    figures_of: fn(&Tally) -> T,
) -> BTreeMap<String, T> {
    tallies
        .into_iter()
        .map(|(name, tally)| (name, figures_of(&tally)))
        .collect()
}
