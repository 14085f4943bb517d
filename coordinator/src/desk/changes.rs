//! Following a whole store, to learn when to read it again.

use std::time::Duration;

use reach_store::Store;

use crate::error::Error;

/// How often the store is asked. It is also the least time between two changes that are told.
const INTERVAL: Duration = Duration::from_millis(300);

/// Tells when a store has changed, in this process or any other. It comes from
/// [`Desk::changes`](super::Desk::changes).
///
/// ```
/// # use agent_reach::example::customer;
/// # agent_reach::example::run("", async |runtime| {
/// let mut changes = runtime.journal().desk().changes();
/// changes.next().await?;
/// runtime.submit(customer("Hello")).await?;
/// // This returns because of the new run.
/// changes.next().await?;
/// # Ok(()) });
/// ```
#[derive(Debug)]
pub struct Changes {
    store: Store,
    /// The revision that was last told of.
    seen: Option<String>,
}

impl Changes {
    pub(super) fn new(store: Store) -> Self {
        Self { store, seen: None }
    }

    /// Waits until the store may have changed since this last returned. The first time, it returns
    /// at once. It is safe to cancel.
    ///
    /// ```
    /// use futures::FutureExt;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let mut changes = runtime.journal().desk().changes();
    /// changes.next().await?;
    /// assert!(changes.next().now_or_never().is_none());
    /// # Ok(()) });
    /// ```
    pub async fn next(&mut self) -> Result<(), Error> {
        loop {
            if self.seen.is_some() {
                tokio::time::sleep(INTERVAL).await;
            }
            let revision = Some(self.store.changes().revision().await?);
            if revision != self.seen {
                self.seen = revision;
                return Ok(());
            }
        }
    }
}
