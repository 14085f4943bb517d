//! The keys of the `[limits]` table.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::time::Period;

/// Bounds on runs and tasks.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Limits {
    /// Steps in one task, the coordinator's own included.
    pub max_steps: NonZeroUsize,
    /// Tokens in one run, over all its tasks and retries.
    pub max_run_tokens: NonZeroU64,
    /// Active time for one run. Waiting for a person or for its turn does not count.
    pub deadline: Period,
    /// Characters of a result that a model sees at once.
    pub observation_chars: NonZeroUsize,
    /// The latest steps that a model sees whole. Older ones are folded into a summary.
    pub window: NonZeroUsize,
    /// Rounds in one task of the depth `ralph`.
    pub max_iterations: NonZeroUsize,
    /// Further attempts after a transient failure.
    pub retries: u32,
    /// The wait before the first retry. It doubles each time, give or take a quarter.
    pub backoff: Period,
    /// Failures in a row after which a service gets only one call per `backoff` until it answers
    /// again.
    pub breaker_failures: NonZeroU32,
    /// Tasks in one run.
    pub max_tasks: NonZeroUsize,
    /// Earlier runs of its conversation that a run remembers.
    pub history: NonZeroU32,
    /// How long no model answers in a conversation that has asked for a person, if nobody comes.
    pub wait_for_person: Period,
    /// Runs under way at once in one runtime.
    pub max_active_runs: NonZeroU32,
    /// Runs that may queue behind those. One more is refused.
    pub max_queued_runs: u32,
}

impl Default for Limits {
    fn default() -> Self {
        const POSITIVE: &str = "the defaults are not zero";
        Self {
            max_steps: 15.try_into().expect(POSITIVE),
            max_run_tokens: 200_000.try_into().expect(POSITIVE),
            deadline: Period(Duration::from_secs(600)),
            observation_chars: 2000.try_into().expect(POSITIVE),
            window: 5.try_into().expect(POSITIVE),
            max_iterations: 8.try_into().expect(POSITIVE),
            retries: 3,
            backoff: Period(Duration::from_secs(1)),
            breaker_failures: 10.try_into().expect(POSITIVE),
            max_tasks: 256.try_into().expect(POSITIVE),
            history: 20.try_into().expect(POSITIVE),
            wait_for_person: Period(Duration::from_secs(30 * 60)),
            max_active_runs: 10_000.try_into().expect(POSITIVE),
            max_queued_runs: 10_000,
        }
    }
}
