//! Runs a request whose answer and errors are relayed to a customer, or read by their model.
//!
//! The OpenAI route and the MCP tool reach the runtime only through here, and so never hold an
//! [`Outcome`](agent_reach::Outcome) or one of the runtime's errors.

use agent_reach::model::Usage;
use agent_reach::{CustomerView, Error, Request, RunHandle};
use axum::http::StatusCode;

use crate::error::{Refusal, Result};
use crate::state::AppState;

/// A run that is under way.
pub(super) struct RelayedRun(RunHandle);

/// What such a run has come to.
pub(super) struct Answered {
    pub view: CustomerView,
    pub usage: Usage,
}

impl RelayedRun {
    pub(super) async fn submit(state: &AppState, request: Request) -> Result<Self> {
        let run = state.runtime().submit(request).await;
        run.map(Self).map_err(without_cause)
    }

    pub(super) fn id(&self) -> &str {
        self.0.id()
    }

    /// Waits until the run has an answer, since these protocols have no way to say "later".
    ///
    /// OpenAI's clients send a request again after most errors, which would start a second run. So
    /// every run that has an answer is a success here, a failed one too.
    pub(super) async fn answer(&self) -> Result<Answered> {
        match self.0.outcome().await {
            Ok(outcome) if outcome.answer.is_some() => Ok(Answered {
                view: outcome.for_customer(),
                usage: outcome.usage,
            }),
            _ => {
                let id = self.id();
                Err(Refusal::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    format!("{id} was interrupted and will go on; do not send it again"),
                ))
            }
        }
    }
}

/// Keeps an error's status, and logs its cause, which can name the context, a rule or the store.
fn without_cause(error: Error) -> Refusal {
    tracing::warn!(%error, "a request was not accepted");
    let message = match error {
        Error::Invalid(_) => {
            "the request is empty or too long, or its context, conversation or idempotency key is \
             wrong; the server's log says which"
        }
        _ => "the request cannot be taken just now; the server's log says why",
    };
    let mut refusal = Refusal::from(error);
    refusal.message = message.into();
    refusal
}
