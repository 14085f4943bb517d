//! `reach run --batch`.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::rc::Rc;

use agent_reach::Outcome;
use futures::StreamExt;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::batch_file::Entry;
use crate::exit::{self, Failure, Result};
use crate::output;
use crate::session::Session;

#[derive(Serialize)]
struct Line<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Value>,
    #[serde(flatten)]
    outcome: &'a Outcome,
}

/// Prints outcomes in the file's order, without letting a slow request hold up those behind it.
pub(super) async fn batch(session: &Session, entries: Vec<Entry>, concurrency: NonZeroUsize) -> Result {
    let (stopped, started) =
        (Cell::new(false), Vec::from_iter(entries.iter().map(|entry| (entry.line, Cell::new(false)))));
    // A line may answer the one before it in its conversation, so it is sent only once that has been answered.
    let mut turns = HashMap::<String, Rc<Mutex<()>>>::new();
    let runs = entries.into_iter().take_while(|_| !stopped.get()).enumerate().map(|(index, entry)| {
        let turn =
            entry.conversation.map(|conversation| turns.entry(conversation).or_default().clone()).unwrap_or_default();
        let (stopped, (_, is_started)) = (&stopped, &started[index]);
        async move {
            let _turn = turn.lock().await;
            if stopped.get() {
                return (index, None);
            }
            let run = async {
                // Boxed, so that what accepting needs is not kept for as long as the run takes.
                let run = Box::pin(session.runtime.submit(entry.request)).await?;
                is_started.set(true);
                run.outcome().await
            };
            let outcome = run.await.inspect_err(|_| stopped.set(true));
            (index, Some((entry.id, outcome)))
        }
    });
    let mut runs = futures::stream::iter(runs).buffer_unordered(concurrency.get());
    let (mut early, mut next, mut code, mut failure) = (BTreeMap::new(), 0, exit::OK, None);
    while let Some((index, ended)) = runs.next().await {
        early.insert(index, ended);
        while let Some(ended) = early.remove(&next) {
            next += 1;
            match ended.map(|(id, outcome)| print(id, &outcome?, session.json)) {
                Some(Ok(own)) => code = code.max(own),
                Some(Err(error)) => {
                    stopped.set(true);
                    failure.get_or_insert(error);
                }
                None => {}
            }
        }
    }
    let Some(Failure { message, code }) = failure else { return Ok(code) };
    let cause = if message.is_empty() { "its output was closed" } else { &message };
    let left = match unstarted(&started) {
        lines if lines.is_empty() => String::new(),
        lines => format!("\nThese lines of the file were not started, and `reach resume` does not start them: {lines}"),
    };
    Err(Failure { message: format!("the batch stopped: {cause}{left}"), code })
}

fn print(id: Option<Value>, outcome: &Outcome, as_json: bool) -> Result {
    if as_json { output::json(&Line { id, outcome }) } else { output::outcome_line(outcome, false) }?;
    Ok(exit::code(outcome))
}

/// Such as `2, 4 to 9`.
fn unstarted(lines: &[(usize, Cell<bool>)]) -> String {
    let stretches = lines.chunk_by(|a, b| a.1 == b.1).filter(|stretch| !stretch[0].1.get());
    let named = stretches.map(|stretch| match stretch {
        [(first, _), .., (last, _)] => format!("{first} to {last}"),
        _ => stretch[0].0.to_string(),
    });
    Vec::from_iter(named).join(", ")
}
