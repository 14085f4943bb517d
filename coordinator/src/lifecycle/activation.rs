//! One stretch of a run's life in this process.
//!
//! An activation begins when a run arrives or is taken up again, and is over when the run ends or
//! waits. A run that waits has none, and so costs nothing but its rows in the store.

use std::sync::Arc;

use reach_shared::id::RunId;
use reach_shared::journal::outcome::Outcome;
use tokio::sync::{Notify, watch};

use crate::error::Error;

/// What those who wait for a run share with the tokio task that carries it on.
pub(crate) struct Activation {
    pub run: RunId,
    /// It is notified when the store may hold a signal for the run.
    pub signalled: Arc<Notify>,
    /// It is set once, when the activation is over.
    result: watch::Sender<Option<Result<Outcome, Error>>>,
}

impl Activation {
    pub(super) fn new(run: RunId) -> Arc<Self> {
        Arc::new(Self {
            run,
            signalled: Arc::default(),
            result: watch::Sender::new(None),
        })
    }

    /// Waits until the run ends or waits. Any number of callers may do so.
    pub(crate) async fn outcome(&self) -> Result<Outcome, Error> {
        let mut result = self.result.subscribe();
        if let Ok(result) = result.wait_for(Option::is_some).await
            && let Some(result) = &*result
        {
            return result.clone();
        }
        Err(Error::ShuttingDown)
    }

    /// Whether the run has ended or waits.
    pub(crate) fn is_over(&self) -> bool {
        self.result.borrow().is_some()
    }

    pub(super) fn finish(&self, result: Result<Outcome, Error>) {
        self.result.send_replace(Some(result));
    }
}
