//! Streams a run's events as server-sent events.
//!
//! Each reader pulls from the journal at its own pace, so a slow one costs the run nothing. The
//! journal's events carry their number as the id. The last event is named `outcome` or `error`.

use std::time::Duration;

use agent_reach::{Error, Events, Journal, Outcome};
use axum::Extension;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse;

use super::outcomes::is_under_way;
use super::visible::find_run;
use crate::auth::caller::Caller;
use crate::error::{Refusal, Result};
use crate::event_stream;
use crate::extract::Path;
use crate::state::AppState;

/// How soon to look again at a run that one node has left and no other has taken yet.
const HANDOVER_POLL: Duration = Duration::from_millis(250);

/// Answers with the events after `Last-Event-ID`, as they happen.
pub(super) async fn follow(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(run): Path<String>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    find_run(&state, &caller, &run).await?;
    let journal = state.journal();
    let reader = Reader {
        events: journal.events(&run, last_event_id(&headers)?),
        journal,
        caller,
        run,
        is_finished: false,
    };
    let stream = futures::stream::unfold(reader, |mut reader| async move {
        let event = reader.next().await?;
        Some((event, reader))
    });
    Ok(event_stream::live(stream))
}

/// The number of the last event that the caller has, which is 0 if it has none.
fn last_event_id(headers: &HeaderMap) -> Result<u32> {
    let Some(id) = headers.get("last-event-id") else {
        return Ok(0);
    };
    let number = id.to_str().ok().and_then(|id| id.parse().ok());
    number.ok_or_else(|| Refusal::invalid("`Last-Event-ID` is an event's number"))
}

/// One caller's place in one run's events.
struct Reader {
    events: Events,
    journal: Journal,
    caller: Caller,
    run: String,
    /// Whether the last event has been sent.
    is_finished: bool,
}

/// What a reader finds next.
enum Found {
    Event(agent_reach::Event),
    /// The run has ended or waits, and all its events have been read.
    Outcome(Box<Outcome>),
}

impl Reader {
    /// The next event to send, or `None` after the last.
    async fn next(&mut self) -> Option<std::result::Result<sse::Event, axum::Error>> {
        if self.is_finished {
            return None;
        }
        let message = sse::Event::default();
        Some(match self.read().await {
            Ok(Found::Event(event)) => message.id(event.seq.to_string()).json_data(event),
            Ok(Found::Outcome(outcome)) => {
                self.is_finished = true;
                let outcome = self.caller.view_outcome(*outcome);
                message.event("outcome").json_data(outcome)
            }
            Err(error) => {
                self.is_finished = true;
                let body = Refusal::from(error).into_body();
                message.event("error").json_data(body)
            }
        })
    }

    async fn read(&mut self) -> std::result::Result<Found, Error> {
        loop {
            if let Some(event) = self.events.next().await? {
                return Ok(Found::Event(event));
            }
            // Nobody is carrying the run on. Either it has settled, or it is between two owners.
            let outcome = self.journal.outcome(&self.run).await?;
            if !is_under_way(&outcome) {
                return Ok(Found::Outcome(Box::new(outcome)));
            }
            tokio::time::sleep(HANDOVER_POLL).await;
        }
    }
}
