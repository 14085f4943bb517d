//! Figures on conversations, as a support lead counts them.
//!
//! A customer may keep one conversation's id for years, so here a conversation ends after a day of
//! silence. A run outside any conversation counts as one.

use std::collections::BTreeMap;

use reach_shared::journal::outcome::Status;
use reach_shared::time::Millis;
use reach_store::{NotedReason, NotedTurn, Rating, Store};
use schemars::JsonSchema;
use serde::Serialize;

use super::similar;
use super::span::Span;
use crate::error::Error;
use crate::reports::stats::Durations;

/// After so long without a message, the next one begins a new conversation.
const SILENCE: Millis = 24 * 60 * 60 * 1000;
/// How many reasons a list has at most.
const REASONS_LISTED: usize = 10;
/// Of the different wordings of one cause, only so many of the commonest are compared.
const WORDINGS_COMPARED: usize = 1000;

/// Figures on the stored conversations that began within some time.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::desk::Span;

# agent_reach::example::run("", async |runtime| {
runtime.run(customer("Hello").conversation("chat-1")).await?;
let figures = runtime.journal().desk().conversation_figures(Span::default()).await?;
assert_eq!(figures.settled_alone_rate, Some(1.0));
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ConversationFigures {
    /// How many there are.
    pub count: u64,
    /// Those that needed nobody on the team, and whose last turn is `done`.
    pub settled_alone: u64,
    /// Their share of all.
    pub settled_alone_rate: Option<f64>,
    /// Those in which someone on the team had to approve, look into or answer something.
    pub needed_a_person: u64,
    /// The answers that were rated up.
    pub thumbs_up: u64,
    /// The answers that were rated down.
    pub thumbs_down: u64,
    /// Of the answers that were rated, the share that were rated up.
    pub satisfaction: Option<f64>,
    /// The times from a conversation's first hand-over to a person's first reply after it.
    pub first_reply: Durations,
    /// The conversations that were handed over, are still open, and have had no reply from a person.
    pub awaiting_first_reply: u64,
    /// The commonest reasons for handing over.
    pub hand_overs: Vec<ReasonCount>,
    /// The commonest reasons for declining.
    pub declines: Vec<ReasonCount>,
}

/// One reason, and in how many conversations it was given.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::desk::Span;

# agent_reach::example::run("", async |runtime| {
runtime.run(customer("I want a person.").conversation("chat-1")).await?;
let figures = runtime.journal().desk().conversation_figures(Span::default()).await?;
assert_eq!(figures.hand_overs[0].cause, "handed_over");
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ReasonCount {
    /// The short name of the cause, such as `handed_over` or `tool_failed`.
    pub cause: String,
    /// The commonest of a group of similar wordings, if a worker or a stage gave any.
    pub text: Option<String>,
    /// The number of conversations.
    pub count: u64,
}

pub(super) async fn compute(store: &Store, span: Span) -> Result<ConversationFigures, Error> {
    store.figures().count().await?;
    let time = span.millis();
    // The day before shows which conversations had begun already, and those that begin within the
    // time are followed to their end.
    let turns = store
        .turn_notes()
        .within(time.start - SILENCE..Millis::MAX)
        .await?;

    let mut conversations = Vec::new();
    for turns in turns.chunk_by(goes_on) {
        let has_a_request = turns.iter().any(|turn| !turn.note.is_staff_message);
        if has_a_request && time.contains(&turns[0].at) {
            conversations.push(turns);
        }
    }
    Ok(figures_of(&conversations))
}

/// Whether two turns that follow each other are of one conversation. A person's reply belongs to
/// what it answers, however late it comes.
fn goes_on(turn: &NotedTurn, next: &NotedTurn) -> bool {
    let is_in_time = next.at - turn.at < SILENCE || next.note.is_staff_message;
    turn.conversation.is_some() && turn.conversation == next.conversation && is_in_time
}

