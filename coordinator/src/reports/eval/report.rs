//! What an evaluation found.
//!
//! Each trial is added to the [`Scores`] as it ends. When all have, the scores become a [`Report`].

use std::collections::BTreeMap;

use reach_shared::time::Millis;
use reach_store::sums::Tally;
use serde::{Deserialize, Serialize};

use super::case::Case;
use super::miss::Miss;
use super::recording::Recording;
use super::trial::Tried;
use crate::reports::stats::Figures;

/// The share by which the cost of a trial may rise, with no gain in completion, before that counts
/// as a regression.
const COST_ALLOWANCE: f64 = 0.1;

/// The result of an evaluation. Its JSON can be read back, as a baseline.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::eval::{Case, Options};
/// use agent_reach::Topology;
///
/// # agent_reach::example::build("", async |builder| {
/// let topology = Topology::load("agents.toml")?;
/// let case = Case::new(&topology, customer("Refund A-1, 20"), "size(actions) == 1")?;
/// let report = builder.evaluate(&[case], Options::default(), |_| ()).await?;
/// assert_eq!(report.pass_k[&1], 1.0);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// How often each case was run.
    pub trials: u32,
    /// The share of all trials that met their `expect`.
    pub completion_rate: f64,
    /// For each k, the chance that k trials of a case all pass: C(passes, k) / C(trials, k),
    /// averaged over the cases.
    pub pass_k: BTreeMap<u32, f64>,
    /// The mean of a trial's tokens.
    pub tokens_per_trial: f64,
    /// The mean of the tokens that simulated customers have used besides.
    #[serde(default)]
    pub customer_tokens_per_trial: f64,
    /// The mean of a trial's cost, where models have a `price`.
    pub cost_per_trial: Option<f64>,
    /// The mean of a trial's steps, over all its tasks.
    pub steps_per_trial: f64,
    /// The mean number of Ralph iterations.
    pub iterations_per_trial: f64,
    /// The median of a trial's active time.
    pub median_ms: u64,
    /// The calls that models proposed, in all.
    pub calls: u64,
    /// See [`crate::stats::CallFigures::argument_error_rate`].
    pub argument_error_rate: Option<f64>,
    /// Each case, in the order given.
    pub cases: Vec<CaseReport>,
    /// What models and tools said, with [`Mode::Record`](super::Mode::Record). It is no part of the
    /// report's JSON.
    #[serde(skip)]
    pub recording: Option<Recording>,
}

impl Report {
    /// Why this is worse than a baseline, if it is.
    ///
    /// It is worse if completion has dropped, or if cost has risen by over 10% with no gain in
    /// completion. Tokens stand in for the cost unless both reports have one.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::eval::{Case, Options};
    /// use agent_reach::Topology;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let topology = Topology::load("agents.toml")?;
    /// let case = Case::new(&topology, customer("Refund A-1, 20"), "size(actions) == 1")?;
    /// let report = builder.evaluate(&[case], Options::default(), |_| ()).await?;
    /// assert_eq!(report.regression(&report), None);
    /// # Ok(()) });
    /// ```
    pub fn regression(&self, baseline: &Self) -> Option<String> {
        if self.completion_rate < baseline.completion_rate {
            return Some(format!(
                "completion dropped from {:.1}% to {:.1}%",
                baseline.completion_rate * 100.0,
                self.completion_rate * 100.0
            ));
        }
        if self.completion_rate != baseline.completion_rate {
            return None;
        }
        match (baseline.cost_per_trial, self.cost_per_trial) {
            (Some(before), Some(now)) => excessive_rise("cost", before, now),
            _ => excessive_rise("tokens", baseline.tokens_per_trial, self.tokens_per_trial),
        }
    }
}

/// Describes a rise in what a trial uses, if it is beyond [`COST_ALLOWANCE`].
fn excessive_rise(what: &str, before: f64, now: f64) -> Option<String> {
    if now > before * (1.0 + COST_ALLOWANCE) {
        let percent = (now / before - 1.0) * 100.0;
        Some(format!(
            "{what} per trial rose by {percent:.0}%, with no gain in completion"
        ))
    } else {
        None
    }
}

