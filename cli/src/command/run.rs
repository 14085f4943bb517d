use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::rc::Rc;

use agent_reach::{Error, Request};
use futures::StreamExt;
use tokio::sync::Mutex;

use crate::batch_file::Entry;
use crate::exit::{self, Failure, Result};
use crate::session::Session;
use crate::{live, output};

pub(super) async fn one(session: &Session, request: Request) -> Result {
    let run = session.runtime.submit(request).await?;
    let outcome =
        if session.json { run.outcome().await? } else { live::watch(&session.runtime.journal(), &run).await? };
    output::outcome(&outcome, session.json)?;
    Ok(exit::code(&outcome))
}

/// Prints outcomes in the file's order, without letting a slow request hold up those behind it.
pub(super) async fn batch(session: &Session, entries: Vec<Entry>, concurrency: NonZeroUsize) -> Result {
    let (total, failed) = (entries.len(), std::cell::Cell::new(false));
    // A line may answer the one before it in its conversation, so it is sent only once that has been answered.
    let mut turns = HashMap::<String, Rc<Mutex<()>>>::new();
    let runs = entries.into_iter().take_while(|_| !failed.get()).enumerate().map(|(index, entry)| {
        let turn =
            entry.conversation.map(|conversation| turns.entry(conversation).or_default().clone()).unwrap_or_default();
        async move {
            let _turn = turn.lock().await;
            (index, session.runtime.run(entry.request).await)
        }
    });
    let mut runs = futures::stream::iter(runs).buffer_unordered(concurrency.get());
    let (mut early, mut next, mut printed, mut code, mut first_error) = (BTreeMap::new(), 0, 0, exit::OK, None);
    while let Some((index, result)) = runs.next().await {
        failed.set(failed.get() || result.is_err());
        early.insert(index, result);
        while let Some(result) = early.remove(&next) {
            next += 1;
            match result {
                Ok(outcome) => {
                    output::outcome_line(&outcome, session.json)?;
                    (printed, code) = (printed + 1, code.max(exit::code(&outcome)));
                }
                Err(error) => drop(first_error.get_or_insert((next, error))),
            }
        }
    }
    first_error.map_or(Ok(code), |(number, error)| {
        let Failure { message, code } = error.into();
        Err(Failure {
            message: format!(
                "the batch stopped at request {number}, with {printed} of {total} outcomes printed: {message}"
            ),
            code,
        })
    })
}

pub(super) async fn resume(session: &Session, run: Option<String>) -> Result {
    if let Some(run) = run {
        let outcome = session.runtime.resume(&run).await?;
        output::outcome(&outcome, session.json)?;
        return Ok(exit::code(&outcome));
    }
    let runs = session.runtime.resume_all().await?;
    if runs.is_empty() {
        output::note("No run was interrupted.");
    }
    let mut code = exit::OK;
    for run in runs {
        match run.outcome().await {
            Ok(outcome) => {
                output::outcome_line(&outcome, session.json)?;
                code = code.max(exit::code(&outcome));
            }
            Err(busy @ Error::Busy(_)) => output::note(busy),
            Err(error) => {
                output::note(format_args!("{}: {error}", run.id()));
                code = code.max(Failure::from(error).code);
            }
        }
    }
    Ok(code)
}
