use agent_reach::{Decision, Error, Status};

use crate::args::Item;
use crate::exit::{self, Result};
use crate::output;
use crate::session::Session;

pub(super) async fn decide(session: &Session, item: Item, decision: Decision) -> Result {
    let by = item.by.or_else(|| {
        ["USER", "USERNAME"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok())
    });
    match session
        .runtime
        .decide(&item.id, by.into_iter().fold(decision, Decision::by))
        .await
    {
        Ok(outcome) => {
            output::outcome(&outcome, session.json)?;
            Ok(exit::code(&outcome))
        }
        Err(Error::AlreadyDecided { message, run, .. }) if session.json => {
            output::json(&session.runtime.journal().outcome(&run).await?)?;
            Err(exit::Failure {
                message,
                code: exit::FAILED,
            })
        }
        Err(error) => Err(error.into()),
    }
}

pub(super) async fn cancel(session: &Session, run: &str) -> Result {
    let outcome = session.runtime.cancel(run).await?;
    if outcome.status != Status::Cancelled {
        output::note(format_args!(
            "{run} had already ended as `{}`; nothing was changed.",
            outcome.status
        ));
    }
    output::outcome(&outcome, session.json)?;
    Ok(exit::code(&outcome))
}
