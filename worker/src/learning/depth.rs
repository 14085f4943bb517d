//! How much thought a task gets.
//!
//! The request, the worker or the topology asks for a depth. If that is `auto`, the depth follows
//! from how uncertain the task is: whether it is an open question, how the worker's recent tasks
//! went, and whether its cards have been tested.

use reach_shared::card::CardStatus;
use reach_shared::journal::state::TaskView;
use reach_shared::text;
use reach_shared::topology::{COORDINATOR, Depth, Worker};

use super::card::StoredCard;
use super::records::TrackRecord;

/// The words that mark an open question, when they stand as whole words.
const OPEN_WORDS: [&str; 9] = [
    "why",
    "cause",
    "caused",
    "causes",
    "investigate",
    "diagnose",
    "analyse",
    "analyze",
    "explain",
];

/// The phrases that mark an open question, wherever they stand.
const OPEN_PHRASES: [&str; 8] = [
    "what happened",
    "how come",
    "为什么",
    "为何",
    "原因",
    "怎么回事",
    "分析",
    "排查",
];

/// Fewer tasks than this say nothing about a worker.
const ENOUGH_TASKS: u32 = 3;

/// A worker is failing if a smaller share of its recent tasks succeeded.
const FAILING_BELOW: f64 = 0.7;

/// The depth of a task, as its `depth_chosen` event records it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct DepthChoice {
    /// The depth, which is never `auto`.
    pub depth: Depth,
    /// The reason, for people who read the journal.
    pub why: String,
}

impl DepthChoice {
    fn new(depth: Depth, why: impl Into<String>) -> Self {
        Self {
            depth,
            why: why.into(),
        }
    }
}

/// A depth that is asked for.
struct Asked {
    depth: Depth,
    /// Who asks, in the words of the `depth_chosen` event.
    by: &'static str,
}

/// Chooses the depths of one worker's tasks.
#[derive(Clone, Copy)]
pub(crate) struct DepthPolicy<'a> {
    pub settings: &'a Worker,
    /// The topology's depth, for a task for which nobody else asks for one.
    pub default: Depth,
    /// The worker has tools besides the built-in ones. A planner's workers count as its tools.
    pub has_tools: bool,
}

impl DepthPolicy<'_> {
    /// Whether the task's depth is left to the runtime, which then needs the worker's track record.
    pub(crate) fn is_auto(self, view: TaskView<'_>) -> bool {
        self.asked(view)
            .is_some_and(|asked| asked.depth == Depth::Auto)
    }

    /// Whether the task's depth is `ralph`, or may come to be.
    pub(crate) fn may_be_ralph(self, view: TaskView<'_>) -> bool {
        let is_deep = |asked: Asked| matches!(asked.depth, Depth::Ralph | Depth::Auto);
        self.has_tools && self.asked(view).is_some_and(is_deep)
    }

    /// The depth of a task that recalled these cards. It is `None` if `react` is asked for, which
    /// needs no event.
    pub(crate) fn choose(
        self,
        view: TaskView<'_>,
        cards: &[StoredCard],
        record: Option<TrackRecord>,
    ) -> Option<DepthChoice> {
        let asked = self.asked(view)?;
        match asked.depth {
            Depth::React => None,
            Depth::Auto => {
                let task = view.task().node.text.as_deref();
                let task = task.unwrap_or(view.message().text);
                Some(self.by_uncertainty(task, cards, record))
            }
            Depth::Ralph if !self.has_tools => Some(DepthChoice::new(
                Depth::Reflect,
                "`ralph` needs tools to test hypotheses with",
            )),
            depth => Some(DepthChoice::new(depth, format!("{} asks for it", asked.by))),
        }
    }

    /// The depth that is asked for. It is `None` for a task that is plain `react` by its nature.
    fn asked(self, view: TaskView<'_>) -> Option<Asked> {
        let node = &view.task().node;
        let only_gathers_results = node.worker == COORDINATOR && !self.has_tools;
        if node.probe || only_gathers_results {
            return None;
        }
        // The depth of the request or the topology is spent on the Ralph task that planned a node.
        let is_planned_by_ralph = node.hypothesis.is_some();
        if !is_planned_by_ralph && let Some(depth) = view.requested_depth() {
            let by = "the request";
            return Some(Asked { depth, by });
        }
        if let Some(depth) = self.settings.depth {
            let by = "the worker";
            return Some(Asked { depth, by });
        }
        if is_planned_by_ralph {
            return None;
        }
        Some(Asked {
            depth: self.default,
            by: "the topology",
        })
    }

    /// The depth that `auto` stands for. The first sign that applies decides.
    fn by_uncertainty(
        self,
        task: &str,
        cards: &[StoredCard],
        record: Option<TrackRecord>,
    ) -> DepthChoice {
        let can_explore = self.has_tools && self.settings.done_when.is_none();
        if can_explore && let Some(sign) = sign_of_open_question(task) {
            let why = format!(
                "the task is an open question (\"{sign}\"), \
                 and no `done_when` says when it is answered"
            );
            return DepthChoice::new(Depth::Ralph, why);
        }

        let record = record.filter(|record| record.samples >= ENOUGH_TASKS);
        if let Some(record) = record
            && record.success < FAILING_BELOW
        {
            let depth = if can_explore {
                Depth::Ralph
            } else {
                Depth::Reflect
            };
            return DepthChoice::new(depth, format!("only {}", describe(record)));
        }

        let has_card = |status| cards.iter().any(|stored| stored.card.status == status);
        if has_card(CardStatus::Candidate) {
            return DepthChoice::new(Depth::Reflect, "a matching card has yet to be tested");
        }
        if has_card(CardStatus::Verified) {
            return DepthChoice::new(Depth::React, "verified cards match the task");
        }
        match record {
            Some(record) => DepthChoice::new(Depth::React, describe(record)),
            None => DepthChoice::new(Depth::Reflect, "this worker has done too few tasks to tell"),
        }
    }
}

/// The word or phrase that makes a task an open question, if it has one.
fn sign_of_open_question(task: &str) -> Option<String> {
    let task = task.to_lowercase();
    if let Some(word) = text::words(&task).find(|word| OPEN_WORDS.contains(word)) {
        return Some(word.to_owned());
    }
    let phrase = OPEN_PHRASES.iter().find(|phrase| task.contains(*phrase))?;
    Some((*phrase).to_owned())
}

fn describe(record: TrackRecord) -> String {
    let percent = record.success * 100.0;
    format!("{percent:.0}% of this worker's recent tasks succeeded")
}

#[cfg(test)]
mod tests;
