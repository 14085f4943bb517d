//! `reach approve`, `reject`, `resolve` and `cancel`: a person's word on a run.
//!
//! Each carries the run on as far as it then goes, and prints its outcome.

use std::env;

use agent_reach::{Decision, Error, Status};

use crate::args::Item;
use crate::exit::{Failure, Result};
use crate::output;
use crate::session::Session;

/// Decides an inbox item in the name that `--by` gives, or else in the user's login name.
pub(super) async fn decide(session: &Session, item: Item, decision: Decision) -> Result {
    let decision = decision.by(signature(item.by));
    match session.runtime.decide(&item.id, decision).await {
        Ok(outcome) => session.report(&outcome),
        // A script that came too late still learns what became of the run.
        Err(Error::AlreadyDecided { message, run, .. }) if session.as_json => {
            output::json(&session.runtime.journal().outcome(&run).await?)?;
            Err(Failure::new(message))
        }
        Err(error) => Err(error.into()),
    }
}

/// The name that `--by` gives, or else that of the system's user. Cron and containers set no
/// variable for it, so the system itself is asked too.
pub(super) fn signature(by: Option<String>) -> String {
    let mut names = [by, env::var("USER").ok(), env::var("USERNAME").ok()]
        .into_iter()
        .flatten();
    match names.find(|name| !name.trim().is_empty()) {
        Some(name) => name,
        None => whoami::username().unwrap_or_else(|_| "operator".into()),
    }
}

pub(super) async fn cancel(session: &Session, run: &str) -> Result {
    let outcome = session.runtime.cancel(run).await?;
    let status = outcome.status;
    if status != Status::Cancelled {
        output::note(format!(
            "{run} had already ended as `{status}`; nothing was changed."
        ));
    }
    session.report(&outcome)
}