fn figures_of(conversations: &[&[NotedTurn]]) -> ConversationFigures {
    let mut settled_alone = 0;
    let mut needed_a_person = 0;
    let mut awaiting_first_reply = 0;
    let mut waits = Vec::new();
    for turns in conversations {
        if turns.iter().any(|turn| turn.note.needed_a_person) {
            needed_a_person += 1;
        } else if turns.last().is_some_and(|last| last.status == Status::Done) {
            settled_alone += 1;
        }

        let hand_overs = turns.iter().filter_map(|turn| turn.note.handed_over_at);
        if let Some(asked_at) = hand_overs.min() {
            let replies = turns.iter().filter_map(|turn| turn.note.person_replied_at);
            match replies.filter(|at| *at >= asked_at).min() {
                Some(replied_at) => waits.push(replied_at.abs_diff(asked_at)),
                // An escalation may have been closed without a word here, as by Chatwoot's agents.
                None if turns.iter().any(is_open) => awaiting_first_reply += 1,
                None => {}
            }
        }
    }

    let rated = |rating: Rating| {
        let turns = conversations.iter().copied().flatten();
        turns.filter(|turn| turn.rating == Some(rating)).count() as u64
    };
    let count = conversations.len() as u64;
    let thumbs_up = rated(Rating::Up);
    let thumbs_down = rated(Rating::Down);
    ConversationFigures {
        count,
        settled_alone,
        settled_alone_rate: share(settled_alone, count),
        needed_a_person,
        thumbs_up,
        thumbs_down,
        satisfaction: share(thumbs_up, thumbs_up + thumbs_down),
        first_reply: durations(waits),
        awaiting_first_reply,
        hand_overs: commonest(conversations, |turn| &turn.note.hand_overs),
        declines: commonest(conversations, |turn| &turn.note.declines),
    }
}

fn is_open(turn: &NotedTurn) -> bool {
    matches!(turn.status, Status::Escalated | Status::Waiting)
}

fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn durations(mut all_ms: Vec<u64>) -> Durations {
    all_ms.sort_unstable();
    let percentile = |percent: usize| {
        let rank = (all_ms.len() * percent).div_ceil(100);
        all_ms.get(rank.saturating_sub(1)).copied().unwrap_or(0)
    };
    Durations {
        p50_ms: percentile(50),
        p95_ms: percentile(95),
        max_ms: percentile(100),
        count: all_ms.len() as u64,
        total_ms: all_ms.iter().sum(),
    }
}

/// Counts the first of each conversation's reasons, with similar wordings as one.
fn commonest(
    conversations: &[&[NotedTurn]],
    reasons_of: fn(&NotedTurn) -> &Vec<NotedReason>,
) -> Vec<ReasonCount> {
    let mut counts: BTreeMap<&str, BTreeMap<Option<&str>, u64>> = BTreeMap::new();
    for turns in conversations {
        if let Some(reason) = turns.iter().flat_map(reasons_of).next() {
            let wordings = counts.entry(&reason.cause).or_default();
            *wordings.entry(reason.text.as_deref()).or_default() += 1;
        }
    }

    let mut reasons = Vec::new();
    for (cause, wordings) in counts {
        let mut wordings: Vec<(Option<&str>, u64)> = wordings.into_iter().collect();
        wordings.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        wordings.truncate(WORDINGS_COMPARED);
        let texts: Vec<&str> = wordings
            .iter()
            .map(|(text, _)| text.unwrap_or(""))
            .collect();
        for group in similar::group(&texts) {
            let (commonest_text, _) = wordings[group.members[0]];
            reasons.push(ReasonCount {
                cause: cause.into(),
                text: commonest_text.map(String::from),
                count: group.members.iter().map(|index| wordings[*index].1).sum(),
            });
        }
    }
    reasons.sort_by_key(|reason| std::cmp::Reverse(reason.count));
    reasons.truncate(REASONS_LISTED);
    reasons
}