/// How one case went.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::eval::{Case, Options};
/// use agent_reach::Topology;
///
/// # agent_reach::example::build("", async |builder| {
/// let topology = Topology::load("agents.toml")?;
/// let case = Case::new(&topology, customer("Refund A-1, 20"), "size(actions) == 1")?;
/// let report = builder.evaluate(&[case], Options::default(), |_| ()).await?;
/// assert!(report.cases[0].misses.is_empty());
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseReport {
    /// Its name.
    pub name: String,
    /// The trials that met its `expect`.
    pub passes: u32,
    /// The trials that did not.
    pub misses: Vec<Miss>,
    /// The active time of all its trials.
    #[serde(default)]
    pub active_ms: u64,
}

/// What the trials so far have come to.
pub(super) struct Scores {
    cases: Vec<CaseReport>,
    /// The sums of all trials' runs, counted as statistics count them.
    tally: Tally,
    /// Each trial's active time. The tally rounds times, and the report's median is exact.
    active_ms: Vec<Millis>,
    customer_tokens: u64,
}

impl Scores {
    /// The scores before the first trial.
    pub(super) fn new(cases: &[Case]) -> Self {
        let unscored = |case: &Case| CaseReport {
            name: case.name.clone(),
            passes: 0,
            misses: Vec::new(),
            active_ms: 0,
        };
        Self {
            cases: cases.iter().map(unscored).collect(),
            tally: Tally::default(),
            active_ms: Vec::new(),
            customer_tokens: 0,
        }
    }

    /// Counts one trial of one case.
    pub(super) fn add(&mut self, tried: Tried) {
        let Tried { trial, effort } = tried;
        self.tally.add(&effort.tally, 1.0);
        self.active_ms.push(effort.active_ms);
        self.customer_tokens += effort.customer_tokens;
        let case = &mut self.cases[trial.case];
        case.active_ms += effort.active_ms.unsigned_abs();
        match trial.miss {
            Some(miss) => case.misses.push(miss),
            None => case.passes += 1,
        }
    }

    /// The report, once each case has been run `trials` times.
    pub(super) fn report(self, trials: u32, recording: Option<Recording>) -> Report {
        let figures = Figures::of(&self.tally);
        let all_trials = self.active_ms.len().max(1) as f64;
        let passes: u64 = self.cases.iter().map(|case| u64::from(case.passes)).sum();
        Report {
            trials,
            completion_rate: passes as f64 / all_trials,
            pass_k: pass_k(&self.cases, trials),
            tokens_per_trial: figures.usage.tokens() as f64 / all_trials,
            customer_tokens_per_trial: self.customer_tokens as f64 / all_trials,
            cost_per_trial: figures.usage.cost.map(|cost| cost / all_trials),
            steps_per_trial: self.tally.get("steps") / all_trials,
            iterations_per_trial: self.tally.get("iterations") / all_trials,
            median_ms: median(self.active_ms),
            calls: figures.calls.count,
            argument_error_rate: figures.calls.argument_error_rate,
            cases: self.cases,
            recording,
        }
    }
}

/// Works out [`Report::pass_k`].
///
/// C(passes, k) / C(trials, k) is the product of (passes - i) / (trials - i) for each i below k. So
/// each k takes one more factor, and no binomial coefficient can overflow.
fn pass_k(cases: &[CaseReport], trials: u32) -> BTreeMap<u32, f64> {
    let mut means = BTreeMap::new();
    let mut chances = vec![1.0; cases.len()];
    for drawn in 0..trials {
        let trials_left = f64::from(trials - drawn);
        for (chance, case) in chances.iter_mut().zip(cases) {
            let passes_left = f64::from(case.passes.saturating_sub(drawn));
            *chance = *chance * passes_left / trials_left;
        }
        let mean = chances.iter().sum::<f64>() / cases.len().max(1) as f64;
        means.insert(drawn + 1, mean);
    }
    means
}

/// The middle time, or the lower of the two in the middle. It is 0 if there are none.
fn median(mut times: Vec<Millis>) -> u64 {
    times.sort_unstable();
    let middle = times.len().saturating_sub(1) / 2;
    times.get(middle).map_or(0, |ms| ms.unsigned_abs())
}
