//! Lets the pages of a web channel's `origins` call its routes, and refuses those of other sites.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::lookup::find_web;
use crate::error::{Refusal, Result};
use crate::extract::Path;
use crate::state::AppState;

/// The part of a route's path that all web routes have.
#[derive(Deserialize)]
pub(super) struct Named {
    pub name: String,
}

pub(super) async fn allow_origins(
    State(state): State<AppState>,
    Path(Named { name }): Path<Named>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let channel = find_web(&state, &name)?;
    // A shop's own app or server sends no origin, and has its token to show like anyone.
    let Some(origin) = request.headers().get(header::ORIGIN).cloned() else {
        return Ok(next.run(request).await);
    };
    let is_listed = channel
        .settings()
        .origins
        .iter()
        .any(|listed| origin == listed.as_str());
    if !is_listed && !is_own(&origin, request.headers()) {
        let message = "this site is not among the channel's `origins`";
        return Err(Refusal::new(StatusCode::FORBIDDEN, message).because("origin"));
    }
    let mut response = if request.method() == Method::OPTIONS {
        let allowed = [
            (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"),
            (
                header::ACCESS_CONTROL_ALLOW_HEADERS,
                "authorization, content-type, last-event-id",
            ),
            (header::ACCESS_CONTROL_MAX_AGE, "7200"),
        ];
        (StatusCode::NO_CONTENT, allowed).into_response()
    } else {
        next.run(request).await
    };
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(
        header::ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static("retry-after"),
    );
    headers.append(header::VARY, HeaderValue::from_static("origin"));
    Ok(response)
}

/// Whether the page is this server's own. A proxy may change `Host`, but not what a browser says.
fn is_own(origin: &HeaderValue, headers: &HeaderMap) -> bool {
    if headers
        .get("sec-fetch-site")
        .is_some_and(|site| site == "same-origin")
    {
        return true;
    }
    let Some((_scheme, authority)) = origin.to_str().unwrap_or("").split_once("://") else {
        return false;
    };
    headers
        .get(header::HOST)
        .is_some_and(|host| host == authority)
}
