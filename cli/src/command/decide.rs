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
pub(super) async fn decide(session: &Session, item: Item, mut decision: Decision) -> Result {
    if let Some(name) = item.by.or_else(login_name) {
        decision = decision.by(name);
    }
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

fn login_name() -> Option<String> {
    env::var("USER").or_else(|_| env::var("USERNAME")).ok()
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
