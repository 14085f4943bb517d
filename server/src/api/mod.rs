//! The routes.

mod conversations;
mod inbox;
mod knowledge;
mod mcp;
mod metrics;
mod openai;
mod runs;
mod status;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use axum::routing::get;

use crate::error::Refusal;
use crate::extract::MAX_BODY_BYTES;
use crate::routes::Routes;
use crate::{Server, console};

pub(crate) fn router(server: &Server) -> Router {
    let mut routes = Routes::new(server);
    let parts = [
        runs::add,
        inbox::add,
        conversations::add,
        knowledge::add,
        openai::add,
        status::add,
        metrics::add,
    ];
    parts.into_iter().for_each(|add| add(&mut routes));
    let (router, document) = routes.finish();
    router
        .route(
            "/openapi.json",
            get(async move || axum::Json(document.clone())),
        )
        .merge(mcp::router(server))
        .merge(console::router())
        .fallback(async || {
            Refusal::new(
                StatusCode::NOT_FOUND,
                "there is no such route; /openapi.json lists them",
            )
        })
        .method_not_allowed_fallback(async || {
            Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this route does not take that method",
            )
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(axum::middleware::map_response(harden))
        .with_state(server.clone())
}

/// The console runs only its own scripts, in no other site's frame, and nothing is cached.
async fn harden(mut response: Response) -> Response {
    let policy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
    let headers = [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
