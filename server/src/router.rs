//! Puts the API, the MCP endpoint and the console together into one router.

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::map_response_with_state;
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};

use crate::error::Refusal;
use crate::extract::MAX_BODY_BYTES;
use crate::routes::Routes;
use crate::state::AppState;
use crate::{api, channel, console, demo, widget};

/// Every route that the server answers.
pub(crate) fn build(state: &AppState) -> Router {
    let mut routes = Routes::new(state);
    api::runs::add(&mut routes);
    api::exhibits::add(&mut routes);
    api::inbox::add(&mut routes);
    api::conversations::add(&mut routes);
    api::desk::add(&mut routes);
    api::switches::add(&mut routes);
    api::quality::add(&mut routes);
    api::photos::add(&mut routes);
    api::audit::add(&mut routes);
    api::cards::add(&mut routes);
    api::memories::add(&mut routes);
    api::openai::add(&mut routes);
    api::status::add(&mut routes);
    api::metrics::add(&mut routes);

    let policy = HeaderValue::try_from(console::content_security_policy())
        .expect("the policy is printable ASCII");
    let document = routes.openapi_document();
    routes
        .into_router()
        .route("/openapi.json", get(async move || Json(document.clone())))
        .merge(api::mcp::router(state))
        .merge(channel::router(state))
        .merge(console::router())
        .merge(widget::router())
        .merge(demo::router())
        .fallback(no_such_route)
        .method_not_allowed_fallback(wrong_method)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(map_response_with_state(policy, add_security_headers))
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

/// Responses hold what customers wrote, so a browser must neither run nor cache any of it. Only
/// one that says how it may be cached, as the widget's script does, is kept.
async fn add_security_headers(
    State(policy): State<HeaderValue>,
    mut response: Response,
) -> Response {
    let headers = response.headers_mut();
    headers.append(header::CONTENT_SECURITY_POLICY, policy);
    let no_sniffing = HeaderValue::from_static("nosniff");
    headers.append(header::X_CONTENT_TYPE_OPTIONS, no_sniffing);
    let caching = headers.entry(header::CACHE_CONTROL);
    caching.or_insert(HeaderValue::from_static("no-store"));
    response
}
