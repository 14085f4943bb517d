use agent_reach::{Error, Request};

use crate::exit::{self, Failure, Result};
use crate::session::Session;
use crate::{live, output};

pub(super) async fn one(session: &Session, request: Request) -> Result {
    let run = session.runtime.submit(request).await?;
    let outcome = if session.json {
        run.outcome().await?
    } else {
        live::watch(&session.runtime.journal(), &run).await?
    };
    output::outcome(&outcome, session.json)?;
    Ok(exit::code(&outcome))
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
