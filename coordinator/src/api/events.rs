//! Following a run's events as they are stored.
//!
//! A reader pulls from the store at its own pace, so a slow one holds no run up, and one in another
//! process works like one in this.

use std::collections::VecDeque;

use reach_shared::id::RunId;
use reach_store::{Event, Store};

use crate::error::Error;
use crate::records::POLL;

/// A run's events as they happen, in their stored form. It comes from
/// [`Journal::events`](crate::Journal::events). An [`EventStream`](crate::EventStream) has them typed.
///
/// ```
/// # use agent_reach::example::customer;
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.submit(customer("Hello")).await?;
/// let mut events = runtime.journal().events(run.id(), 0);
/// let mut kinds = Vec::new();
/// while let Some(event) = events.next().await? {
///     kinds.push(event.kind);
/// }
/// assert!(kinds.contains(&"run_settled".to_owned()));
/// # Ok(()) });
/// ```
#[derive(Debug)]
pub struct Events {
    store: Store,
    pub(super) run: RunId,
    /// The number of the last event that has been read from the store.
    after: u32,
    /// The events that have been read, and not yet given out.
    unseen: VecDeque<Event>,
}

impl Events {
    pub(super) fn new(store: Store, run: RunId, after: u32) -> Self {
        Self {
            store,
            run,
            after,
            unseen: VecDeque::new(),
        }
    }

    /// The next event, or `None` once there is none and nobody is carrying the run on. It is safe
    /// to cancel.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.submit(customer("Hello")).await?;
    /// let first = runtime.journal().events(run.id(), 0).next().await?;
    /// assert_eq!(first.unwrap().kind, "run_accepted");
    /// # Ok(()) });
    /// ```
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        while self.unseen.is_empty() {
            let mut commits = self.store.writer().commits();
            // The owner is looked for first, because a run's last events are committed together
            // with its release. In the other order they could be missed.
            let is_attended = self.store.claims().is_attended(&self.run).await?;
            self.unseen = self
                .store
                .events()
                .records(&self.run, self.after)
                .await?
                .into();

            if let Some(last) = self.unseen.back() {
                self.after = last.seq;
            } else if is_attended {
                // A commit in another process is not announced, hence the timeout. Every run's
                // commit in this one is, so a busy store needs the pause.
                let commit = tokio::time::timeout(POLL * 2, commits.changed());
                let _ = tokio::join!(commit, tokio::time::sleep(POLL / 4));
            } else if self.store.runs().status(&self.run).await?.is_some() {
                return Ok(None);
            } else {
                return Err(Error::no_run(&self.run));
            }
        }
        Ok(self.unseen.pop_front())
    }
}
