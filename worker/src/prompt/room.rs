//! How much of its past a prompt has room for. Each overflow leaves less.

use reach_shared::journal::state::{Ledger, RunState, TaskState};

use crate::Agent;

pub(crate) struct Room {
    /// The latest steps that are always shown whole.
    pub window: usize,
    pub history: usize,
    /// Of a result that is shown whole.
    pub chars: usize,
    /// Of the result of a task that this one follows.
    pub followed_chars: usize,
    /// Of a folded result.
    pub quote: usize,
    /// The folded calls that the summary lists.
    pub summarised: usize,
    pub lessons: bool,
}

impl Room {
    /// After so many overflows nothing is left to fold.
    pub(crate) const LAST_FOLD: usize = 3;

    pub(super) fn of(agent: &Agent, task: &TaskState) -> Self {
        let (window, chars) = (
            agent.limits.window.get(),
            agent.limits.observation_chars.get(),
        );
        let whole = Self {
            window,
            history: usize::MAX,
            chars,
            followed_chars: usize::MAX,
            quote: 200.min(chars),
            summarised: 50,
            lessons: true,
        };
        let tight = |chars| Self {
            window: 1,
            history: 0,
            chars,
            followed_chars: chars,
            quote: 40,
            summarised: 5,
            lessons: true,
        };
        match task.overflows {
            0 => whole,
            1 => Self {
                window: 1,
                history: 2,
                quote: whole.quote / 2,
                summarised: 20,
                ..whole
            },
            2 => tight(chars.div_ceil(4)),
            _ => Self {
                lessons: false,
                ..tight(chars.div_ceil(16))
            },
        }
    }

    pub(super) fn history<'a>(&self, ledger: &'a Ledger) -> &'a [RunState] {
        &ledger.earlier[ledger.earlier.len().saturating_sub(self.history)..]
    }

    /// How many of the oldest steps are folded. It moves a whole window at a time, so that the prompt's start
    /// stays the same, and cached, in between.
    pub(super) fn folded(&self, steps: usize) -> usize {
        steps.saturating_sub(self.window) / self.window * self.window
    }
}
