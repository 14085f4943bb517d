//! Looks up the runs that a caller may see.
//!
//! A route that is open to clients finds its runs here, and so never reaches another client's.

use agent_reach::{Error, Outcome, RunFilter, RunSummary};
use schemars::JsonSchema;
use serde::Serialize;

use crate::auth::caller::Caller;
use crate::error::{Refusal, Result};
use crate::paging::Paging;
use crate::state::AppState;

/// An outcome, with the request that it is of.
#[derive(Serialize, JsonSchema)]
pub(super) struct Run {
    #[serde(flatten)]
    pub outcome: Outcome,
    request: RunSummary,
}

/// Finds one run. Another client's run is as unknown as one that does not exist.
pub(super) async fn find_run(state: &AppState, caller: &Caller, run: &str) -> Result<RunSummary> {
    match state.journal().summary(run).await {
        Ok(summary) if caller.may_see(&summary) => Ok(caller.view_summary(summary)),
        Ok(_) | Err(Error::NotFound(_)) => {
            Err(Refusal::not_found(format!("there is no run `{run}`")))
        }
        Err(error) => Err(error.into()),
    }
}

/// Fetches the runs for one page. `filter` names its conversation as the caller knows it.
pub(super) async fn list_runs(
    state: &AppState,
    caller: &Caller,
    paging: &Paging,
    mut filter: RunFilter,
) -> Result<Vec<RunSummary>> {
    filter.client = caller.client().map(str::to_owned);
    filter.before = paging.cursor.clone();
    filter.limit = Some(paging.fetch_limit()?);
    if let Some(name) = &filter.conversation {
        filter.conversation = Some(caller.stored_conversation(name));
    }
    let runs = state.journal().runs(filter).await?;
    Ok(runs
        .into_iter()
        .map(|run| caller.view_summary(run))
        .collect())
}

/// Adds its outcome to a run that [`find_run`] or [`list_runs`] has returned.
pub(super) async fn with_outcome(
    state: &AppState,
    caller: &Caller,
    request: RunSummary,
) -> Result<Run> {
    let outcome = state.journal().outcome(&request.run).await?;
    Ok(Run {
        outcome: caller.view_outcome(outcome),
        request,
    })
}
