//! Finds the channel that a route names, and words its errors for people outside the shop.

use agent_reach::Error;
use agent_reach::channel::{Channel, Kind};
use axum::http::StatusCode;

use crate::error::{Refusal, Result};
use crate::state::AppState;

pub(super) fn find(state: &AppState, name: &str) -> Result<Channel> {
    state.runtime().channel(name).ok_or_else(no_such_channel)
}

pub(super) fn find_web(state: &AppState, name: &str) -> Result<Channel> {
    let channel = find(state, name)?;
    if channel.settings().kind != Kind::Web {
        return Err(no_such_channel());
    }
    Ok(channel)
}

pub(super) fn no_such_channel() -> Refusal {
    Refusal::not_found("there is no such channel, or it has no such route")
}

pub(super) fn bad_signature() -> Refusal {
    Refusal::new(
        StatusCode::UNAUTHORIZED,
        "the signature does not fit the channel's keys",
    )
}

/// Keeps an error's status. A cause that could name the store goes to the log alone.
pub(super) fn for_outsiders(error: Error) -> Refusal {
    if matches!(error, Error::Invalid(_) | Error::NotFound(_)) {
        return error.into();
    }
    tracing::warn!(%error, "a channel's request has failed");
    let mut refusal = Refusal::from(error);
    refusal.message = "the chat is not available just now; try again".into();
    refusal
}
