//! Reads the parts of a request.
//!
//! [`Body`], [`Path`] and [`Query`] wrap axum's extractors, so that a request which cannot be read
//! is refused in the same shape as any other.

use agent_reach::quote_long_numbers;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use crate::error::{Refusal, Result};

pub(crate) const MAX_BODY_BYTES: usize = 2_000_000;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A JSON object, whatever its content type says. An empty body counts as `{}`.
pub(crate) struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let bytes = Bytes::from_request(request, state)
            .await
            .map_err(unreadable_body)?;
        let mut json = bytes
            .strip_prefix(BYTE_ORDER_MARK)
            .unwrap_or(&bytes)
            .trim_ascii();
        if json.is_empty() {
            json = b"{}";
        }
        // Serde would also fill a struct from an array, by the order of its fields.
        if !json.starts_with(b"{") {
            return Err(Refusal::new(
                StatusCode::BAD_REQUEST,
                "the body must be a JSON object",
            ));
        }
        let quoted = str::from_utf8(json).map(quote_long_numbers);
        match axum::Json::from_bytes(quoted.as_deref().map_or(json, str::as_bytes)) {
            Ok(axum::Json(body)) => Ok(Self(body)),
            Err(rejection) => Err(Refusal::new(rejection.status(), rejection.body_text())),
        }
    }
}

fn unreadable_body(rejection: BytesRejection) -> Refusal {
    let status = rejection.status();
    if status == StatusCode::PAYLOAD_TOO_LARGE {
        Refusal::new(status, "the body is larger than 2 MB")
    } else {
        Refusal::new(status, rejection.body_text())
    }
}

/// The parameters in a route's path.
pub(crate) struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(path) => Ok(Self(path.0)),
            Err(rejection) => Err(Refusal::new(rejection.status(), rejection.body_text())),
        }
    }
}

/// The query string. A handler may take it several times, each as the fields of another type.
pub(crate) struct Query<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(query) => Ok(Self(query.0)),
            Err(rejection) => Err(Refusal::new(rejection.status(), rejection.body_text())),
        }
    }
}

/// Turns a query's `context=KEY=VALUE` into the list of pairs that the journal's filters take.
pub(crate) fn context_filter(parameter: Option<&str>) -> Result<Vec<(String, String)>> {
    let Some(parameter) = parameter else {
        return Ok(Vec::new());
    };
    match parameter.split_once('=') {
        Some((key, value)) => Ok(vec![(key.to_owned(), value.to_owned())]),
        None => Err(Refusal::invalid("write `context` as KEY=VALUE")),
    }
}
