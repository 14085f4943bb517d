//! Makes the request of a schedule with `watch` a run of its standing goal.

use reach_shared::journal::watch::Watch;
use reach_shared::time;
use reach_shared::topology::{Depth, Privacy, Schedule};
use reach_store::{RunQuery, Store};

use crate::error::Error;
use crate::request::Request;

/// Gives a tick's request the Ralph loop, and what the schedule's last run hands on.
pub(super) async fn prepare(
    store: &Store,
    schedule: &Schedule,
    privacy: &Privacy,
    request: &mut Request,
) -> Result<(), Error> {
    if schedule.watch {
        request.arrival.depth = Some(Depth::Ralph);
        request.arrival.watch = Some(Box::new(handed_on(store, schedule, privacy).await?));
    }
    Ok(())
}

/// A goal whose last run has been erased or pruned starts afresh. So does one whose context has
/// changed, since that may name another customer.
async fn handed_on(store: &Store, schedule: &Schedule, privacy: &Privacy) -> Result<Watch, Error> {
    let query = RunQuery {
        client: Some(schedule.client()),
        limit: 1,
        ..RunQuery::default()
    };
    if let Some(last) = store.runs().list(&query).await?.pop()
        && let Some(run) = store.events().load(&last.run.as_str().into()).await?
        && reach_shared::json::same_ids(&last.context.into(), &schedule.context.clone().into())
    {
        let zone = schedule.timezone.unwrap_or_default();
        let date = zone.local(time::from_system(last.at)).date_naive();
        let mut watch = run.watch_afterwards(&date.to_string());
        watch.masked = run.values_in(&watch, privacy);
        return Ok(watch);
    }
    Ok(Watch::default())
}
