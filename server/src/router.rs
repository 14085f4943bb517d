//! Puts the API, the MCP endpoint and the console together into one router.

use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};

use crate::error::Refusal;
use crate::extract::MAX_BODY_BYTES;
use crate::routes::Routes;
use crate::state::AppState;
use crate::{api, console};

/// The console runs only its own scripts, and in no other site's frame.
const CONTENT_SECURITY_POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// Every route that the server answers.
pub(crate) fn build(state: &AppState) -> Router {
    let mut routes = Routes::new(state);
    api::runs::add(&mut routes);
    api::inbox::add(&mut routes);
    api::conversations::add(&mut routes);
    api::cards::add(&mut routes);
    api::memories::add(&mut routes);
    api::openai::add(&mut routes);
    api::status::add(&mut routes);
    api::metrics::add(&mut routes);

    let document = routes.openapi_document();
    routes
        .into_router()
        .route("/openapi.json", get(async move || Json(document.clone())))
        .merge(api::mcp::router(state))
        .merge(console::router())
        .fallback(no_such_route)
        .method_not_allowed_fallback(wrong_method)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(map_response(add_security_headers))
        .with_state(state.clone())
}

async fn no_such_route() -> Refusal {
    Refusal::not_found("there is no such route; /openapi.json lists them")
}

async fn wrong_method() -> Refusal {
    Refusal::new(
        StatusCode::METHOD_NOT_ALLOWED,
        "this route does not take that method",
    )
}

/// Responses hold what customers wrote, so a browser must neither run nor cache any of it.
async fn add_security_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        let value = HeaderValue::from_static(value);
        response.headers_mut().append(name, value);
    }
    response
}
