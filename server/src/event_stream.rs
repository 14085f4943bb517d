//! Answers with server-sent events that reach the reader as they happen.

use std::time::Duration;

use axum::BoxError;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::Stream;

/// Proxies close a connection that has been silent for half a minute or so.
const KEEP_ALIVE: Duration = Duration::from_secs(25);

/// The response for events that come over time.
pub(crate) fn live<E: Into<BoxError>>(
    events: impl Stream<Item = Result<Event, E>> + Send + 'static,
) -> Response {
    // A proxy such as nginx would otherwise hold the events back until it has a buffer full.
    let unbuffered = [("x-accel-buffering", "no")];
    let keep_alive = KeepAlive::new().interval(KEEP_ALIVE);
    (unbuffered, Sse::new(events).keep_alive(keep_alive)).into_response()
}
