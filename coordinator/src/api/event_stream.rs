//! A run's typed events as a `Stream`.
//!
//! A stored event names a call or a task only by its number. So the stream folds the journal from
//! its start, and describes each event with the state that follows it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::stream::{self, BoxStream, FusedStream};
use futures::{Stream, StreamExt};
use reach_shared::journal::state::RunState;

use super::events::Events;
use super::run_event::RunEvent;
use crate::error::Error;
use crate::lifecycle::activation::Activation;
use crate::records::POLL;

/// A run's events, each once it is on disk. It comes from
/// [`RunHandle::events`](crate::RunHandle::events) or [`Journal::stream`](crate::Journal::stream).
///
/// It is a `futures::Stream`, and ends after an error. A slow reader holds nothing up, and dropping
/// it does not cancel the run. The events are for the shop, and not for a customer to see.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{EventKind, RunEvent};
/// use futures::TryStreamExt;
///
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.submit(customer("Where is A-1?")).await?;
/// let events: Vec<RunEvent> = run.events().try_collect().await?;
/// assert!(matches!(events[0].kind, EventKind::Accepted { .. }));
/// # Ok(()) });
/// ```
#[must_use = "a stream does nothing unless it is read"]
pub struct EventStream(stream::Fuse<BoxStream<'static, Result<RunEvent, Error>>>);

impl EventStream {
    /// `events` must begin with the run's first. Those up to number `after` are not given out.
    pub(super) fn new(events: Events, after: u32) -> Self {
        Self::of(events, after, None)
    }

    /// The stream of a run that is under way here.
    pub(super) fn until_over(events: Events, activation: Arc<Activation>) -> Self {
        Self::of(events, 0, Some(activation))
    }

    fn of(events: Events, after: u32, activation: Option<Arc<Activation>>) -> Self {
        let reader = Reader {
            run: RunState::new(events.run.clone()),
            events,
            after,
            activation,
        };
        let events = stream::try_unfold(reader, |mut reader| async move {
            let event = reader.next().await?;
            Ok(event.map(|event| (event, reader)))
        });
        Self(events.boxed().fuse())
    }
}

impl Stream for EventStream {
    type Item = Result<RunEvent, Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context)
    }
}

impl FusedStream for EventStream {
    fn is_terminated(&self) -> bool {
        self.0.is_terminated()
    }
}

impl fmt::Debug for EventStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventStream").finish_non_exhaustive()
    }
}

struct Reader {
    events: Events,
    /// The run as the events so far leave it.
    run: RunState,
    after: u32,
    activation: Option<Arc<Activation>>,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<RunEvent>, Error> {
        loop {
            // A run that was just decided on has no owner yet, and so looks as if it had ended.
            let is_to_go_on = self.activation.as_ref().is_some_and(|one| !one.is_over());
            match self.events.next().await? {
                Some(record) => {
                    let event = RunEvent::fold(record, &mut self.run)?;
                    if event.record.seq > self.after {
                        return Ok(Some(event));
                    }
                }
                None if is_to_go_on => tokio::time::sleep(POLL / 4).await,
                None => return Ok(None),
            }
        }
    }
}
