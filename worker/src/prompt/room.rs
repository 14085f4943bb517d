//! How much of its past a prompt has room for.
//!
//! The runtime does not count tokens. When a provider says that a prompt is too long, the task
//! records an overflow, and each overflow leaves the next prompt less [`Room`].

use reach_shared::journal::state::{EarlierTurn, GivenTurn, TaskView};
use reach_shared::topology::Limits;

/// After this many overflows nothing is left to fold.
pub(super) const LAST_FOLD: usize = 3;

/// The limits on each part of one prompt.
pub(super) struct Room {
    /// How many of the latest steps are always shown whole.
    pub window: usize,
    /// How many earlier turns of the conversation are shown.
    turns: usize,
    /// The characters of an earlier message or answer.
    pub message_chars: usize,
    /// The characters of a result that is shown whole.
    pub chars: usize,
    /// The characters of the result of a task that this one follows.
    pub followed_chars: usize,
    /// The characters of a folded result.
    pub folded_chars: usize,
    /// How many folded calls, or nodes of a Ralph plan, are listed.
    pub listed: usize,
    /// Whether cards, memories and advice are shown.
    pub shows_recollection: bool,
    /// Whether the customer's message is shown beside a task that has a text of its own.
    pub shows_message: bool,
}

impl Room {
    /// The room of a task whose prompt has been too long this many times.
    pub(super) fn new(limits: &Limits, overflows: usize) -> Self {
        let full = Self::full(limits);
        match overflows {
            0 => full,
            1 => Self {
                window: 1,
                turns: 2,
                folded_chars: full.folded_chars / 2,
                listed: 20,
                ..full
            },
            2 => Self {
                turns: 2,
                message_chars: full.chars,
                ..Self::tight(full.chars.div_ceil(4))
            },
            LAST_FOLD.. => Self {
                shows_recollection: false,
                ..Self::tight(full.chars.div_ceil(16))
            },
        }
    }

    /// The same room for a worker that is shown nothing of the conversation.
    pub(super) fn for_the_task_only(self) -> Self {
        Self {
            turns: 0,
            shows_message: false,
            ..self
        }
    }

    fn full(limits: &Limits) -> Self {
        let chars = limits.observation_chars.get();
        Self {
            window: limits.window.get(),
            turns: usize::MAX,
            message_chars: usize::MAX,
            chars,
            followed_chars: usize::MAX,
            folded_chars: chars.min(200),
            listed: 50,
            shows_recollection: true,
            shows_message: true,
        }
    }

    fn tight(chars: usize) -> Self {
        Self {
            window: 1,
            turns: 0,
            message_chars: chars,
            chars,
            followed_chars: chars,
            folded_chars: 40,
            listed: 5,
            shows_recollection: true,
            shows_message: true,
        }
    }

    /// As many of the conversation's latest turns as fit, oldest first.
    pub(super) fn earlier_turns<'a>(
        &self,
        view: TaskView<'a>,
    ) -> impl Iterator<Item = EarlierTurn<'a>> + use<'a> {
        last(view.earlier_turns(), self.turns)
    }

    /// As many of the latest turns that came with the request as fit, oldest first.
    pub(super) fn given_history<'a>(
        &self,
        view: TaskView<'a>,
    ) -> impl Iterator<Item = GivenTurn<'a>> + use<'a> {
        last(view.given_history(), self.turns)
    }

    /// Whether any earlier turn does not fit.
    pub(super) fn leaves_out_turns(&self, view: TaskView<'_>) -> bool {
        let turns = view.earlier_turns().len().max(view.given_history().len());
        self.shows_message && turns > self.turns
    }

    /// How many of the oldest steps are folded. The count moves a whole window at a time, so that
    /// the start of the prompt stays the same, and cached, in between.
    pub(super) fn folded_steps(&self, steps: usize) -> usize {
        steps.saturating_sub(self.window) / self.window * self.window
    }
}

fn last<I: ExactSizeIterator>(items: I, most: usize) -> impl Iterator<Item = I::Item> {
    let left_out = items.len().saturating_sub(most);
    items.skip(left_out)
}
