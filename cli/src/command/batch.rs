//! `reach run --batch`.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::rc::Rc;

use agent_reach::{Error, Outcome};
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

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Unstarted,
    /// It is stored, or may be.
    Started,
    Printed,
}

/// How far each line of the file has got. However the batch ends, this says which are left.
struct Lines(Vec<(usize, Cell<Stage>)>);

impl Drop for Lines {
    fn drop(&mut self) {
        for (stage, advice) in [
            (
                Stage::Started,
                "These lines may have run; look in `reach runs` before you send them again",
            ),
            (
                Stage::Unstarted,
                "These lines were not started, and `reach resume` does not start them",
            ),
        ] {
            let stretches = self
                .0
                .chunk_by(|a, b| a.1 == b.1)
                .filter(|stretch| stretch[0].1.get() == stage);
            let named = Vec::from_iter(stretches.map(|stretch| match stretch {
                [(first, _), .., (last, _)] => format!("{first} to {last}"),
                _ => stretch[0].0.to_string(),
            }));
            if !named.is_empty() {
                output::note(format_args!("{advice}: {}", named.join(", ")));
            }
        }
    }
}

/// Prints outcomes in the file's order, without letting a slow request hold up those behind it.
pub(super) async fn batch(
    session: &Session,
    entries: Vec<Entry>,
    concurrency: NonZeroUsize,
) -> Result {
    let stopped = Cell::new(false);
    let lines = Lines(
        entries
            .iter()
            .map(|entry| (entry.line, Cell::new(Stage::Unstarted)))
            .collect(),
    );
    // A line may answer the one before it in its conversation, so it is sent only once that has been answered.
    let mut turns = HashMap::<String, Rc<Mutex<()>>>::new();
    let runs = entries
        .into_iter()
        .take_while(|_| !stopped.get())
        .enumerate()
        .map(|(index, entry)| {
            let turn = entry
                .conversation
                .map(|conversation| turns.entry(conversation).or_default().clone())
                .unwrap_or_default();
            let (stopped, (_, stage)) = (&stopped, &lines.0[index]);
            async move {
                let _turn = turn.lock().await;
                if stopped.get() {
                    return (index, None);
                }
                let run = async {
                    stage.set(Stage::Started);
                    // Boxed, so that what accepting needs is not kept for as long as the run takes.
                    let run = Box::pin(session.runtime.submit(entry.request))
                        .await
                        .inspect_err(|error| {
                            // Only a store that fails leaves it in doubt.
                            if !matches!(error, Error::Store(_)) {
                                stage.set(Stage::Unstarted);
                            }
                        })?;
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
            match ended.map(|(id, outcome)| print(id, &outcome?, session.json)) {
                Some(Ok(own)) => {
                    code = code.max(own);
                    lines.0[next].1.set(Stage::Printed);
                }
                Some(Err(error)) => {
                    stopped.set(true);
                    failure.get_or_insert(error);
                }
                None => {}
            }
            next += 1;
        }
    }
    let Some(Failure { message, code }) = failure else {
        return Ok(code);
    };
    let cause = if message.is_empty() {
        "its output was closed"
    } else {
        &message
    };
    Err(Failure {
        message: format!("the batch stopped: {cause}"),
        code,
    })
}

fn print(id: Option<Value>, outcome: &Outcome, as_json: bool) -> Result {
    if as_json {
        output::json(&Line { id, outcome })
    } else {
        output::outcome_line(outcome, false)
    }?;
    Ok(exit::code(outcome))
}
