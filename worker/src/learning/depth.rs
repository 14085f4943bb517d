//! How much thought a task gets.

use crate::learning::card::StoredCard;
use crate::learning::records::TrackRecord;
use reach_shared::card::CardStatus;
use reach_shared::journal::event::Payload;
use reach_shared::journal::state::{RunState, TaskState};
use reach_shared::text;
use reach_shared::topology::COORDINATOR;
use reach_shared::topology::Depth;

use crate::Agent;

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
const SHAKY_BELOW: f64 = 0.7;

impl Agent {
    /// The depth that is asked for, and who asks.
    pub(crate) fn asked_depth(&self, run: &RunState, task: &TaskState) -> (Depth, &'static str) {
        let under_ralph = task.node.hypothesis.is_some();
        let gathers = self.name == COORDINATOR && !self.toolbox.has_own_tools();
        match (run.arrival.depth, self.settings.depth) {
            _ if task.node.probe || gathers => (Depth::React, ""),
            (Some(depth), _) if !under_ralph => (depth, "the request"),
            (_, Some(depth)) => (depth, "the worker"),
            _ if under_ralph => (Depth::React, ""),
            _ => (self.default_depth, "the topology"),
        }
    }
}

/// The event that sets a task's depth. Plain `react` needs none.
pub(crate) fn choose_depth(
    agent: &Agent,
    run: &RunState,
    task: &TaskState,
    cards: &[StoredCard],
    record: Option<TrackRecord>,
) -> Option<Payload> {
    let (depth, why) = match agent.asked_depth(run, task) {
        (Depth::React, _) => return None,
        (Depth::Auto, _) => by_uncertainty(
            agent,
            task.node.text.as_ref().unwrap_or(&run.arrival.input),
            cards,
            record,
        ),
        (Depth::Ralph, _) if !agent.toolbox.has_own_tools() => (
            Depth::Reflect,
            "`ralph` needs tools to test hypotheses with".into(),
        ),
        (depth, by) => (depth, format!("{by} asks for it")),
    };
    Some(Payload::DepthChosen { depth, why })
}

fn by_uncertainty(
    agent: &Agent,
    task: &str,
    cards: &[StoredCard],
    record: Option<TrackRecord>,
) -> (Depth, String) {
    let task = task.to_lowercase();
    let open = text::words(&task)
        .find(|word| OPEN_WORDS.contains(word))
        .or(OPEN_PHRASES
            .into_iter()
            .find(|phrase| task.contains(phrase)));
    let can_explore = agent.toolbox.has_own_tools() && agent.settings.done_when.is_none();
    let record = record.filter(|record| record.samples >= ENOUGH_TASKS);
    let has = |status| cards.iter().any(|card| card.card.status == status);
    match (open, record) {
        (Some(word), _) if can_explore => (
            Depth::Ralph,
            format!(
                "the task is an open question (\"{word}\"), and no `done_when` says when it is answered"
            ),
        ),
        (_, Some(record)) if record.success < SHAKY_BELOW => {
            let why = format!(
                "only {:.0}% of this worker's recent tasks succeeded",
                record.success * 100.0
            );
            (
                if can_explore {
                    Depth::Ralph
                } else {
                    Depth::Reflect
                },
                why,
            )
        }
        _ if has(CardStatus::Candidate) => (
            Depth::Reflect,
            "a matching card has yet to be tested".into(),
        ),
        _ if has(CardStatus::Verified) => (Depth::React, "verified cards match the task".into()),
        (_, Some(record)) => (
            Depth::React,
            format!(
                "{:.0}% of this worker's recent tasks succeeded",
                record.success * 100.0
            ),
        ),
        (_, None) => (
            Depth::Reflect,
            "this worker has done too few tasks to tell".into(),
        ),
    }
}
