//! `reach run` with one request, and `reach resume`.

use agent_reach::{Error, Request};

use crate::exit::{self, Failure, Result};
use crate::session::Session;
use crate::{live, output};

/// Runs a request, and prints its outcome.
pub(super) async fn one(session: &Session, request: Request) -> Result {
    let run = session.runtime.submit(request).await?;
    let outcome = if session.as_json {
        run.outcome().await?
    } else {
        live::watch(&session.runtime.journal(), &run).await?
    };
    session.report(&outcome)
}

/// Carries on the named run, or without a name all that were interrupted.
pub(super) async fn resume(session: &Session, run: Option<String>) -> Result {
    match run {
        Some(run) => session.report(&session.runtime.resume(&run).await?),
        None => resume_all(session).await,
    }
}

/// One run's error does not keep the others from being reported. The highest exit code wins.
async fn resume_all(session: &Session) -> Result {
    let runs = session.runtime.resume_all().await?;
    if runs.is_empty() {
        output::note("No run was interrupted.");
    }
    let mut code = exit::OK;
    for run in runs {
        match run.outcome().await {
            Ok(outcome) => {
                output::json_or(session.as_json, &outcome, output::outcome_line)?;
                code = code.max(exit::code(&outcome));
            }
            // Another process is carrying it on, which is no failure.
            Err(busy @ Error::Busy(_)) => output::note(busy),
            Err(error) => {
                output::note(format!("{}: {error}", run.id()));
                code = code.max(Failure::from(error).code);
            }
        }
    }
    Ok(code)
}
