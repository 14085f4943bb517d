//! The questions that the desk has failed, in groups of similar ones, and each as a case for
//! `reach eval`.

use std::collections::HashMap;
use std::time::SystemTime;

use reach_shared::journal::outcome::Status;
use reach_shared::topology::Topology;
use reach_shared::{text, time};
use reach_store::{NotedTurn, Rating, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::similar;
use super::span::Span;
use crate::error::Error;
use crate::plan::TAKEN_OVER;
use crate::reports::eval;

/// Only so many of the latest questions are listed.
const MOST_QUESTIONS: usize = 1000;
/// How much of a question or an answer the list shows.
const SHOWN_CHARS: usize = 500;

/// How a question came to be listed.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::desk::{Rating, Shortfall, Span};

# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Where is A-1?")).await?.run;
let desk = runtime.journal().desk();
desk.rate(&run, Rating::Down, Some("When?")).await?;
let groups = desk.unanswered(Span::default(), None).await?;
assert_eq!(groups[0].questions[0].causes, [Shortfall::ThumbsDown]);
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Shortfall {
    /// The customer rated the answer down.
    ThumbsDown,
    /// A search of the help articles found nothing.
    NoArticle,
    /// A worker declined.
    Declined,
    /// It was handed over to a person.
    HandedOver,
    /// Its run ended as `failed` or `incomplete`.
    Failed,
}

/// Similar questions that were not answered well.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::desk::{Rating, Span};

# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Where is A-1?")).await?.run;
let desk = runtime.journal().desk();
desk.rate(&run, Rating::Down, Some("When?")).await?;
let groups = desk.unanswered(Span::default(), None).await?;
assert_eq!(groups[0].count, 1);
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct QuestionGroup {
    /// The one that has the most in common with the others.
    pub question: String,
    /// How many they are.
    pub count: usize,
    /// All of them, newest first.
    pub questions: Vec<Question>,
}

/// A request that was not answered well.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::desk::{Rating, Span};

# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Where is A-1?")).await?.run;
let desk = runtime.journal().desk();
desk.rate(&run, Rating::Down, Some("When?")).await?;
let groups = desk.unanswered(Span::default(), None).await?;
assert_eq!(groups[0].questions[0].comment.as_deref(), Some("When?"));
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Question {
    /// Its run.
    pub run: String,
    /// Its conversation.
    pub conversation: Option<String>,
    /// When it arrived.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub at: SystemTime,
    /// The start of what the customer wrote.
    pub input: String,
    /// The start of what they were last told, which may be a person's answer.
    pub answer: Option<String>,
    /// Why it is listed.
    pub causes: Vec<Shortfall>,
    /// What the customer wrote with their rating.
    pub comment: Option<String>,
}

pub(super) async fn list(
    store: &Store,
    topology: &Topology,
    span: Span,
    cause: Option<Shortfall>,
) -> Result<Vec<QuestionGroup>, Error> {
    store.figures().count().await?;
    let mut turns = HashMap::new();
    for turn in store.turn_notes().unusual(span.millis()).await? {
        let causes = shortfalls(topology, &turn);
        let is_wanted = match cause {
            Some(cause) => causes.contains(&cause),
            None => !causes.is_empty(),
        };
        if is_wanted && turns.len() < MOST_QUESTIONS {
            turns.insert(turn.run.clone(), turn);
        }
    }

    let runs: Vec<String> = turns.keys().cloned().collect();
    let mut ratings = store.ratings().of_runs(runs.clone()).await?;
    let shown = |whole: &str| text::head(whole, SHOWN_CHARS).to_owned();
    let mut questions = Vec::new();
    for exchange in store.turn_notes().exchanges(runs).await? {
        let turn = &turns[&exchange.run];
        questions.push(Question {
            conversation: turn.conversation.clone(),
            at: time::to_system(turn.at),
            input: shown(&exchange.input),
            answer: exchange.answer.as_deref().map(shown),
            causes: shortfalls(topology, turn),
            comment: ratings
                .remove(&exchange.run)
                .and_then(|rated| rated.comment),
            run: exchange.run,
        });
    }

    let inputs: Vec<&str> = questions.iter().map(|one| one.input.as_str()).collect();
    let groups = similar::group(&inputs)
        .into_iter()
        .map(|group| QuestionGroup {
            question: inputs[group.typical].to_owned(),
            count: group.members.len(),
            questions: group
                .members
                .iter()
                .map(|at| questions[*at].clone())
                .collect(),
        });
    Ok(groups.collect())
}

fn shortfalls(topology: &Topology, turn: &NotedTurn) -> Vec<Shortfall> {
    let note = &turn.note;
    if note.is_staff_message {
        return Vec::new();
    }
    let mut causes = Vec::new();
    if turn.rating == Some(Rating::Down) {
        causes.push(Shortfall::ThumbsDown);
    }
    if note
        .found_nothing
        .iter()
        .any(|tool| searches_articles(topology, tool))
    {
        causes.push(Shortfall::NoArticle);
    }
    if !note.declines.is_empty() {
        causes.push(Shortfall::Declined);
    }
    // What is said to a person who has the conversation was never put to a worker.
    if note
        .hand_overs
        .iter()
        .any(|reason| reason.cause != TAKEN_OVER)
    {
        causes.push(Shortfall::HandedOver);
    }
    if matches!(turn.status, Status::Failed | Status::Incomplete) {
        causes.push(Shortfall::Failed);
    }
    causes
}

fn searches_articles(topology: &Topology, tool: &str) -> bool {
    let tool = topology.file.tools.get(tool);
    tool.is_some_and(|tool| tool.knowledge.is_some())
}

/// A run as lines for a file of cases. The earlier turns are expected to go as they did, and the run
/// itself to go better, so the case fails until the desk is mended.
pub(super) async fn cases(
    store: &Store,
    topology: &Topology,
    id: &str,
) -> Result<Vec<Value>, Error> {
    let run = crate::records::load(store, &id.into()).await?;
    if run.arrival.reply.is_some() {
        return Err(Error::Invalid(format!(
            "{id} is a person's message, and no question"
        )));
    }
    let mut lines = eval::cases_from_run(store, topology, &run.id).await?;

    // JSON's values are also CEL's, so writing them as JSON quotes them rightly.
    let mut expect = vec!["status == 'done' && reason == ''".to_owned()];
    for tool in run.tools_that_found_nothing() {
        if searches_articles(topology, &tool) {
            let tool = json!(tool);
            expect.push(format!(
                "calls.exists(c, c.tool == {tool} && c.ok && size(c.result) > 0)"
            ));
        }
    }
    let ratings = store.ratings().of_runs(vec![id.into()]).await?;
    if ratings
        .get(id)
        .is_some_and(|rated| rated.rating == Rating::Down)
        && let Some(answer) = run.outcome().answer
    {
        expect.push(format!("answer != {}", json!(answer)));
    }

    if let Some(own) = lines.last_mut() {
        own["expect"] = expect.join(" && ").into();
    }
    Ok(lines)
}
