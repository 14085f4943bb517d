//! The middleware before each route of the API, which refuses callers who may not use it.
//!
//! It leaves the [`Caller`](crate::auth::caller::Caller) in the request's extensions, where
//! handlers find it.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::Response;

use crate::auth::signed_in::SignedIn;
use crate::error::{Refusal, Result};
use crate::state::AppState;

/// Who may use a route.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// It needs no key, and its handler has no caller.
    Anyone,
    /// A client may use it too, so its handler must keep a client to its own runs.
    AnyKey,
    Operator,
}

/// The state of the middleware before one route.
#[derive(Clone)]
pub(crate) struct Guard {
    pub state: AppState,
    pub access: Access,
}

/// Passes a request on if its key, or the application's sign-in, gives the access that the route needs.
pub(crate) async fn check_access(
    State(Guard { state, access }): State<Guard>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    if access != Access::Anyone {
        let caller = match request.extensions().get::<SignedIn>() {
            Some(signed_in) => signed_in.caller_of(&request)?,
            None => {
                let key = bearer_key(request.headers()).unwrap_or_default();
                state.authenticator().identify(&state.topology(), key)?
            }
        };
        if access == Access::Operator && !caller.is_operator() {
            return Err(Refusal::operators_only());
        }
        request.extensions_mut().insert(caller);
    }
    Ok(next.run(request).await)
}

pub(crate) fn bearer_key(headers: &HeaderMap) -> Option<&str> {
    let authorization = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, key) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        Some(key.trim())
    } else {
        None
    }
}
