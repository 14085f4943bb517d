//! Waits for a run's outcome, and answers with it.
//!
//! The status says how far the run has got: 200 once it has ended or waits, and 202 before that.

use std::time::Duration;

use agent_reach::{Error, Outcome, Status};
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use crate::auth::caller::Caller;
use crate::error::Result;
use crate::routes::Operation;
use crate::state::AppState;

/// How long a decision or a cancel waits for its run before it answers 202.
const MAX_WAIT: Duration = Duration::from_secs(10);

/// An outcome as its caller may see it, with the status of the response.
pub(super) struct OutcomeResponse {
    status: StatusCode,
    outcome: Outcome,
}

impl OutcomeResponse {
    /// Answers 200, or 202 if the run is still under way.
    pub(super) fn new(caller: &Caller, outcome: Outcome) -> Self {
        if is_under_way(&outcome) {
            return Self::accepted(caller, outcome);
        }
        Self {
            status: StatusCode::OK,
            outcome: caller.view_outcome(outcome),
        }
    }

    /// Answers 202, however far the run has got.
    pub(super) fn accepted(caller: &Caller, outcome: Outcome) -> Self {
        Self {
            status: StatusCode::ACCEPTED,
            outcome: caller.view_outcome(outcome),
        }
    }

    /// Lists both statuses in a route's entry of the OpenAPI document.
    pub(super) fn document(operation: Operation<'_>) {
        operation
            .gives::<Outcome>(200, "The run has ended or waits.")
            .gives::<Outcome>(202, "The run is queued or under way.");
    }
}

impl IntoResponse for OutcomeResponse {
    fn into_response(self) -> Response {
        (self.status, Json(self.outcome)).into_response()
    }
}

pub(super) fn is_under_way(outcome: &Outcome) -> bool {
    matches!(outcome.status, Status::Queued | Status::Running)
}

/// Answers with `outcome` if it comes within [`MAX_WAIT`], and otherwise with the run as it stands.
pub(super) async fn wait_briefly(
    state: &AppState,
    caller: &Caller,
    run: &str,
    outcome: impl Future<Output = std::result::Result<Outcome, Error>>,
) -> Result<OutcomeResponse> {
    match tokio::time::timeout(MAX_WAIT, outcome).await {
        Ok(outcome) => Ok(OutcomeResponse::new(caller, outcome?)),
        Err(_elapsed) => {
            let so_far = state.journal().outcome(run).await?;
            Ok(OutcomeResponse::accepted(caller, so_far))
        }
    }
}
