//! What becomes of a run's work while a person has its conversation.

use reach_shared::journal::event::Ending;
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::RunState;

/// The reason of an escalation that a take-over caused.
pub(crate) const TAKEN_OVER: &str = "taken_over";

/// How work ends if a person has the conversation. No model may answer in that person's place.
pub(crate) fn with_a_person(run: &RunState) -> Option<Ending> {
    let person = run.taken_over_by.as_ref()?;
    let error = format!("{person} has taken this conversation over");
    Some(Ending::fault(Status::Escalated, TAKEN_OVER, error))
}
