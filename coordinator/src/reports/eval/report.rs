//! What an evaluation found.

use std::collections::BTreeMap;

use reach_shared::journal::state::RunState;
use reach_store::sums::{Sums, Tally};
use serde::{Deserialize, Serialize};

use super::Case;
use crate::stats::Figures;

/// A cost may rise by this share without a gain.
const COST_ALLOWANCE: f64 = 0.1;

/// The result of an evaluation. Its JSON can be read back, as a baseline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// How often each case was run.
    pub trials: u32,
    /// The share of all trials that met their `expect`.
    pub completion_rate: f64,
    /// For each k, the chance that k trials of a case all pass: C(passes, k) / C(trials, k), averaged over the cases.
    pub pass_k: BTreeMap<u32, f64>,
    /// The mean.
    pub tokens_per_trial: f64,
    /// The mean, where models have a `price`.
    pub cost_per_trial: Option<f64>,
    /// The mean, over all its tasks.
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
}

/// How one case went.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseReport {
    /// Its name.
    pub name: String,
    /// The trials that met its `expect`.
    pub passes: u32,
    /// The others.
    pub misses: Vec<Miss>,
}

/// A trial that did not meet its `expect`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Miss {
    /// The run's status.
    pub status: crate::Status,
    /// Its answer.
    pub answer: String,
    /// Each call's tool and arguments.
    pub calls: Vec<String>,
    /// The run's error, or why `expect` could not be evaluated.
    pub error: Option<String>,
}

impl Report {
    /// Why this is worse than a baseline, if it is: completion has dropped, or cost has risen by over 10% with no
    /// gain. Tokens stand in for the cost unless both have one.
    pub fn regression(&self, baseline: &Self) -> Option<String> {
        let (what, (now, before)) = self.cost_per_trial.zip(baseline.cost_per_trial).map_or(
            ("tokens", (self.tokens_per_trial, baseline.tokens_per_trial)),
            |costs| ("cost", costs),
        );
        if self.completion_rate < baseline.completion_rate {
            Some(format!(
                "completion dropped from {:.1}% to {:.1}%",
                baseline.completion_rate * 100.0,
                self.completion_rate * 100.0
            ))
        } else if self.completion_rate == baseline.completion_rate
            && now > before * (1.0 + COST_ALLOWANCE)
        {
            Some(format!(
                "{what} per trial rose by {:.0}%, with no gain in completion",
                (now / before - 1.0) * 100.0
            ))
        } else {
            None
        }
    }
}

pub(super) struct Scores {
    cases: Vec<CaseReport>,
    tally: Tally,
    active_ms: Vec<i64>,
}

impl Scores {
    pub(super) fn new(cases: &[Case]) -> Self {
        let unscored = |case: &Case| CaseReport {
            name: case.name.clone(),
            passes: 0,
            misses: Vec::new(),
        };
        Self {
            cases: cases.iter().map(unscored).collect(),
            tally: Tally::default(),
            active_ms: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, index: usize, run: &RunState, miss: Option<Miss>) {
        self.tally.add(&Sums::of(run).runs, 1.0);
        self.active_ms.push(run.active_ms);
        self.cases[index].passes += u32::from(miss.is_none());
        self.cases[index].misses.extend(miss);
    }

    pub(super) fn report(self, trials: u32) -> Report {
        let Self {
            cases,
            tally,
            mut active_ms,
        } = self;
        active_ms.sort_unstable();
        let (steps, iterations, figures) = (
            tally.get("steps") as u64,
            tally.get("iterations") as u64,
            Figures::of(&tally),
        );
        let mean = |sum: u64| sum as f64 / figures.count.max(1) as f64;
        // C(passes, k) / C(trials, k) is the product of (passes - i) / (trials - i) for each i below k.
        let mut chances = vec![1.0; cases.len()];
        let pass_k = (0..trials).map(|drawn| {
            for (chance, case) in chances.iter_mut().zip(&cases) {
                *chance = *chance * f64::from(case.passes.saturating_sub(drawn))
                    / f64::from(trials - drawn);
            }
            (
                drawn + 1,
                chances.iter().sum::<f64>() / cases.len().max(1) as f64,
            )
        });
        Report {
            trials,
            completion_rate: mean(cases.iter().map(|case| u64::from(case.passes)).sum()),
            pass_k: pass_k.collect(),
            tokens_per_trial: mean(figures.usage.tokens()),
            cost_per_trial: figures.usage.cost.map(|cost| cost / figures.count as f64),
            steps_per_trial: mean(steps),
            iterations_per_trial: mean(iterations),
            median_ms: active_ms
                .get(active_ms.len().saturating_sub(1) / 2)
                .map_or(0, |ms| ms.unsigned_abs()),
            calls: figures.calls.count,
            argument_error_rate: figures.calls.argument_error_rate,
            cases,
        }
    }
}
